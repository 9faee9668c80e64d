"""Making a working copy: what it gets, and what stays the person's."""

import os
import shutil
import subprocess
import sys

import pytest

from context_lifecycle.config.anchor import nearest_anchor
from context_lifecycle.config.memory_location import store_dir
from context_lifecycle.errors import Refused
from context_lifecycle.io.checkouts import main_checkout, source_of
from context_lifecycle.workspace import furnishing
from context_lifecycle.workspace.copy import copy_folder
from context_lifecycle.workspace.repointing import Relocation
from tests.workspace.person import contents

OPEN = (
    "import os; from context_lifecycle.workspace.copy import open_copy;"
    "open_copy(os.getcwd(), 'job', base=os.popen('git rev-parse HEAD').read().strip(),"
    "tip='', task='', tell=print)"
)


def ignore(person, *patterns):
    person.write(".gitignore", "\n".join(patterns))
    person.commit()


def needs(program):

    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def test_the_stash_refs_and_config_are_its_own_and_no_push_leaves_it(person):
    person.sh(
        """git init -q --bare ../origin.git; git remote add origin ../origin.git
        git config remote.origin.pushurl "$PWD/../origin.git"; git push -q origin main
        git tag v1; echo mine > README.md; git stash -q"""
    )
    origin = person.root.parent / "origin.git"
    before = person.state(), contents(origin)
    person.open()
    person.cycle("git tag -d v1; git branch -D main; git config a.b c; git fetch -q; echo a > a")
    for command in (
        "git stash pop",
        "git push origin HEAD:main",
        f"git push {origin} HEAD:main",
        f"git push {person.root} HEAD:refs/heads/new",
        f"git remote add new {origin}; git push new HEAD:main",
    ):
        person.in_copy(f"if {command}; then exit 1; fi")
    assert (person.state(), contents(origin)) == before


def test_it_has_the_settings_that_git_gives_in_the_checkout(person):
    (person.home / "work").write_text('[user]\nname = At \\"work\\"\n')
    person.git("config", "--global", f"includeIf.gitdir:{person.root}/.path", "~/work")
    person.sh("git config --add a.B.c.d one; git config --add a.B.c.d 'two\\ #'")
    person.open()
    answers = person.in_copy("git config user.name; git config --get-all a.B.c.d")
    assert answers.splitlines() == ['At "work"', "one", "two\\ #"]


def test_anchors_and_memory_reach_the_source(person):
    person.quick("init", "--runtime", "claude")
    source, folder = str(person.root), person.open().folder
    assert source_of(folder) == main_checkout(folder) == nearest_anchor(f"{folder}/src") == source
    assert store_dir(folder, "", person.env) == store_dir(source, "", person.env)
    assert source_of(source) == ""


