"""Odd repositories, files that cannot be kept, and things that go wrong on the way."""

import errno
import os
import shutil
import stat
import time
from pathlib import Path
from unittest import mock

import pytest

from context_lifecycle.changes import file_states, history, scan, undo
from context_lifecycle.changes.snapshot_log import SnapshotLog, stores
from tests.changes.agent import Agent, changed, git_state, tree
from tests.project import DATA

WRECK = "echo wrecked > README.md; rm -r src; echo junk > junk"
CONFLICT = (
    "git switch -qc other; echo a > README.md; git commit -qam a; git switch -q main;"
    "echo b > README.md; git commit -qam b; git merge -q other || true"
)
ODD_REPOSITORIES = {
    "plain": "true",
    "no commits": "rm -rf .git; git init -q",
    "a merge in progress": CONFLICT,
    "a held lock": "touch .git/index.lock",
    "a filter that fails": "echo '* filter=x' > .gitattributes; git config filter.x.clean false;"
    "git config filter.x.smudge cat; git config filter.x.required true; touch README.md",
    "a filter like LFS": "git config filter.x.clean base64; git config filter.x.smudge 'base64 -d';"
    "echo '*.py filter=x' > .gitattributes; git add --renormalize .; git add -A; git commit -qm x",
    "a filter that keeps the size": "git config filter.x.clean 'tr a-z A-Z';"
    "echo '*.md filter=x' > .gitattributes; git add --renormalize .; git add -A; git commit -qm x",
    "a hidden edit": "git update-index --skip-worktree README.md; echo '# own' > README.md",
    "an edit that Git is told to overlook": "git update-index --assume-unchanged README.md src/*;"
    "echo '# own' > README.md",
    "names that are not UTF-8": "printf x > src/$(printf 'caf\\351'); git add -A; git commit -qm x;"
    "printf y > src/$(printf '\\377')",
    "SHA-256": "rm -rf .git; git init -q --object-format=sha256; git add -A; git commit -qm x",
}


