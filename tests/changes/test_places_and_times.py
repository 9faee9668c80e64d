"""Undo on a disk that ignores case, in a partial clone, after a rename, and as the clock is set."""

import glob
import os
import shutil
import subprocess

import pytest

from context_lifecycle.changes import scan
from context_lifecycle.io.clock import FileClock
from tests.changes.agent import Agent, changed, tree
from tests.project import Project


@pytest.fixture
def caseless(tmp_path):
    """A repository on exFAT, which also has no modes or links, and keeps times to the second."""
    image, disk = tmp_path / "image", tmp_path / "disk"
    disk.mkdir()
    image.touch()
    os.truncate(image, 40 << 20)
    script = 'mkfs.exfat "$0" >&2; device=$(losetup --find --show "$0"); '
    script += 'trap "losetup -d $device" EXIT; mount.exfat-fuse $device "$1"'
    if subprocess.run(["sh", "-ec", script, image, disk], capture_output=True).returncode:
        pytest.skip("mounting exFAT needs root, FUSE, exfatprogs and exfat-fuse")
    try:
        project = Project(tmp_path, "disk/repo")
        project.git("init", "-q", "--template=")
        for name in ("README.md", "src/app.py", ".context/config.yaml"):
            project.write(name, "{}\n")
        project.commit()
        yield project
    finally:
        subprocess.run(["umount", disk], check=True)


@pytest.mark.parametrize(
    "command",
    [
        "git mv README.md Readme.md",
        "git mv README.md Readme.md && echo more >> Readme.md && git commit -qam renamed",
        "mv README.md readme.MD; echo [] > readme.MD",
        "mv src x; mv x Src",
    ],
)
@pytest.mark.parametrize("is_seen", [True, False])
def test_a_name_whose_case_was_changed_comes_back(caseless, command, is_seen):
    first, agent = tree(caseless.root), Agent(caseless)
    agent.bash(command) if is_seen else agent.script(command)
    agent.stop()
    second, undone = tree(caseless.root), caseless.json("undo")
    assert (tree(caseless.root), undone["skipped"]) == (first, [])
    caseless.quick("undo", "--to", undone["point"])
    assert tree(caseless.root) == second


def test_a_file_is_not_put_back_over_the_persons_of_another_case(caseless):
    agent = Agent(caseless)
    agent.bash("rm README.md")
    agent.stop()
    caseless.write("Readme.md", "the person's\n")
    assert caseless.json("undo", "--force")["skipped"] == ["README.md"]
    assert (caseless.root / "Readme.md").read_text() == "the person's\n"


@pytest.fixture
def partial(project):
    """A blobless, sparse clone that holds `src/` and not `docs/`."""
    for number in range(3):
        project.write(f"docs/{number}.md", f"page {number}\n")
    project.commit()
    project.git("config", "uploadpack.allowFilter", "true")
    clone = Project(project.root.parent, "clone")
    clone.git("clone", "-q", "--filter=blob:none", "--sparse", project.root.as_uri(), ".")
    clone.git("sparse-checkout", "add", "src", ".context")
    return clone


@pytest.mark.parametrize("small_index", [0, scan.SMALL_INDEX_BYTES])
def test_what_a_sparse_checkout_shows_or_hides_is_no_change(partial, small_index, monkeypatch):
    monkeypatch.setattr(scan, "SMALL_INDEX_BYTES", small_index)
    agent = Agent(partial, in_process=True)
    agent.script("git sparse-checkout set docs .context; echo x > docs/1.md")
    assert changed(partial) == {"docs/1.md": "modified"}
    partial.cl("undo")
    assert partial.git("status", "--short") == ""


@pytest.mark.parametrize("where", ["--commit", "--worktree=w"])
def test_a_broken_cycle_that_widened_a_sparse_checkout_deletes_nothing(partial, where):
    script = (
        "git sparse-checkout add docs; [ -e $HOME/once ] && touch src/good || touch src/bad ~/once"
    )
    loop = ("--cycles", "2", "--gate", "test ! -e src/bad", where)
    partial.cl("run", *loop, "--", "sh", "-c", script, code=None)
    names = partial.git("ls-tree", "-r", "--name-only", "cl/w" if "=" in where else "HEAD").split()
    assert ("src/good" in names, "src/bad" in names, "docs/1.md" in names) == (True, False, True)
    assert partial.git("ls-files", "--deleted", "-t").count("R ") == 0


def test_nothing_is_fetched_in_a_blobless_clone(partial):
    partial.env["GIT_TRACE"] = str(trace := partial.home / "trace")
    first = tree(partial.root)
    partial.cl("run", "--", "sh", "-c", "echo x | tee README.md junk; rm src/app.py")
    assert "-# app\n+x\n" in partial.cl("diff").stdout
    partial.cl("undo")
    assert tree(partial.root) == first
    assert [line for line in trace.read_text().splitlines() if " fetch " in line] == []


def moved(project, name, move=os.rename):
    move(project.root, project.root.parent / name)
    return Project(project.root.parent, name)


@pytest.fixture(params=["own config", "the user's config"])
def worked_in(request, repo):
    """A repository with a finished run, an approval, and a session that is in mid-turn."""
    repo.quick("init", "--runtime", "claude", *["--global"] * ("user" in request.param))
    repo.commit()
    repo.cl("run", "--gate", "true", "--", "touch", "by-the-run")
    Agent(repo).write("README.md")
    return repo


