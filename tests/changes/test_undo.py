"""`cl undo`, `cl diff` and `cl snapshots`, after calls that really ran."""

import os
import shlex
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.changes.agent import Agent, changed, git_state, tree
from tests.project import Project

NAMES = ("a", "b", "d", "d/x", "d/e/y", "staged", "edited", "new", "crlf", "link", "-s p\n*[é]")
PROGRAMS = (
    "echo more >> {0}",
    "mkdir -p \"$(dirname {0})\" && printf '\\0\\377\\r\\n' > {0}",
    "rm -rf {0}",
    "mv {0} {1}",
    "cp -R {0} {1}",
    "chmod +x {0}",
    "[ -f {0} ] && chmod 600 {0}",
    "rm -rf {0} && ln -s nowhere {0}",
    "rm -rf {0} && ln -s d {0}",
    "rm -rf {0} && mkdir {0} && echo inside > {0}/inner",
    "perl -pi -e s/e/E/ {0}",
    "git add -A && git commit -qm wip",
    "git stash -q",
    "git checkout -q -- .",
    "git clean -fdq -e .context",
    "git reset -q --hard HEAD~",
)
COMMANDS = st.builds(
    lambda program, *names: program.format(*(shlex.quote(f"./{name}") for name in names)),
    st.sampled_from(PROGRAMS),
    st.sampled_from(NAMES),
    st.sampled_from(NAMES),
)


def make_dirty(project):
    """Committed, staged, edited and untracked work, as a person leaves it."""
    for name in ("a", "b", "d/x", "d/e/y", "staged", "edited"):
        project.write(name, f"{name} as committed\n")
    project.write(".gitattributes", "crlf text\n")
    project.write("crlf", "one\r\ntwo\r\n")
    (project.root / "b").chmod(0o640)
    (project.root / "link").symlink_to("a")
    project.commit()
    project.write("staged", "in the index\n")
    project.git("add", "staged")
    project.write("staged", "and on disk\n")
    project.write("edited", "by the person\n")
    project.write("new", "untracked\n").chmod(0o700)


@pytest.fixture(scope="module")
def dirty_repository(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("dirty"))
    project.git("init", "-q", "--template=")
    project.write(".context/config.yaml", "loop: {checkpoint_on_stop: false}\n")
    project.commit()
    # Enough commits for every reset to have one to go back to.
    project.run("sh", "-c", "for n in $(seq 16); do git commit -q --allow-empty -m $n; done")
    make_dirty(project)
    return project.root


@settings(max_examples=15, suppress_health_check=list(HealthCheck))
@given(turns=st.lists(st.lists(COMMANDS, min_size=2, max_size=8), min_size=1, max_size=2))
def test_undo_gives_the_first_tree_and_undoing_that_the_second(dirty_repository, turns):
    with tempfile.TemporaryDirectory() as base:
        project = Project(base)
        shutil.copytree(dirty_repository, project.root, symlinks=True, dirs_exist_ok=True)
        first, agent = tree(project.root), Agent(project, in_process=True)
        for commands in turns:
            agent.script("\n".join(f"( {command} ) 2>/dev/null || true" for command in commands))
            agent.stop()
        second, in_git = tree(project.root), git_state(project)

        undone = project.json("undo")
        assert (tree(project.root), undone["skipped"]) == (first, [])
        if first != second:
            project.quick("undo", "--to", undone["point"])
        assert (tree(project.root), git_state(project)) == (second, in_git)


def test_the_diff_is_the_sessions_own_and_git_can_apply_it(project, agent):
    make_dirty(project)
    first = tree(project.root)
    agent.script("echo agent >> edited; rm new; echo x > 'né w'; perl -pi -e s/nothing/x/ a")
    assert changed(project) == {"edited": "modified", "new": "deleted", "né w": "added"}
    assert changed(project, "../edited", cwd=project.root / "src") == {"edited": "modified"}
    assert "3 files changed" in project.quick("diff", "--stat").stdout
    patch = project.cl("diff").stdout
    assert " by the person\n+agent\n" in patch
    project.run("git", "apply", "--reverse", stdin=patch)
    assert tree(project.root).keys() == first.keys()


def test_points_paths_and_a_dry_run(project, agent):
    agent.write("one")
    checkpoint = project.json("checkpoint", "--summary", "one")["checkpoint_id"]
    agent.write("two")
    agent.write("three")
    agent.bash("rm two")
    agent.write("two", "again\n")
    agent.stop()
    points = project.json("snapshots")["snapshots"]
    causes = ["before changes", "checkpoint", "before rm two", "turn ended"]
    assert [point["cause"] for point in points] == causes
    assert changed(project, "--since", checkpoint) == {"two": "added", "three": "added"}
    assert changed(project, "--since", points[2]["id"]) == {"two": "modified"}

    before = tree(project.root)
    assert project.json("undo", "--dry-run")["restored"] == ["one", "three", "two"]
    assert tree(project.root) == before
    assert project.json("undo", "three")["restored"] == ["three"]
    assert project.json("undo", "--to", checkpoint)["restored"] == ["two"]
    assert changed(project) == {"one": "added"}
    assert "no snapshot named nope" in project.quick("undo", "--to", "nope", code=2).stderr


def test_calls_that_come_together_share_one_snapshot(project, host):
    host.begin()
    with ThreadPoolExecutor() as pool:
        assert all(pool.map(lambda name: host.bash(f"./{name}").allowed, "abc"))
    assert len(project.json("snapshots")["snapshots"]) == 1