def test_ignored_files_are_copied_but_for_secrets_and_worktrees(person):
    person.write(".gitignore", "node_modules\n.env\nlocal/\n*.o\n")  # not committed
    for name in ("node_modules/a/test.key", ".env", "local/id_rsa", "local/a", "new/a.o"):
        person.write(name, "theirs")
    person.sh("git worktree add -q local/tree; python3 -m venv --without-pip venv")
    copy = person.open()
    person.in_copy("ls node_modules/a/test.key local/a new/a.o venv/pyvenv.cfg")
    assert sorted(copy.left_out) == [".env", "local/id_rsa", "local/tree"]
    assert not any((person.there / name).exists() for name in copy.left_out)
    assert ".env (it may hold secrets)" in person.said[-1]
    person.cycle("echo a > new/a.c")
    assert person.on_branch() == ["new/a.c"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_worktreeinclude_is_read_whichever_editor_saved_it(person, encoding, end):
    ignore(person, ".env*", "keys/")
    person.sh("mkdir keys; touch .env .env.prod keys/a.pem keys/b.pem")
    person.write(".worktreeinclude", end.join([".env", "# a", "keys/a.pem", ""]).encode(encoding))
    assert sorted(person.open().left_out) == [".env.prod", "keys/b.pem"]
    person.in_copy("ls .env keys/a.pem")


def test_a_resume_adds_only_what_is_missing(person, monkeypatch):
    ignore(person, "data", "node_modules", "small")
    person.sh("mkdir data node_modules; echo 1 > small; seq 999 | tee data/a node_modules/a")
    monkeypatch.setattr(furnishing, "MAX_DATA_BYTES", 100)
    copy = person.open()
    assert copy.left_out == {"data": "it is too large"}
    person.in_copy("test ! -e data; echo changed > node_modules/a; echo work > a")
    person.write(".worktreeinclude", "data/")
    assert person.open(tip=copy.tip).left_out == {}
    assert person.in_copy("cat node_modules/a a; wc -l < data/a") == "changed\nwork\n999"


@pytest.mark.parametrize(
    ("text", "is_moved"),
    [
        *((text, True) for text in ("@", "'@/a'", "-I@/include", "file://@", "a:@:b", "x=@\n")),
        *((text, False) for text in ("@2", "@-old", "@.git", "/mnt@", "..@", "${ROOT}@")),
    ],
)
def test_a_path_is_repointed_only_as_a_whole_name(text, is_moved):
    relocation, old = Relocation({"/code/app": "/code/app/copy"}), text.replace("@", "/code/app")
    new = text.replace("@", "/code/app/copy") if is_moved else old
    assert relocation.text(old) == relocation.text(new) == new


def test_builds_and_links_are_repointed_and_data_is_not(person):
    ignore(person, "build/", "data/", "*.local*", "link*")
    person.sh(
        """mkdir -p build/__pycache__ data .claude ../lib
        pwd | tee build/a.d build/__pycache__/a.pyc data/a.json site.local
        pwd > .claude/settings.local.json
        printf '\\0%s' "$PWD" > build/binary; chmod 555 build/a.d; touch -d 2020-01-01 build/a.d
        ln -s "$PWD/src" link-in; ln -s ../lib link-out; ln -s src link-near"""
    )
    copy, root = person.open(), str(person.root)
    named = person.in_copy(f"grep -rl {root} build data site.local .claude | sort").split()
    assert named == [".claude/settings.local.json", "build/binary", "data/a.json"]
    assert person.in_copy("cat build/a.d site.local").split() == [copy.folder] * 2
    status = "stat -c '%a %Y' build/a.d"
    assert person.in_copy(status) == person.sh(status)
    links = person.in_copy("readlink link-in link-out link-near").split()
    assert links == [f"{copy.folder}/src", f"{person.root.parent}/lib", "src"]
    given = {"PATH": f"{root}/bin:/bin", "CL_ANCHOR": root, "CARGO_TARGET_DIR": "/shared"}
    env = copy.environment(given)
    assert (env["PATH"], env["CL_ANCHOR"]) == (f"{copy.folder}/bin:/bin", root)
    assert env["CARGO_TARGET_DIR"].startswith(copy.home)


def test_neighbours_are_where_they_were_and_outlive_the_copy(person):
    person.sh("mkdir ../lib; echo lib > ../lib/a; echo above > ../CLAUDE.md")
    copy = person.open()
    assert person.in_copy("echo own > a; cat ../lib/a ../CLAUDE.md ../app/a") == "lib\nabove\nown"
    copy.remove()
    assert not os.path.exists(copy.home)
    assert person.sh("cat ../lib/a README.md") == "lib\n# app"


@pytest.mark.parametrize(
    ("task", "named"),
    [
        ("Follow PLAN.md.", ["PLAN.md", "docs/PLAN.md"]),
        ("Follow `./docs/PLAN.md`", ["PLAN.md", "docs/PLAN.md"]),
        ("按照PLAN.md执行", ["PLAN.md", "docs/PLAN.md"]),
        ("See my notes.txt, and @TODO", ["my notes.txt", "TODO"]),
        ("Follow OLDPLAN.md and PLAN.md.bak, then run it", []),
        ("Mend bin/run", ["bin/run"]),
    ],
)
def test_which_files_a_task_names(task, named):
    names = ["PLAN.md", "docs/PLAN.md", "my notes.txt", "TODO", "bin/run"]
    assert furnishing.named_by(task, names) == named


def test_a_file_that_the_task_names_is_lent_and_not_committed_for_that(person):
    person.sh("echo '- [ ] a' > PLAN.md; echo edit >> README.md; touch other .env CLAUDE.local.md")
    copy = person.open(task="Follow PLAN.md and README.md, with .env")
    assert person.said == ["It starts from your last commit, without your changes to .env, other."]
    tip = person.cycle(
        "ls CLAUDE.local.md; echo '- [x] a' > PLAN.md; touch a; git add -A; git commit -qm a"
    ).commit
    assert (person.on_branch(), copy.beyond(tip)) == (["a"], ["README.md"])
    person.in_copy("rm PLAN.md")
    copy.set_aside("Undone", tip)
    assert person.in_copy("cat PLAN.md README.md") == "- [x] a\n# app\nedit"
    person.cycle("echo more >> README.md")
    assert person.on_branch() == ["README.md", "a"]


def test_submodules_come_from_the_person_and_their_commits_go_back(person):
    person.sh(
        """git init -q ../lib; git -C ../lib commit -q --allow-empty -m first
        git -c protocol.file.allow=always submodule -q add ../lib lib; cd lib
        echo '*.o' > .gitignore; touch a.o; git add -A; git commit -qm unpushed
        cd ..; git add -A; git commit -qm lib"""
    )
    copy = person.open()
    tip = person.cycle("cd lib; ls a.o; echo a > a; git add a; git commit -qm a; ! git push").commit
    made = person.cycle("echo b > lib/a")
    assert made.left_out == [("lib/a", "it is in another repository")]
    assert copy.beyond(tip) == copy.unsaved() == ["lib/a"]
    with copy.only(tip):
        assert person.in_copy("cat lib/a") == "a"
    assert person.in_copy("cat lib/a") == "b"
    copy.set_aside("Undone", tip)
    assert copy.unsaved() == []
    copy.remove()
    person.sh("git -C lib gc -q --prune=now; git merge -q cl/job; git submodule -q update -N")
    assert person.sh("cat lib/a") == "a"


@needs("git-lfs")
@needs("git-crypt")
def test_lfs_and_git_crypt_work_both_ways(person):
    person.sh(
        """git lfs install --local; git lfs track '*.bin'; git-crypt init
        echo '*.enc filter=git-crypt diff=git-crypt' >> .gitattributes
        echo old | tee old.bin old.enc; git add -A; git commit -qm filters"""
    )
    copy = person.open()
    assert person.cycle("cat old.bin old.enc > new; cp new new.bin; cp new new.enc").commit
    copy.remove()
    assert person.sh("git show cl/job:new.bin").startswith("version https://git-lfs")
    assert person.sh("git show cl/job:new.enc | head -c 9 | tail -c 8") == "GITCRYPT"
    assert person.sh("git merge -q cl/job; cat new.bin new.enc").split() == ["old"] * 4


@pytest.mark.parametrize(
    "making",
    [
        "git worktree add -q -b other ../second",
        "git clone -q --depth 1 file://$PWD ../second",
        "git clone -q --shared . ../second",
        "git clone -q --filter=blob:none file://$PWD ../second",
        "git clone -q --filter=blob:none --sparse file://$PWD ../second",
    ],
)
def test_any_kind_of_checkout_serves_with_no_fetch(person, making):
    person.sh("git config uploadpack.allowFilter true; echo 2 >> README.md; git commit -qam 2")
    person.sh(making)
    fetches, person.root = person.home / "fetches", person.root.parent / "second"
    person.git("config", "remote.origin.uploadpack", f"touch {fetches}; git-upload-pack")
    copy = person.open()
    tip = person.cycle("echo a >> README.md").commit
    person.in_copy("echo bad >> README.md")
    with copy.only(tip), copy.checking():
        pass
    copy.set_aside("Undone", tip)
    assert (copy.gather(tip), copy.unsaved()) == ([], [])
    assert person.sh("git merge -q cl/job; git diff --name-only HEAD^ HEAD") == "README.md"
    assert not fetches.exists()


@pytest.mark.parametrize("is_undone", [False, True])
def test_widening_or_narrowing_a_sparse_checkout_deletes_nothing(person, is_undone):
    person.write("docs/a.md", "a")
    person.commit()
    person.git("sparse-checkout", "set", "src")
    copy = person.open()
    person.in_copy("test ! -e docs; git sparse-checkout set docs; echo b > docs/b.md")
    if is_undone:
        copy.gather(copy.tip)
        copy.set_aside("Undone", copy.tip)
    person.cycle("echo a > a")
    assert person.on_branch() == (["a"] if is_undone else ["a", "docs/b.md"])


@pytest.mark.parametrize("program", ["git", "cp", "grep"])
def test_a_copy_that_a_kill_left_half_made_is_finished(person, program):
    ignore(person, "node_modules", "data")
    person.sh("mkdir node_modules data; pwd > node_modules/a; touch data/a")
    calls, real = person.home / "calls", person.sh(f"command -v {program}")
    shim = person.home / "bin" / program
    shim.parent.mkdir()
    script = (
        f'{real} "$@"; code=$?; echo >> {calls}; [ $(wc -l < {calls}) != $AT ] || kill -9 $PPID'
    )
    shim.write_text(f"#!/bin/sh\n{script}; exit $code\n")
    shim.chmod(0o755)
    for call in range(10, 40, 7) if program == "git" else (1, 2):
        calls.write_text("")
        env = {"PATH": f"{shim.parent}:{os.defpath}", "AT": str(call)}
        person.run(sys.executable, "-c", OPEN, env=env, code=-9)
        copy = person.open()
        assert person.in_copy("cat node_modules/a data/a; git status --porcelain") == copy.folder
        assert copy.beyond(copy.tip) == []
        copy.remove()


def test_a_full_disk_is_explained_and_the_copy_is_finished_later(person):
    ignore(person, "node_modules")
    person.write("node_modules/a", "a" * 300_000)
    limited = ("sh", "-c", "trap '' XFSZ; ulimit -f 400; exec \"$@\"", "-", sys.executable)
    done = subprocess.run([*limited, "-c", OPEN], capture_output=True, text=True)
    assert "could not be made" in done.stderr and "make room" in done.stderr
    assert not os.path.exists(f"{copy_folder(str(person.root), 'job')}/node_modules")
    person.open()
    assert (person.there / "node_modules/a").stat().st_size == 300_000


def test_a_copy_whose_git_folder_was_deleted_is_repaired_with_its_files(person):
    copy = person.open()
    tip = person.cycle("echo a > a").commit
    person.in_copy("echo b > b; rm -rf .git README.md")
    with pytest.raises(Refused, match="resume"):
        copy.gather(tip)
    person.open(tip=tip)
    person.cycle("true")
    assert person.on_branch() == ["README.md", "a", "b"]


@pytest.mark.parametrize(
    ("meanwhile", "is_taken_up"),
    [("git merge -q cl/job", False), ("git merge -q --squash cl/job", False), ("true", True)],
)
def test_a_name_from_earlier_starts_afresh_only_if_it_was_merged(person, meanwhile, is_taken_up):
    person.open()
    earlier = person.cycle("echo a > a").commit
    person.in_copy("echo unsaved > b")
    today = person.sh(f"({meanwhile}) >&2; touch c; git add c; git commit -qm c; git rev-parse @")
    start = earlier if is_taken_up else today
    assert person.open().tip == person.in_copy("git rev-parse @") == start
    assert person.sh("git rev-parse cl/job") == start
    assert [path.read_text() for path in person.home.rglob("app-job/b")] == ["unsaved\n"]


def test_a_resume_follows_a_tip_that_was_set_elsewhere(person):
    person.open()
    person.cycle("echo a > a")
    person.in_copy("echo unsaved > b")
    reverted = person.sh("git commit-tree -m Revert -p cl/job main:")
    person.git("branch", "-f", "cl/job", reverted)
    person.open(tip=reverted)
    person.cycle("true")
    assert (person.copy.branch, person.on_branch()) == ("cl/job", ["b"])


def test_a_copy_is_found_again_after_the_checkout_is_renamed(person):
    copy = person.open()
    person.in_copy("echo unsaved > a")
    person.root = person.root.rename(person.root.with_name("renamed"))
    person.open(tip=copy.tip, folder=copy.folder)
    person.cycle("true")
    assert (person.on_branch(), source_of(copy.folder)) == (["a"], str(person.root))


def test_a_linked_worktree_of_version_1_is_converted_with_its_work(person):
    ignore(person, "node_modules")
    old = os.path.dirname(copy_folder(str(person.root), "job")).removesuffix(".run")
    person.git("worktree", "add", "-q", "-b", "cl/job", old)
    script = "echo a > a; git add a; git commit -qm a; echo b > b; rm README.md"
    person.sh(f"{script}; mkdir node_modules; pwd > node_modules/a", old)
    copy = person.open(tip=person.sh("git rev-parse cl/job"))
    assert (os.path.exists(old), copy.is_new) == (False, False)
    assert len(person.git("worktree", "list").splitlines()) == 1
    person.cycle('test "$(cat node_modules/a)" = "$PWD"')
    assert (copy.branch, person.on_branch()) == ("cl/job", ["README.md", "a", "b"])


@pytest.mark.parametrize("name", ["a b", "../a", "a.lock", "-a"])
def test_a_bad_name_is_refused(person, name):
    with pytest.raises(Refused, match="cannot name"):
        person.open(name)


def test_progress_shows_only_on_a_terminal(person):
    ignore(person, "node_modules")
    person.write("node_modules/a")
    on_terminal = f"import pty, sys; pty.spawn([sys.executable, '-c', {OPEN!r}])"
    shown = person.run(sys.executable, "-c", on_terminal, env={"TERM": "xterm"}).stdout
    assert "Copying node_modules" in shown
    person.open().remove()
    assert person.run(sys.executable, "-c", OPEN).stderr == ""
