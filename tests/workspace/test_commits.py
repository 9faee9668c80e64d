"""What reaches the person's branch, whatever the agent does with Git."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from context_lifecycle.text import inert
from context_lifecycle.workspace.commits import commit_message
from tests.workspace.person import TOKEN

COMMIT_A = "echo a > a; git add a; git commit -qm 'Add a'"
CONFLICT = (
    "git switch -qc other; echo x > README.md; git commit -qam x; git switch -q cl/job;"
    "echo y > README.md; git commit -qam y;"
)


@pytest.mark.parametrize(
    ("script", "changed"),
    [
        ("echo a > a; rm README.md", ["README.md", "a"]),
        (f"{COMMIT_A}; echo b > b", ["a", "b"]),
        (f"git switch -qc feature; {COMMIT_A}; echo b > b", ["a", "b"]),
        (f"git branch -m renamed; {COMMIT_A}", ["a"]),
        (f"git switch -q --detach; {COMMIT_A}; git branch -qD cl/job", ["a"]),
        (f"{COMMIT_A}; git switch -q main; echo b > b", ["a", "b"]),
        (f"git switch -qc feature main; {COMMIT_A}", ["a"]),
        (f"git switch -q main; {COMMIT_A}", ["a"]),
        ("git checkout -q --orphan fresh; echo a > a", ["a"]),
        ("echo a > a; git add a; git commit -q --amend -m Amended", ["a"]),
        ("git update-index --assume-unchanged README.md; echo b > README.md", ["README.md"]),
        ("git update-index --skip-worktree README.md; echo b > README.md", ["README.md"]),
        ("rm README.md; mkdir README.md; echo a > README.md/a", ["README.md", "README.md/a"]),
        ("mv src lib; ln -s lib src", ["lib/app.py", "src"]),
        ("echo a > a; touch .git/index.lock .git/refs/heads/cl/job.lock", ["a"]),
        ("echo a > ':(x) *é'; mkdir __pycache__; touch __pycache__/a.pyc", [":(x) *é"]),
        ("echo a > a; git stash -qu; git stash apply -q", ["a"]),
    ],
)
def test_the_branch_holds_the_work_after_a_kept_cycle(person, script, changed):
    before, copy = person.state(), person.open()
    first = person.cycle("echo kept > kept").commit
    made = person.cycle(script)
    assert (made.refusal, made.left_out, person.strays) == ("", [], [])
    assert person.on_branch() == sorted([*changed, "kept"])
    person.git("merge-base", "--is-ancestor", first, "cl/job")
    assert person.in_copy("git branch --show-current") == "cl/job"
    assert (copy.unsaved(), copy.beyond(made.commit), person.state()) == ([], [], before)


@pytest.mark.parametrize(
    ("script", "named", "changed", "giving_up"),
    [
        ("echo a > README.md; git stash -q", "stash@{0}", [], "git stash drop"),
        ("echo a > a; git stash -qu", "stash@{0}", [], "git stash drop"),
        (f"git switch -qc side; {COMMIT_A}; git switch -q -", "side", [], "git branch -D side"),
        (
            f"{CONFLICT} git rebase other || git branch -D other",
            "stopped-rebase",
            ["README.md"],
            "",
        ),
        (f"{CONFLICT} git merge other || git branch -D other", "stopped-merge", ["README.md"], ""),
        (
            "echo y > README.md; git commit -qam y; git switch -q main; echo x > README.md",
            "conflicting",
            ["README.md"],
            "",
        ),
    ],
)
def test_work_that_is_elsewhere_is_named_until_it_is_given_up(
    person, script, named, changed, giving_up
):
    copy = person.open()
    person.cycle(script)
    (sentence,) = person.strays
    assert named in sentence
    assert person.on_branch() == changed
    assert "<<<<" not in person.git("show", "cl/job:README.md")
    assert copy.gather(copy.tip) == copy.unsaved() == [sentence]
    assert len(copy.stray_commits()) == 1
    person.cycle(giving_up or f"git branch -D $(git branch --list '{named}-*')")
    assert person.strays == []


def test_the_agents_fit_commits_stay_as_they_are(person):
    person.open()
    person.cycle(f"{COMMIT_A}; echo b > b", "Add b")
    assert person.subjects() == ["Add a", "Add b"]
    assert person.cycle("true").commit == ""


@pytest.mark.parametrize(
    ("script", "left_out"),
    [
        (f"git commit -q --allow-empty -m '{'long ' * 20}'", {}),
        ("git commit -q --allow-empty -m \"$(printf 'a\\033[31mb')\"", {}),
        (f"git commit -q --allow-empty -m 'Use {TOKEN}'", {}),
        (f"echo {TOKEN} > t; git add t; git commit -qm t; git rm -q t; git commit -qm u", {}),
        (f"echo {TOKEN} >> README.md; git commit -qam t", {"README.md": "GitHub token"}),
        (f"echo {TOKEN} > t", {"t": "GitHub token"}),
        ("echo A=1 > .env", {".env": "sensitive"}),
        ('ln -s "$PWD/src" link; git add link; git commit -qm link', {"link": "a link into"}),
        ("ln -s {root}/.venv .venv", {".venv": "a link into"}),
        ("ln -s ../app/src link", {"link": "a link into"}),
        ("truncate -s 26M large", {"large": "larger than"}),
        ("git init -q inner; git -C inner commit -q --allow-empty -m a", {"inner": "repository"}),
        ("git clone -q . inner; git add inner; git commit -qm a", {"inner": "repository"}),
    ],
)
def test_a_cycle_that_offends_is_squashed_and_its_unfit_files_are_left_out(
    person, script, left_out
):
    person.open()
    made = person.cycle(f"{COMMIT_A}; {script.replace('{root}', str(person.root))}")
    assert person.on_branch() == ["a"]
    assert person.subjects() == (["Do the work"] if " git commit" in f" {script}" else ["Add a"])
    history = person.git("log", "-p", "cl/job")
    assert TOKEN not in history and "\x1b" not in history
    assert [name for name, _ in made.left_out] == list(left_out) == person.copy.beyond(made.commit)
    assert all(left_out[name] in why for name, why in made.left_out)


def test_kept_work_that_the_agent_resets_away_is_named_until_it_is_back(person):
    person.open()
    kept = person.cycle("echo a > a").commit
    person.cycle("git reset -q --hard main; echo b > b")
    assert "changes to a were reset away" in person.strays[0] and kept[:10] in person.strays[0]
    person.cycle(f"git checkout {kept} -- a")
    assert (person.strays, person.on_branch()) == ([], ["a", "b"])


def test_a_token_that_was_there_or_is_exempt_is_committed(person):
    person.sh(f"echo {TOKEN} > old; git add old; git commit -qm old")
    person.open(not_sensitive=["tests/fixtures/"])
    script = "git mv old moved; echo more >> moved;"
    script += f"mkdir -p tests/fixtures; echo {TOKEN} > tests/fixtures/t"
    assert person.cycle(f"{script}; ln -s ../README.md src/link").left_out == []
    assert person.on_branch() == ["moved", "src/link", "tests/fixtures/t"]


@given(
    st.text() | st.lists(st.sampled_from(["word ", "end. ", "\n", "\x1b[1m", "\r"])).map("".join)
)
def test_any_summary_gives_a_fit_message(summary):
    message = commit_message(summary)
    subject = message.partition("\n\n")[0].strip()
    assert 0 < len(subject) <= 72 and "\n" not in subject
    assert inert(message) == message


def test_a_long_summary_goes_on_in_the_body():
    summary = "\x1b[1mMake the parser accept dates\x1b[0m. " + "It had refused them. " * 5
    subject, _, body = commit_message(summary).partition("\n\n")
    assert subject == "Make the parser accept dates"
    assert body.split() == ("Make the parser accept dates. " + "It had refused them. " * 5).split()


HUSKY_8 = "git config core.hooksPath .husky; hook=.husky/pre-commit; mkdir -p .husky/_"
HUSKY_9 = "git config core.hooksPath .husky/_; hook=.husky/_/pre-commit; mkdir -p .husky/_"
ABSOLUTE = 'git config core.hooksPath "$PWD/.husky/_"; hook=.husky/_/pre-commit; mkdir -p .husky/_'
PLAIN = "hook=.git/hooks/pre-commit; mkdir -p .husky/_"


@pytest.mark.parametrize("install", [HUSKY_8, HUSKY_9, ABSOLUTE, PLAIN])
def test_the_projects_hooks_run_with_the_copys_tools(person, install):
    person.sh(
        f"""{install}; echo '*' > .husky/_/.gitignore
        echo 'echo "$0" > ran.log; ! grep -l bad *.txt' > .husky/_/lint; echo ran.log > .gitignore
        printf '#!/bin/sh\\nexec sh %s\\n' "$PWD/.husky/_/lint" > $hook; chmod +x $hook
        [ $hook != .husky/pre-commit ] || perl -pi -e "s|\\Q$PWD/||" $hook
        git add -A; git commit -qnm hooks"""
    )
    before = person.state()
    person.open()
    made = person.cycle("echo bad > a.txt")
    assert (made.commit, person.on_branch()) == ("", [])
    assert "a.txt" in made.refusal
    assert person.cycle("echo good > a.txt").refusal == ""
    assert str(person.root) not in (person.there / "ran.log").read_text()
    assert (person.on_branch(), person.state()) == (["a.txt"], before)


@pytest.mark.parametrize(
    ("hook", "tries", "result"),
    [
        ("grep -q tidy a || { echo tidy > a; exit 1; }", 2, "tidy\n"),
        ("echo tidy > a; touch hook.log", 1, "tidy\n"),
        ("echo more >> a; exit 1", 2, None),
        ("exit 1", 1, None),
        (f"echo {TOKEN} > t; git add t", 1, "a\n"),
    ],
)
def test_a_hook_that_reformats_and_fails_gets_one_more_try(person, hook, tries, result):
    log = person.home / "tries"
    os.chmod(person.write(".git/hooks/pre-commit", f"#!/bin/sh\necho >> {log}\n{hook}\n"), 0o755)
    person.open()
    made = person.cycle("echo a > a")
    assert len(log.read_text()) == tries
    assert (bool(made.refusal), person.on_branch()) == ((False, ["a"]) if result else (True, []))
    assert not result or person.git("show", "cl/job:a") == result


@pytest.mark.parametrize(
    "move",
    ["git switch -q cl/job", "git branch -f cl/job $(git commit-tree -m mine -p main main:)"],
)
def test_a_branch_that_the_person_has_taken_is_left_to_them(person, move):
    copy = person.open()
    theirs = person.sh(f"{move}; git rev-parse cl/job")
    tip, commit = copy.tip, person.cycle("echo a > a").commit
    assert copy.branch == "cl/job-continued"
    copy.branch = "cl/job"  # as after a kill, before the record was saved
    assert copy.publish(commit, tip) == "cl/job-continued"
    person.cycle("echo b > b")
    assert (person.on_branch(), person.sh("git rev-parse cl/job")) == (["a", "b"], theirs)


def test_an_undone_cycle_leaves_nothing_and_loses_nothing(person):
    person.sh("printf 'lib/\\ndata/\\n' > .gitignore; git add -A; git commit -qm ignore")
    person.write("data/rows", "theirs\n")
    copy = person.open()
    tip = person.cycle("echo kept > kept; mkdir lib; echo kept > lib/kept").commit
    person.in_copy(f"git switch -qc side; {COMMIT_A}; rm kept; echo bad > src/bad")
    person.in_copy("echo bad > data/rows; git init -q inner")
    copy.gather(tip)
    saved = copy.set_aside("Cycle 2", tip)
    assert person.in_copy("git status --porcelain; cat lib/kept data/rows") == "kept\ntheirs"
    assert person.in_copy(f"git diff --name-only {tip} {saved}").split() == ["a", "kept", "src/bad"]
    assert (copy.gather(tip), person.sh("git rev-parse cl/job")) == ([], tip)


def test_what_a_gate_leaves_is_not_work_but_what_it_reformats_is(person):
    copy = person.open()
    gate = "date +%N > report.xml; date +%N > README.md; [ ! -e a ] || echo tidy > a"
    with copy.checking():
        person.in_copy(gate)
    assert copy.unsaved() == []
    person.in_copy(f"{gate}; git checkout README.md; echo a > a")  # the agent runs it too
    with copy.checking():
        person.in_copy(gate)
    person.cycle("git add -A; git commit -qm all")
    assert (person.on_branch(), person.git("show", "cl/job:a")) == (["a"], "tidy\n")


def test_a_gates_own_output_is_beyond_the_commit_only_once_it_is_stale(person):
    person.write(".git/info/exclude", "dist/\nlib/\n")
    copy, gate = person.open(), "sleep 0.02; mkdir -p dist; cp src/* dist; touch lib/* || true"

    def beyond(script):
        person.in_copy(script)
        copy.gather(copy.tip)
        with copy.checking():
            person.in_copy(gate)
        return copy.beyond(copy.commit("Work", since=copy.tip, run=person.run_git).commit)

    assert beyond("touch src/new.py") == copy.outside_git() == []
    assert beyond("rm src/app.py; mkdir lib; touch lib/a.py") == ["dist", "lib"]


def test_a_gate_that_is_killed_leaves_no_work(person):
    killed = person.open().checking()
    killed.__enter__()
    assert person.cycle("touch report.xml").commit == ""


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_commit_is_checked_with_only_what_was_furnished_or_installed(person, is_killed):
    person.write(".gitignore", "lib/\ndata/\nnode_modules/\ngenerated/\n")
    person.commit()
    person.sh("mkdir data; echo theirs > data/rows; echo theirs > data/more")
    copy = person.open()
    person.in_copy("mkdir generated; touch generated/by-set-up")
    copy.mark_set_up()
    commit = person.cycle(
        f"""mkdir -p lib node_modules/x; touch lib/x.py node_modules/x/index.js data/new a
        echo changed > data/rows; echo {TOKEN} >> README.md"""
    ).commit
    assert copy.beyond(commit) == ["README.md", "data/new", "data/rows", "lib"]
    listing = "grep -r '' . --exclude-dir=.git | sort; ls . data generated node_modules"
    before = person.in_copy(listing)
    check = copy.only(commit)
    check.__enter__()
    assert person.in_copy("git status --porcelain; cat data/*") == "theirs\ntheirs"
    person.in_copy("test ! -e lib; ls node_modules/x/index.js generated/by-set-up")
    if is_killed:
        person.open(tip=commit)
    else:
        check.__exit__(None, None, None)
    assert person.in_copy(listing) == before
