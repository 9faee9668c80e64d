"""Git commands that would lose work, take another's, or stop at the sandbox's fence."""

import subprocess
from types import SimpleNamespace

import pytest

from context_lifecycle.guard.facts import Holder, Scope, Terms
from context_lifecycle.session.judging import git_facts
from tests.guard_cases import Bench

FENCED = Scope(allowed_paths=("src/",), sandbox=True)


@pytest.mark.parametrize(
    ("command", "blocked"),
    [
        ("git restore src/app.py", False),
        ("cd src && git checkout -- app.py", False),
        ("git restore src/app.py README.md", True),
        ("git restore src", True),
        ("git checkout -f", True),
        ("git restore src/app.py && git reset --hard", True),
    ],
)
def test_a_session_may_discard_files_whose_changes_are_all_its_own(bench, command, blocked):
    known = {"own_changes": (f"{bench.root}/src/app.py",)}
    assert bool(bench.blocks(command, known=known)) == blocked


@pytest.mark.parametrize(
    ("command", "reverted"),
    [
        ("cd src && git stash", [""]),
        ("git stash push -m wip -- src", ["/src"]),
        ("git pull --rebase --autostash", [""]),
        ("git -C docs clean -f", ["/docs"]),
        ("git stash pop; git restore --staged .; git switch main", []),
    ],
)
def test_what_a_command_takes_out_of_the_tree(bench, command, reverted):
    action = bench.shell(command)
    assert [path.removeprefix(str(bench.root)) for path in action.reverted_paths] == reverted
    assert action.discards_files == bool(reverted)


def test_the_refusal_of_others_edits_does_not_suggest_a_bare_stash(bench):
    verdict = bench.verdict("git reset --hard", known={"others_edits": (f"{bench.root}/a",)})
    assert verdict.rules[0] == "others-edits"
    assert "--worktree" in verdict.reason


def test_a_nested_checkout_with_unsaved_work_stays(bench):
    known = {"unsaved_checkouts": (f"{bench.root}/src/vendor",)}
    assert bench.blocks("rm -rf src/vendor", known=known) == ["delete-unsaved-checkout"]


def test_no_run_inside_the_sandbox(bench):
    assert "nested-run" in bench.blocks("cl run --handoff h -- make", FENCED)


@pytest.fixture(scope="module")
def branches(tmp_path_factory):
    """`inner` changes a file in scope and `outer` one outside it. The user has edited another."""
    bench = Bench(tmp_path_factory.mktemp("fence"))
    script = """rm -r .git; git init -qb main; git config user.name t; git config user.email t@t
    printf "%s\\n" .venv build/ local.db > .gitignore; git add -A; git commit -qm first
    git switch -qc inner; echo y > src/app.py; git commit -qam inner
    git switch -qc outer main; echo y > docs/guide.md; git commit -qam outer
    git switch -q main; echo y > README.md; touch .context/new.yaml"""
    subprocess.run(["sh", "-ec", script], cwd=bench.root, env={"HOME": bench.home}, check=True)
    return bench


@pytest.mark.parametrize(
    ("command", "crosses"),
    [
        *((f"git {verb} inner", False) for verb in ("switch", "merge", "rebase", "cherry-pick")),
        *((f"git {verb} outer", True) for verb in ("checkout", "merge", "rebase", "cherry-pick")),
        ("git switch -", True),
        ("git switch -c new", False),
        ("git reset --keep outer", True),
        ("git stash", True),
        ("cd src && git stash -- .", False),
        ("git stash -u -- .context", True),
    ],
)
def test_git_is_refused_where_it_would_stop_at_the_fence(branches, command, crosses):
    assert ("git-crosses-fence" in fenced_blocks(branches, command)) == crosses


@pytest.mark.parametrize(
    ("command", "blocked"),
    [
        ("python -m venv .venv && rm -rf .venv", False),
        ("mkdir -p build/x && gcc -o build/x/a a.c", False),
        ("touch local.db", True),
        ("rm -rf docs", True),
    ],
)
def test_the_sandbox_leaves_ignored_folders_open(branches, command, blocked):
    assert fenced_blocks(branches, command) == ["outside-allowed-paths"] * blocked


def fenced_blocks(bench, command):
    action, lease = bench.shell(command), Holder(terms=Terms(scope=FENCED))
    session = SimpleNamespace(holders=[lease], is_sandboxed=True, places=lambda: bench.places)
    return bench.blocks(action, FENCED, known=git_facts(session, action))
