"""`cl run --worktree` and `--commit`."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.changes.agent import git_state, tree
from tests.hosts.drivers import Claude, Codex
from tests.project import CL
from tests.rig import codex


def run(project, script, *flags, code=0):
    return project.cl("run", *flags, "--", "sh", "-ec", script, code=code)


def worktree(project, name):
    return next(project.home.glob(f".local/share/cl/worktrees/*/{name}.run/repo-{name}"), None)


def committed(project, commit="HEAD"):
    return project.git("show", "--name-only", "--format=", commit).split()


def test_a_worktree_leaves_the_checkout_alone_and_its_advice_works(project):
    project.write(".gitignore", "*.local\n")
    project.write(".worktreeinclude", "app.local\nunsaved\n")
    project.commit()
    for name in ("app.local", "other.local", "unsaved"):
        project.write(name, "setting\n")
    first = tree(project.root)
    script = f"cp app.local made; {CL} checkpoint --summary 'Make a file'"
    told = run(project, script, "--worktree", "fix").stderr
    assert tree(project.root) == first
    assert {"other.local", "unsaved"} & tree(worktree(project, "fix")).keys() == {"other.local"}
    assert committed(project, "cl/fix") == ["made"]
    assert project.git("log", "-1", "--format=%s", "cl/fix") == "Make a file\n"
    assert project.json("diff", "made")["files"] == [{"path": "made", "status": "added"}]
    project.git("merge", "cl/fix")
    advice = told.partition("To discard: cl ")[2].splitlines()[0]
    project.cl(*advice.split())
    assert (project.root / "made").read_text() == "setting\n"
    assert (worktree(project, "fix"), project.git("branch", "--list", "cl/*")) == (None, "")


@pytest.mark.parametrize("name", [".env", "result.log"])
def test_what_cannot_be_committed_stays_in_the_copy(project, name):
    project.write(".gitignore", "*.log\n")
    project.commit()
    run(project, f"echo x > {name}", "--worktree", "try")
    assert (worktree(project, "try") / name).read_text() == "x\n"
    assert project.git("rev-parse", "cl/try") == project.git("rev-parse", "HEAD")


def test_a_worktree_that_was_deleted_by_hand_goes_on_from_its_branch(project):
    run(project, "echo 1 > one", "--worktree", "fix")
    shutil.rmtree(worktree(project, "fix"))
    run(project, "cp one two", "--worktree", "fix")
    assert committed(project, "cl/fix") == ["two"]


@pytest.mark.parametrize("name", ["../up", "a b"])
def test_a_bad_name_is_refused(project, name):
    assert "cannot name a working" in run(project, "true", f"--worktree={name}", code=125).stderr


def test_a_commit_holds_only_the_runs_own_files_and_needs_nobody(project):
    project.write("README.md", "the person's\n")
    project.write("staged")
    project.git("add", "staged")
    project.git("config", "commit.gpgsign", "true")
    project.git("config", "user.useConfigOnly", "true")
    project.env = {k: v for k, v in project.env.items() if not k.startswith("GIT_")}
    told = run(project, "echo x >> README.md; rm src/app.py; echo x > '*'", "--commit").stderr
    assert committed(project) == ["*", "src/app.py"]
    assert "README.md" in told
    assert project.git("status", "--short", "-uno") == " M README.md\nA  staged\n"


def test_what_a_commit_hook_refuses_stays_uncommitted_and_unstaged(project):
    project.write(".git/hooks/pre-commit", "#!/bin/sh\necho no tabs here; exit 1\n").chmod(0o755)
    refs = git_state(project)[0]
    assert "no tabs here" in run(project, "echo x > made", "--commit").stderr
    assert git_state(project)[0] == refs
    assert "?? made\n" in project.git("status", "--short")


@pytest.mark.client
def test_three_real_clients_work_at_once_and_their_branches_merge(project, claude_bin, codex_bin):
    meeting = project.home / "meeting"
    meeting.mkdir()
    all_are_here = f'[ "$(ls {meeting} | wc -l)" = 3 ]'
    script = f'touch {meeting}/$1; until {all_are_here}; do sleep 0.1; done; echo $1 > "by-$1"\n'
    project.write("work", f"#!/bin/sh\n{script}").chmod(0o755)
    project.commit()
    clients = {"one": Claude(project), "two": Codex(project), "three": Claude(project)}

    def work(name):
        client = clients[name]
        waits = {"yield_time_ms": 30_000} if client.name == "codex" else {}
        call = codex.shell(f"./work {name}", **waits) if waits else client.shell(f"./work {name}")
        wrap = [CL, "run", "--worktree", name, "--"]
        return client.run([call, "Done.", "Done."], wrap=wrap, timeout=240).run

    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(work, clients))
    assert [one.exit_code for one in runs] == [0, 0, 0], [one.stderr for one in runs]
    assert not list(project.root.glob("by-*"))
    for name in clients:
        assert committed(project, f"cl/{name}") == [f"by-{name}"]
        project.git("merge", "-q", "--no-edit", f"cl/{name}")
    assert len(list(project.root.glob("by-*"))) == 3


def test_a_gates_reformatting_is_committed_and_its_report_is_not(project):
    gate = "date +%N > report; [ ! -e made ] || echo formatted > made"
    run(project, "echo x > made", "--commit", "--gate", gate)
    assert committed(project) == ["made"]
    assert project.git("show", "HEAD:made") == "formatted\n"