@pytest.fixture(params=["small", "large"])
def any_size(request, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(scan, "SMALL_INDEX_BYTES", 0)


def store(project):
    return project.home / ".local/state/cl/snapshots"


@pytest.mark.parametrize("set_up", ODD_REPOSITORIES.values(), ids=ODD_REPOSITORIES)
def test_undo_works_in_an_odd_repository(project, agent, set_up, any_size):
    project.run("sh", "-c", set_up)
    first, in_git = tree(project.root), git_state(project)
    agent.script(WRECK)
    assert changed(project)["junk"] == "added"
    assert "junk" in project.quick("diff", "--stat").stdout
    project.quick("undo")
    assert (tree(project.root), git_state(project)) == (first, in_git)


def test_a_file_that_a_filter_cannot_give_back_is_skipped_alone(project, agent, monkeypatch):
    monkeypatch.setattr(scan, "SMALL_INDEX_BYTES", 0)
    agent.script("true")  # a snapshot would copy the file if it knew of the filter
    project.write(".git/info/attributes", "README.md filter=x\n")
    for key, value in (("clean", "cat"), ("smudge", "false"), ("required", "true")):
        project.git("config", f"filter.x.{key}", value)
    agent.script(WRECK)
    undone = project.json("undo")
    assert (undone["restored"], undone["skipped"]) == (["junk", "src/app.py"], ["README.md"])


def test_a_folder_that_is_no_repository(project, agent):
    shutil.rmtree(project.root / ".git")
    first = tree(project.root)
    agent.script(WRECK)
    project.quick("undo")
    assert tree(project.root) == first
    assert not (project.root / ".git").exists()


@pytest.mark.parametrize("cleaning", ["git clean -qfdx", "git clean -qfdx; rm -r .context"])
def test_the_store_is_private_and_outlives_a_cleaning(project, agent, cleaning):
    project.write("notes", "uncommitted\n")
    agent.ask("Bash", command="./tidy")
    project.run("sh", "-c", cleaning)
    assert "notes" in project.json("undo")["restored"]
    assert (project.root / "notes").read_text() == "uncommitted\n"
    assert stat.S_IMODE(store(project).stat().st_mode) == 0o700
    assert "dangling" not in project.git("fsck")


def test_what_cannot_be_kept_is_named_and_never_touched(project, agent):
    project.write(".gitignore", "data/\n*.log\n")
    for name in ("data/db", "run.log", ".env"):
        project.write(name, "hunter2\n")
    os.truncate(project.write("huge"), 5 << 30)
    agent.script("echo x | tee -a huge run.log .env data/new junk")
    undone = project.json("undo", "--force")
    assert undone["restored"] == ["junk"]
    assert undone["reasons"] == {
        ".env": "it is a sensitive file",
        "data": "it is ignored by Git",
        "huge": "it is larger than 25 MB",
        "run.log": "it is ignored by Git",
    }
    assert (project.root / ".env").read_text() == "hunter2\nx\n"
    assert not list(store(project).rglob(file_states.name_of(b"hunter2\n")))
    assert "huge: it is larger" in project.quick("diff").stderr


@pytest.mark.parametrize(
    ("script", "survivor"),
    [(": > .gitignore", "data/db"), ("mv data moved", "moved/db"), ("mv .env env.old", "env.old")],
)
def test_a_file_that_was_never_kept_is_not_taken_for_a_new_one(project, agent, script, survivor):
    project.write(".gitignore", "data/\n")
    project.write("data/db", "precious\n")
    project.write(".env", "precious\n")
    time.sleep(0.02)
    agent.script(script)
    project.quick("undo")
    assert (project.root / survivor).read_text() == "precious\n"


def test_more_changes_than_one_snapshot_copies_are_still_undone(project, agent, monkeypatch):
    monkeypatch.setattr(file_states, "MAX_SNAPSHOT_FILES", 3)
    monkeypatch.setattr(history, "MOST_IN_A_BATCH", 2)
    project.run("sh", "-c", "for n in $(seq 20); do echo old $n > src/$n; done")
    project.commit()
    first = tree(project.root)
    agent.script("for n in $(seq 20); do echo $n > made$n; done; rm -r src")
    agent.stop()
    second = tree(project.root)
    point = project.json("undo")["point"]
    assert (tree(project.root), changed(project)) == (first, {})
    project.quick("undo", "--to", point)
    assert tree(project.root) == second


def test_a_pruned_base_commit(project, agent, any_size):
    project.write("only-there", "committed once\n")
    project.commit()
    project.write("notes", "uncommitted\n")
    agent.script(
        "echo x > only-there; git commit -qa --amend -m new; rm notes; echo y > only-there;"
        "git reflog expire --expire=now --all; git gc -q --prune=now"
    )
    assert "only-there: it is no longer to be had from commit" in project.quick("undo").stdout
    assert (project.root / "notes").read_text() == "uncommitted\n"
    assert (project.root / "only-there").read_text() == "y\n"


def test_git_may_forget_a_commit_once_the_change_is_recorded(project, agent, any_size):
    first = tree(project.root)
    agent.script(WRECK)
    agent.stop()
    project.run("sh", "-c", "rm -rf .git; git init -q; git add -A; git commit -qm anew")
    project.quick("undo")
    assert tree(project.root) == first


def test_a_snapshot_that_fails_says_so_once_and_blocks_nothing(project):
    project.write(project.home / ".local/state/cl/snapshots", "in the way")
    agent = Agent(project, project.json("session", "start", "--allow", "src/")["session_id"])
    assert "scope: README.md." in agent.script("echo x > README.md")
    assert "has no snapshots" in project.quick("undo", code=1).stderr
    unleased = Agent(project)
    for _ in range(2):
        unleased.bash("touch a; rm a")
        unleased.stop()
    assert unleased.heard.count("A snapshot failed") == 1


def test_a_checkout_that_git_does_not_trust_is_reported(project, agent):
    project.env["GIT_TEST_ASSUME_DIFFERENT_OWNER"] = "1"
    agent.write("README.md")
    assert "safe.directory" in agent.heard
    assert "safe.directory" in project.quick("undo", code=1).stderr
    assert "safe.directory" in project.quick("diff").stderr


def test_a_full_disk_stops_an_undo_before_it_touches_anything(project, agent):
    agent.script(WRECK)
    wrecked = tree(project.root)
    with mock.patch.object(
        file_states, "write_atomic", side_effect=OSError(errno.ENOSPC, "No space")
    ):
        assert "No space.\n  Fix: the disk is full" in project.quick("undo", code=1).stderr
    assert tree(project.root) == wrecked


def test_the_diff_needs_no_writable_store_as_in_a_clients_sandbox(project, agent):
    agent.script(WRECK)
    stored = tree(store(project))
    with mock.patch.object(SnapshotLog, "lock", side_effect=OSError(errno.EROFS, "Read-only")):
        assert "-# app\n+wrecked\n" in project.quick("diff").stdout
    assert tree(store(project)) == stored


def test_a_damaged_record_costs_only_what_came_after_it(project, agent):
    agent.write("recorded")
    agent.stop()
    next(store(project).rglob("state.json")).write_text("{")
    with next(store(project).rglob("steps.jsonl")).open("a") as steps:
        steps.write('{"number": 9, "chan')
    undone = project.json("undo", "--session", agent.session)
    assert undone["restored"] == ["recorded"]
    assert "damaged" in undone["gaps"][0]


def test_a_store_inside_the_checkout_does_not_keep_itself(project, agent):
    project.env["XDG_STATE_HOME"] = str(project.root / "state")
    agent.script("touch made")
    assert changed(project) == {"made": "added"}


def test_snapshots_in_format_1_can_be_undone(project):
    with project.inside():
        folder = Path(stores(str(project.root))[0], "sessions")
    shutil.copytree(DATA / "formats/snapshots-1", folder)
    for file in folder.glob("*/*.json*"):
        file.write_text(file.read_text().replace("{root}", str(project.root)))
    for name, content in (("README.md", "wrecked\n"), ("junk", "junk\n")):
        project.write(name, content).chmod(0o644)
    assert project.json("undo")["restored"] == ["README.md", "junk", "notes"]
    assert (project.root / "notes").read_text() == "uncommitted\n"


def test_damaged_bytes_are_never_restored(project, agent):
    project.write("notes", "uncommitted\n")
    agent.write("notes")
    for copy in store(project).rglob(file_states.name_of(b"uncommitted\n")):
        copy.write_bytes(b"")
    assert project.json("undo")["skipped"] == ["notes"]
    assert (project.root / "notes").read_text() == "agent\n"


@pytest.mark.parametrize("files_done", [0, 1])
def test_an_undo_that_is_killed_can_be_run_again_and_undone(project, agent, files_done):
    first = tree(project.root)
    agent.script(WRECK)
    second, write = tree(project.root), undo._write
    steps = iter([write] * files_done + [mock.Mock(side_effect=KeyboardInterrupt)])
    with mock.patch.object(undo, "_write", lambda *args: next(steps)(*args)):
        project.quick("undo", code=130)
    assert tree(project.root) not in (first, second)
    point = project.json("undo")["point"]
    assert tree(project.root) == first
    project.quick("undo", "--to", point)
    assert tree(project.root) == second


def test_old_snapshots_expire_unless_their_task_is_unfinished(project):
    finished, unfinished, chat = Agent.leased(project), Agent.leased(project), Agent(project)
    for agent, flags in ((finished, ["--done"]), (unfinished, [])):
        agent.write(f"by-{agent.session}", agent.session)
        project.quick("checkpoint", "--summary", "so far", *flags, env=agent.env)
    chat.write("by-chat", "a passing draft")
    chat.bash("rm by-chat")
    chat.fire("session_end")

    def kept_after(days):
        with mock.patch("time.time", return_value=time.time() + days * 86_400):
            project.quick("snapshots")
        return {folder.name for folder in store(project).glob("*/sessions/*")}

    assert kept_after(29) == {finished.session, unfinished.session, chat.session}
    assert kept_after(31) == {unfinished.session}
    assert not list(store(project).rglob(file_states.name_of(b"a passing draft")))
    assert len(project.json("undo")["restored"]) == 1


def test_a_large_checkout_takes_no_name_for_a_pattern(project, agent, monkeypatch):
    monkeypatch.setattr(scan, "SMALL_INDEX_BYTES", 0)
    for name in (":(top)a", "*[é]", "-b"):
        project.write(name, "committed\n")
    project.commit()
    before = tree(project.root)
    agent.script("for name in ./:* ./\\** ./-b; do echo wrecked > $name; done")
    assert tree(project.root) != before
    project.quick("undo")
    assert tree(project.root) == before
