"""A run's state follows from Git, whatever the person did there."""

import pytest

from context_lifecycle.models.run import RunRecord
from context_lifecycle.workspace.branch_state import conflicts, state_of

LINES = "".join(f"line {number}\n" for number in range(1, 31))
EDIT = "sed -i.bak 's/^{}$/{}/' a.txt; rm a.txt.bak; git commit -qam edit"
ELSEWHERE, OVER_IT = EDIT.format("line 29", "mine"), EDIT.format("night", "later")
CLASH = EDIT.format("line 2", "mine")
SQUASH = "git merge -q --squash cl/x; git commit -qm 'In my own words'"
REBASE = "git cherry-pick main..cl/x"
DELETE = "git branch -qD cl/x"
PULL_REQUEST = (
    f"git switch -qd; {SQUASH}; git update-ref refs/remotes/origin/main @; git switch -q -"
)


@pytest.fixture
def run(repo):
    repo.write("a.txt", LINES)
    repo.commit()
    base = repo.git("rev-parse", "HEAD").strip()
    repo.git("switch", "-qc", "cl/x")
    repo.run("sh", "-ec", EDIT.format("line 2", "night"))
    repo.write("new *file.txt", "new\n")
    repo.commit()
    tip = repo.git("rev-parse", "HEAD").strip()
    repo.git("switch", "-q", "main")
    places = {"anchor": str(repo.root), "repo": str(repo.root), "base_branch": "main"}
    return RunRecord(name="x", branch="cl/x", base=base, tip=tip, ended="done", **places)


@pytest.mark.parametrize(
    ("steps", "state"),
    [
        (["true"], "ready"),
        ([ELSEWHERE], "ready"),
        ([CLASH], "ready"),
        (["git switch -q cl/x"], "ready"),
        (["git switch -qc try-it cl/x"], "ready"),
        (["git branch backup cl/x"], "ready"),
        (["git cherry-pick cl/x~"], "ready"),
        (["git merge -q cl/x", "git reset -q --hard ORIG_HEAD"], "ready"),
        (["git switch -q cl/x", ELSEWHERE, "git switch -q main"], "attention"),
        (["git merge -q cl/x"], "merged"),
        (["git merge -q cl/x", "git switch -qc other main~2"], "merged"),
        (["git switch -qc other", "git merge -q cl/x"], "merged"),
        ([ELSEWHERE, "git merge -q --no-edit cl/x", DELETE], "merged"),
        ([SQUASH], "merged"),
        ([ELSEWHERE, SQUASH, OVER_IT, "git rm -q new*; git commit -qm gone", DELETE], "merged"),
        ([ELSEWHERE, REBASE, OVER_IT], "merged"),
        ([CLASH, "git merge --squash cl/x || git commit -qa --no-edit"], "merged"),
        ([ELSEWHERE, PULL_REQUEST], "merged"),
        ([DELETE], "discarded"),
        (["git cherry-pick cl/x~", DELETE], "discarded"),
        ([DELETE, ELSEWHERE, "git reflog expire --all --expire=now; git prune"], "discarded"),
        (["mv .git moved"], "attention"),
    ],
)
def test_the_state_after_what_a_person_did(repo, run, steps, state):
    repo.run("sh", "-ec", "\n".join(steps))
    with repo.inside():
        assert state_of(run) == state


def test_a_run_with_no_commit_is_never_merged(repo, run):
    repo.git("branch", "-f", "cl/x", run.base)
    repo.run("sh", "-ec", ELSEWHERE)
    with repo.inside():
        assert state_of(run.model_copy(update={"tip": run.base, "ended": "blocked"})) == "attention"


@pytest.mark.parametrize(("step", "files"), [("true", []), (ELSEWHERE, []), (CLASH, ["a.txt"])])
def test_conflicts(repo, run, step, files):
    repo.run("sh", "-ec", step)
    with repo.inside():
        assert conflicts(run) == files