def sessions(project):
    return len(project.json("session", "list"))


def test_sessions_snapshots_and_runs_follow_a_renamed_folder(worked_in):
    run, had = worked_in.json("status", "--all")["runs"], sessions(worked_in)
    renamed = moved(moved(worked_in, "second"), 'tĥird "name"')
    assert renamed.json("undo")["restored"] == ["README.md"]
    assert ((renamed.root / "README.md").read_text(), sessions(renamed)) == ("# app\n", had)
    again = moved(renamed, "fourth")
    assert again.json("undo")["restored"] == []
    assert len(again.json("status", "--all")["runs"]) == len(run)


def test_a_run_goes_on_in_its_working_copy_after_a_rename(repo):
    script = "touch made-$(ls | wc -l); pwd >> ~/places"
    repo.cl("run", "--worktree", "w", "--cycles", "1", "--", "sh", "-c", script, code=None)
    renamed = moved(repo, "renamed")
    renamed.git("clone", "-q", ".", repo.root)
    assert renamed.json("status")["run"]["name"] == "w"
    assert [run["repo"] for run in renamed.json("status", "--all")["runs"]] == [str(renamed.root)]
    repo.cl("run", "--worktree", "w", "--", "sh", "-c", script, code=None)
    renamed.cl("run", "--resume", "--", "sh", "-c", script, code=None)
    first, of_the_clone, resumed = (repo.home / "places").read_text().splitlines()
    assert first == resumed != of_the_clone
    assert renamed.git("diff", "--name-only", "main", "cl/w").split() == ["made-2", "made-3"]


@pytest.mark.parametrize("original_is_renamed", [False, True])
def test_a_copy_takes_nothing(worked_in, original_is_renamed):
    copy = moved(worked_in, "copy", shutil.copytree)
    original = moved(worked_in, "renamed") if original_is_renamed else worked_in
    assert "No session has changed" in copy.quick("undo", code=1).stderr
    assert original.json("undo")["restored"] == ["README.md"]
    assert (copy.root / "README.md").read_text() == "agent\n"


def test_a_new_repository_at_the_old_path_takes_nothing(worked_in):
    renamed = moved(worked_in, "renamed")
    renamed.git("clone", "-q", ".", worked_in.root)
    assert "No session has changed" in worked_in.quick("undo", code=1).stderr
    Agent(worked_in).write("in-the-clone")
    assert renamed.json("undo")["restored"] == ["README.md"]
    assert worked_in.json("undo")["restored"] == ["in-the-clone"]


def test_an_approval_follows_its_repository_and_no_other(project):
    def runs_the_check(place):
        return "The check" in Agent(place).write("a.py") and (place.root / "checked").exists()

    project.configure(checks=[{"glob": "*.py", "command": "touch checked; false"}])
    project.commit()
    project.cl("trust")
    copy, renamed = moved(project, "copy", shutil.copytree), moved(project, "renamed")
    assert (runs_the_check(copy), runs_the_check(renamed)) == (False, True)
    renamed.git("clone", "-q", ".", project.root)
    assert not runs_the_check(project)


@pytest.fixture
def set_clock(project):
    """Sets the clock of the processes that the project starts from now on."""
    libraries = glob.glob("/usr/lib/*/faketime/libfaketime.so.1")
    if not libraries:
        pytest.skip("libfaketime is not installed")
    return lambda offset: project.env.update(LD_PRELOAD=libraries[0], FAKETIME=offset)


CLOCKS = pytest.mark.parametrize(("first", "then"), [("+0", "-1h"), ("+1h", "+0")])


@CLOCKS
@pytest.mark.parametrize("during_a_call", [False, True])
def test_the_clock_goes_back_in_a_turn(project, set_clock, first, then, during_a_call):
    set_clock(first)
    agent = Agent(project)
    agent.script("touch before")
    project.write("README.md", "the person's\n")
    call = during_a_call and agent.ask("Bash", command="./slow")
    set_clock(then)
    if call:
        project.write("during")
        agent.report(call)
    agent.script("touch after; echo agent >> README.md")
    project.write("notes", "the person's\n")
    agent.write("written")
    agent.stop()
    project.cl("undo")
    assert project.git("status", "--short") == " M README.md\n?? notes\n"
    assert (project.root / "README.md").read_text() == "the person's\n"


@CLOCKS
@pytest.mark.parametrize("flags", [(), ("--gate", "true")])
def test_the_clock_goes_back_between_two_runs(project, set_clock, first, then, flags):
    for offset, name in ((first, "earlier"), (then, "later")):
        set_clock(offset)
        project.cl("run", *flags, "--", "touch", name, code=None)
    project.cl("undo")
    assert [(project.root / name).exists() for name in ("earlier", "later")] == [True, False]


@pytest.mark.parametrize(
    ("file_time", "spans"),
    [
        pytest.param(9_990.5, [(9_990.5, 9_990.5)], id="from before the clock was set"),
        pytest.param(6_395.5, [(9_995.5, 9_995.5), (6_395.5, 6_395.5)], id="from after it"),
        pytest.param(9_990.0, [(9_990.0, 9_992.0)], id="on a disk that keeps whole seconds"),
    ],
)
def test_a_files_time_when_the_disks_clock_went_back_too(file_time, spans):
    assert FileClock(now=10_000, leads=[3_600, 0]).spans(file_time) == spans
