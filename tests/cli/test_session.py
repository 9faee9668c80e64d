"""`cl session`, `cl lease`, `cl checkpoint` and `cl capsule`."""

import os

import pytest

from tests.host import Host
from tests.project import CL, Project


@pytest.mark.parametrize("name", ['it\'s "$HOME" `id` \\ a', "two  spaces *\n[x]\t!é"])
def test_eval_survives_any_path(tmp_path, name):
    project = Project(tmp_path, name)
    script = 'eval $("$0" session start .) && printf %s "$CL_ANCHOR"'
    for shell in ("sh", "bash"):
        assert project.run(shell, "-c", script, CL).stdout == str(project.root)


def test_a_manifest_is_a_folder_its_config_or_the_nearest_anchor(project):
    for args, cwd in (
        ([project.root], project.home),
        ([project.root / ".context/config.yaml"], project.home),
        ([], project.root / "src"),
    ):
        assert project.json("session", "start", *args, cwd=cwd)["anchor"] == str(project.root)
    assert "Several sessions are live" in project.quick("status", code=1).stderr


@pytest.mark.parametrize(
    ("args", "code", "said"),
    [
        ("session start --tool-calls 0", 2, "ambiguous"),
        ("session start --minutes nan", 2, "makes no sense"),
        ("session start --worker defualt", 2, "use default"),
        ("session resume", 1, "no unfinished session"),
        ("status", 1, "has no session yet"),
        ("handoff issue", 2, "--task"),
    ],
)
def test_refusals_name_the_fix(project, args, code, said):
    assert said in project.quick(*args.split(), code=code).stderr
    assert not (project.root / ".context/sessions").exists()


def test_a_second_path_after_a_flag_is_not_taken_for_the_anchor(project):
    refused = project.quick("session", "start", "--forbid", "infra/", "src/", code=2)
    assert "its own --allow or --forbid" in refused.stderr
    assert not (project.root / "src/.context").exists()


@pytest.mark.parametrize(
    ("flags", "folder", "said"),
    [
        ("--allow new/ --forbid src/ --forbid *.pem", ".", ""),
        ("--forbid src/,tests/", ".", "src/,tests/ names nothing"),
        ("--allow .", "src", "not from this directory"),
        ("--forbid ./app.py", "src", "not from this directory"),
        ("--worker checked", ".", "cl trust"),
    ],
)
def test_terms_that_may_not_be_meant_get_a_word(project, flags, folder, said):
    project.configure(workers=[{"id": "default"}, {"id": "checked", "validation_command": "true"}])
    heard = project.quick("session", "start", *flags.split(), cwd=project.root / folder).stderr
    assert said in heard
    assert bool(heard) == bool(said)


def test_an_anchor_left_from_another_repository_gets_a_word(project, tmp_path):
    other = Project(tmp_path, "other")
    other.quick("init")
    project.start()
    assert "Is CL_ANCHOR left" in project.quick("session", "start", cwd=other.root).stderr


@pytest.mark.parametrize("is_started", [True, False])
@pytest.mark.parametrize(
    ("away", "back"),
    [
        ("git stash -uq", "git stash pop"),
        ("git switch -qc a; git add .; git commit -qm a; git switch -q main", "git merge a"),
    ],
)
def test_git_can_take_a_live_sessions_files_away_and_bring_them_back(
    project, host, away, back, is_started
):
    if is_started:
        project.start("--tool-calls", "9")
    host.write("early")
    host.bash("cl checkpoint --summary early")
    project.run("sh", "-ec", away)
    host.write("late")
    host.end()
    project.run("sh", "-ec", back)
    assert project.json("check")["problems"] == []
    project.enter(project.json("session", "resume"))
    assert "late" in project.json("brief")["brief"]


def test_resume_gives_the_same_terms_afresh_and_tells_what_changed(project, host):
    project.configure(loop={"relaunch_command": "claude -p go"})
    old = project.start("--tool-calls", "2", "--minutes", "5", "--forbid", "infra/")
    host.read()
    project.quick("checkpoint", "--summary", "s", "--avoid", "the cache", "--evidence", "README.md")
    project.write("README.md", "changed\n")
    resumed = project.json("session", "resume", "--tool-calls", "7")
    assert (resumed["resumed_from"], resumed["relaunch_command"]) == (old, "claude -p go")
    assert "already resumed" in project.quick("session", "resume", code=1).stderr
    assert "cannot be reopened" in project.quick("lease", "renew", code=1).stderr
    project.enter(resumed)
    status = project.json("status")
    assert (status["limits"]["tool_calls"], status["usage"]["tool_calls"]) == (7, 0)
    assert status["limits"]["minutes"] == pytest.approx(5, abs=0.01)
    brief = project.quick("brief").stdout
    for fact in ("Never read or write infra/", "- the cache", "Evidence README.md has changed"):
        assert fact in brief


def test_resume_without_an_id_passes_over_running_and_finished_work(project):
    def worked_in(task, **begin):
        session, host = project.start("--task", task), Host(project)
        host.begin(**begin)
        host.write(task)
        return session

    waiting = worked_in("waiting")
    worked_in("finished")
    project.quick("checkpoint", "--summary", "all of it", "--done")
    worked_in("running", is_running=True)
    project.leave()
    assert project.json("session", "resume")["resumed_from"] == waiting


def test_an_ended_session_is_archived_and_still_resumes(project, host):
    session = project.start()
    host.write("out")
    assert project.quick("session", "end").stdout == "unset CL_ANCHOR CL_SESSION_ID\n"
    assert list(project.root.glob(f".context/archived/{session}/checkpoints/*"))
    assert not host.read().allowed
    project.leave()
    assert project.json("session", "resume")["resumed_from"] == session


def test_renewing_one_budget_says_when_another_is_still_spent(project, host):
    project.start("--tool-calls", "1", "--minutes", "0.0001")
    assert "still allows no work" in project.quick("lease", "renew", "--tool-calls", "1").stdout
    project.quick("lease", "renew", "--minutes", "5")
    assert [host.read().allowed for _ in range(2)] == [True, False]


def test_an_agent_finds_its_own_session_and_never_anothers(project):
    one, other = Host(project), Host(project)
    for host in (one, other, other):
        host.read()
    own = project.json("status", env={"CLAUDE_CODE_SESSION_ID": one.host_id})
    assert own["usage"]["tool_calls"] == 1
    assert "has no session" in project.quick("status", env={"CODEX_SESSION_ID": "x"}, code=1).stderr


def test_capsules_are_written_updated_and_briefed(project):
    project.start()
    project.quick("capsule", "new", "tabs", "--hypothesis", "a: b", "--constraint", "keep the API")
    project.quick("capsule", "update", "--hypothesis", "no", "--next", "\x1b[2Jtry it")
    assert "exists" in project.quick("capsule", "new", "tabs", code=1).stderr
    [capsule] = project.json("capsule", "list")
    assert (capsule["capsule_id"], capsule["active_hypotheses"]) == ("tabs", ["a: b", "no"])
    brief = project.quick("brief").stdout
    assert "- keep the API" in brief
    assert "- \\x1b[2Jtry it" in brief


def test_a_shell_can_be_opened_inside_a_session(project):
    inside = project.cl("session", "start", "--shell", stdin="echo $CL_SESSION_ID")
    assert os.listdir(project.root / ".context/sessions") == [inside.stdout.strip()]
