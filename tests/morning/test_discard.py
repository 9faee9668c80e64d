"""`cl discard`, and the removal of copies whose runs were merged or discarded by hand."""

import os
import re
import shutil
import time
from pathlib import Path

import pytest

LEFT_BEHIND = """
git switch -qc side; echo side > side.txt; git add side.txt; git commit -qm side; git switch -q -
echo stashed > b.txt; git stash -q; echo loose > loose.txt; echo ignored > data.local
"""


def test_all_that_is_discarded_can_be_brought_back_as_printed(morning):
    tip = morning.git("rev-parse", "cl/x").strip()
    morning.sh(LEFT_BEHIND, cwd=morning.copy())
    said = morning.cl("discard").stdout
    assert tip in said and morning.is_cleared() and morning.record()["state"] == "discarded"
    morning.sh("git reflog expire --all --expire=now; git gc -q --prune=now")
    morning.sh(re.search(r"git fetch .*", said)[0])
    assert morning.git("rev-parse", "restored/x").strip() == tip
    history = morning.git("log", "-p", "-m", "--branches=restored/*")
    assert all(f"+{word}\n" in history for word in ("side", "stashed", "loose"))
    files = Path(re.search(r"are in (.*)", said)[1])
    assert (files / "data.local").read_text() == "ignored\n"
    morning.refuses("accept", "x", saying="was discarded")

    for days, is_kept in ((29, True), (31, False)):
        os.utime(files.parent, (time.time() - days * 86_400,) * 2)
        morning.quick("status")
        assert files.exists() == is_kept


@pytest.mark.parametrize("lost", ["copy", "its .git", "repository"])
def test_it_works_with_what_is_left(morning, lost):
    copy = morning.copy()
    (copy / "loose.txt").write_text("loose")
    shutil.rmtree({"copy": copy, "its .git": copy / ".git", "repository": morning.root}[lost])
    said = morning.cl("discard", "x", cwd=morning.home).stdout
    assert "git fetch" in said and not copy.exists()
    assert bool([*morning.home.glob(".local/state/**/loose.txt")]) == (lost == "its .git")


def test_a_linked_worktree_of_the_last_release_loses_nothing(morning):
    shutil.rmtree(home := morning.copy().parent)
    morning.git("worktree", "add", "-q", linked := home.with_suffix(""), "cl/x")
    morning.edit_record("x", worktree=str(linked))
    (linked / "loose.txt").write_text("loose")
    morning.git("merge", "-q", "cl/x")
    assert "loose.txt" in morning.cl("status").stderr
    morning.sh(re.search(r"git fetch .*", morning.cl("discard").stdout)[0])
    assert morning.git("show", "restored/x-uncommitted:loose.txt") == "loose"
    assert morning.is_cleared() and not linked.exists()


def test_a_branch_that_is_checked_out_stays(morning):
    morning.git("switch", "-q", "cl/x")
    morning.refuses("discard", saying="is checked out")


@pytest.mark.parametrize(
    ("by_hand", "state"), [("git merge -q cl/x", "merged"), ("git branch -qD cl/x", "discarded")]
)
@pytest.mark.parametrize(
    ("left", "stays"),
    [("mkdir build; echo 1 > build/a.o", False), ("echo 1 > data.local", True), ("rm b.txt", True)],
)
def test_a_copy_goes_once_its_run_is_closed_by_hand(morning, by_hand, state, left, stays):
    morning.sh(left, cwd=morning.copy())
    morning.sh(by_hand)
    assert ("cl discard x" in morning.cl("status").stderr) == stays
    assert morning.copy().exists() == stays and morning.record()["state"] == state
    morning.quick("discard", "x")
    assert morning.is_cleared() and morning.record()["state"] == state