def test_a_cycle_is_undone_alone_and_spares_what_a_later_one_built_on_it(project):
    first = Agent.leased(project)
    first.script("echo 1 > kept; echo 1 > both")
    second = Agent(project, project.json("session", "resume", first.session)["session_id"])
    second.script("echo 2 > both; echo 2 > later")
    assert changed(project) == {"kept": "added", "both": "added", "later": "added"}
    assert changed(project, "--cycle", "2") == {"both": "modified", "later": "added"}
    undone = project.json("undo", "--cycle", "1")
    assert (undone["restored"], undone["skipped"]) == (["kept"], ["both"])
    assert project.json("undo", "--cycle", "2")["restored"] == ["both", "later"]
    assert (project.root / "both").read_text() == "1\n"
    assert "The cycles are: 1, 2" in project.quick("diff", "--cycle", "7", code=2).stderr


@pytest.mark.parametrize("turn_ends", [True, False])
def test_what_the_person_did_since_is_left_alone_unless_forced(project, agent, turn_ends):
    agent.write("README.md")
    agent.script("echo x > generated")
    if turn_ends:
        agent.stop()
    project.write("README.md", "the person's\n")
    project.write("notes", "the person's\n")
    undone = project.json("undo")
    assert (undone["restored"], undone["skipped"]) == (["generated"], ["README.md"])
    forced = project.json("undo", "--force")
    assert (forced["restored"], (project.root / "README.md").read_text()) == (
        ["README.md"],
        "# app\n",
    )
    project.quick("undo", "--to", forced["point"])
    assert [(project.root / n).read_text() for n in ("README.md", "notes")] == [
        "the person's\n"
    ] * 2


@pytest.mark.parametrize("turn_ends", [True, False])
def test_an_edit_by_the_person_before_the_agents_comes_back(project, agent, turn_ends):
    agent.write("other")
    if turn_ends:
        agent.stop()
    project.write("README.md", "the person's\n")
    agent.write("README.md")
    project.quick("undo")
    assert (project.root / "README.md").read_text() == "the person's\n"


def test_a_prompt_after_an_interrupted_turn_keeps_the_persons_edit(project, agent):
    agent.script("touch made")
    project.write("README.md", "the person's\n")
    agent.fire("user_prompt_submit", prompt="Go on.")
    agent.script("echo agent >> README.md")
    project.quick("undo")
    assert (project.root / "README.md").read_text() == "the person's\n"


def test_a_change_during_no_call_is_named_and_undone_only_on_request(project, agent):
    agent.script("true")
    project.write("README.md", "a daemon's, or the person's\n")
    assert project.json("undo")["unclaimed"] == ["README.md"]
    assert project.json("undo", "README.md")["skipped"] == ["README.md"]
    assert project.json("undo", "README.md", "--force")["restored"] == ["README.md"]


def test_a_background_job_and_a_formatter_work_for_the_session(project, agent):
    agent.write("README.md")
    project.write("README.md", "formatted\n")
    agent.bash("./rebuild &", really="true")
    project.write("built", "later\n")
    agent.stop()
    assert project.json("undo")["restored"] == ["README.md", "built"]


def test_folders_go_with_their_files_unless_they_were_there_before(project, agent):
    (project.root / "uploads/2026").mkdir(parents=True)
    agent.script("mkdir -p made/deep; touch made/deep/x uploads/2026/y")
    project.quick("undo")
    assert not (project.root / "made").exists()
    assert os.listdir(project.root / "uploads/2026") == []


def test_nothing_is_written_through_a_link_or_over_a_folder_of_the_persons(project, agent):
    outside = Path(project.home, "outside")
    outside.mkdir()
    agent.script("rm -r src README.md")
    agent.stop()
    (project.root / "src").symlink_to(outside)
    project.write("README.md/mine")
    undone = project.json("undo", "--force")
    assert (undone["restored"], undone["skipped"]) == ([], ["README.md", "src/app.py"])
    assert os.listdir(outside) == []


def test_undo_will_not_choose_while_another_session_is_at_work(project, agent):
    other = Agent(project)
    other.write("theirs")
    agent.write("mine")
    agent.stop()
    assert other.session in project.quick("undo", code=1).stderr
    other.stop()
    assert project.json("undo", "--session", agent.session)["restored"] == ["mine"]


def test_a_program_with_no_hooks(project):
    make_dirty(project)
    first = tree(project.root)
    project.cl("run", "--", "sh", "-c", "rm -r d new; echo x > edited; git commit -qam wrecked")
    project.write("afterwards", "the person's\n")
    project.cl("undo")
    (project.root / "afterwards").unlink()
    assert tree(project.root) == first


def test_a_repository_that_only_the_users_config_binds(repo):
    repo.quick("init", "--global", "--runtime", "claude")
    first, agent = tree(repo.root), Agent(repo)
    agent.script("rm -r src; echo x > junk")
    agent.stop()
    assert changed(repo) == {"junk": "added", "src/app.py": "deleted"}
    repo.quick("undo")
    assert tree(repo.root) == first
    assert repo.git("status", "--short", "--ignored") == ""


def test_a_session_that_was_started_by_hand(project):
    session = project.start()
    project.write("README.md", "by some program\n")
    project.quick("session", "end")
    project.leave()
    time.sleep(0.05)  # a file's times lag the clock by a tick
    project.write("afterwards")
    assert changed(project, "--session", session) == {"README.md": "modified"}


@pytest.mark.client
def test_a_real_clients_script_wrecks_the_tree_and_one_undo_repairs_it(client, project):
    make_dirty(project)
    wreck = "#!/bin/sh\nrm -r d new link\necho broken | tee a edited junk\nchmod +x b\n"
    project.write("tidy", wreck).chmod(0o755)
    first = tree(project.root)
    client.run([client.shell("./tidy"), "Done.", "Done."])
    assert "junk" in tree(project.root)
    project.cl("undo")
    assert tree(project.root) == first
