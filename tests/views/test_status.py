"""`cl status`, `cl session list` and `cl statusline`."""

import json
import re
import shlex
from pathlib import Path

import pytest
from rich.cells import cell_len

from context_lifecycle.views.gauges import abbreviated, duration
from tests.host import Host
from tests.project import CL
from tests.store.test_user_config import UsersHost

HOSTILE = "[bold]<b>\x1b]0;title\x07\x1b[2J\u202e\r\x9b31m 日本語 " + "long" * 3_000
SETTINGS = ".claude/settings.local.json"


def line_of(text, label):
    return next(line for line in text.splitlines() if line.startswith(label))


def test_a_bar_per_budget_with_cache_reads_apart(host, project):
    project.configure(risk={"unsaved_calls": 1})
    project.start("--tool-calls", 4, "--tokens", 10_000, "--task", "Port the parser")
    host.respond(1_000, 0, cached=4_000)
    host.write("a.txt")
    shown = project.cl("status").stdout
    assert line_of(shown, "calls").endswith("█" * 6 + "░" * 18 + "  1 of 4")
    assert "█" * 12 + "░" * 12 + "  5,000 of 10,000 (4,000 are cache reads)" in shown
    assert "no limit" in line_of(shown, "time")
    assert "checkpoint_stale" in line_of(shown, "risk")
    assert "######--" in project.run(CL, "status", env={"PYTHONIOENCODING": "ascii"}).stdout


def test_unknown_tokens_and_problems_are_said(host, project):
    project.start("--tokens", 10_000)
    host.bash("ls", transcript_path=None)
    shown = project.cl("status").stdout
    assert line_of(shown, "tokens").endswith("unknown of 10,000")
    assert "Tokens cannot be counted" in line_of(shown, "problem")
    assert "tokens ?/10k" in project.cl("statusline").stdout


def test_the_worker_tree(host, project):
    own = project.start()
    host.begin(is_running=True)
    for agent in ("a00001", "a00002"):
        host.fire("SubagentStart", agent_id=agent, agent_type="Explore")
    host.read(agent_id="a00002")
    host.fire("SubagentStop", agent_id="a00001", agent_type="Explore")
    worker = project.enter(project.json("handoff", "issue", "--task", "Lex"))
    Host(project).bash("ls")
    inner = project.json("handoff", "issue", "--task", "Lex numbers")["session_id"]
    shown = project.cl("status", "--session", own).stdout
    assert re.sub(r"(default|worker) ", "", shown.split("workers\n")[1].split("\n\n")[0]) == (
        "├─ Explore finished  0 calls  a00001\n"
        "├─ Explore running  1 call  a00002\n"
        f"└─ idle  1 call  {worker}  Lex\n"
        f"   └─ waiting  0 calls  {inner}  Lex numbers"
    )
    assert project.json("status", "--session", own)["workers"][2]["workers"][0]["id"] == inner


def test_session_list(project):
    assert project.json("session", "list") == []
    first = project.start("--task", "Port the parser")
    second = project.json("session", "resume")["session_id"]
    listed = [(row["session_id"], row["state"]) for row in project.json("session", "list")]
    assert listed == [(second, "active"), (first, "closed")]
    table = project.cl("session", "list").stdout
    assert line_of(table, first).split()[1:3] == ["closed", "resumed"]
    assert line_of(table, second).index("Port the parser") == table.index("TASK")
    project.write(".context/config.yaml", "guard: [")
    assert "problem" in project.cl("session", "list").stdout


def test_hostile_text_is_inert_in_pipes_and_on_narrow_terminals(host, project, on_terminal):
    session = project.start("--task", HOSTILE)
    host.bash(f"echo '{HOSTILE}'")
    host.finish(HOSTILE[:100] + "\ud800", failed=True)
    host.call(HOSTILE, {})
    host.write(HOSTILE[:40])
    host.fire("SubagentStart", agent_id=HOSTILE[:20], agent_type=HOSTILE)
    project.cl("checkpoint", "--summary", HOSTILE)
    assert project.json("log", "--tool", "Bash")[0]["output"].startswith(HOSTILE[:100])
    assert project.cl("log", "--json").stdout.strip().isprintable()
    for command in (["log"], ["status"], ["session", "list"]):
        piped, narrow = project.cl(*command).stdout, on_terminal(*command, columns=40, NO_COLOR="1")
        assert "[bold]<b>\\x1b]0;title\\x07" in piped
        assert session in narrow or command == ["log"]
        assert all(line.isprintable() for line in (piped + narrow).split("\n"))
        assert max(map(len, piped.splitlines())) < 1_300
        assert max(map(cell_len, narrow.splitlines())) <= 40
        coloured = on_terminal(*command)
        assert "\x1b[" in coloured and "\x1b" not in re.sub(r"\x1b\[[\d;]*m", "", coloured)


def test_the_status_line_is_wired_only_on_request_and_shows_its_own_session(host, project):
    def settings():
        return json.loads((project.root / SETTINGS).read_text())

    def line(stdin, **env):
        argv = shlex.split(settings()["statusLine"]["command"])
        return project.run(*argv, stdin=stdin, cwd=project.home, env=env).stdout

    assert "statusLine" not in settings()
    project.cl("init", "--statusline")
    payload = json.dumps({"session_id": host.host_id, "cwd": str(project.root)})
    Host(project).bash("ls")
    assert line(payload) == line("{not json") == "cl: no session\n"
    host.respond(12_500)
    host.bash("ls")
    assert line(payload).startswith("cl active | cost $0.0")
    assert line(payload).endswith(" | calls 1/2,000 | tokens 12.5k | context 12.5k\n")
    assert line(payload, COLUMNS="30") == "cl active | calls 1/2,000\n"
    imports = project.run(
        CL, "statusline", stdin=payload, env={"PYTHONPROFILEIMPORTTIME": "1"}
    ).stderr
    assert "views.gauges" in imports and not re.search(r"typer|pydantic|yaml|rich", imports)
    project.cl("uninstall")
    assert not (project.root / SETTINGS).exists()


@pytest.mark.parametrize(
    "name", [SETTINGS, ".claude/settings.json", "../home/.claude/settings.json"]
)
def test_someone_elses_status_line_stays(repo, name):
    theirs = {"statusLine": {"type": "command", "command": "cl statusline; date"}}
    path = repo.write(name, json.dumps(theirs))
    assert "status line was NOT set" in repo.cl("init", "--statusline").stdout
    assert "context_lifecycle statusline" not in (repo.root / SETTINGS).read_text()
    repo.cl("uninstall")
    assert json.loads(path.read_text()) == theirs


def test_amounts():
    times = {0: "0s", 59.6: "1m", 725: "12m 5s", 3_601: "1h", 273_600: "3d 4h"}
    assert {seconds: duration(seconds) for seconds in times} == times
    amounts = {9_999: "9,999", 12_500: "12.5k", 999_999: "1M", 1_234_567_890: "1.23B"}
    assert {number: abbreviated(number) for number in amounts} == amounts


def test_workers_show_their_task_their_result_and_how_they_ended(host, project):
    own = project.start()
    for agent, task in (("a00001", "Count the tests"), ("a00002", "Find the parser")):
        host.spawn(task)
        host.fire("SubagentStart", agent_id=agent, agent_type="Explore")
    host.fire("SubagentStop", agent_id="a00001", last_assistant_message="There are 42.")
    project.enter(project.json("handoff", "issue", "--task", "Deploy"))
    project.cl("checkpoint", "--summary", "Built", "--blocker", "No credentials")
    host.env["CL_SESSION_ID"] = own
    host.end()
    workers = project.json("status", "--session", own)["workers"]
    assert [(worker["state"], worker["task"], worker["result"]) for worker in workers] == [
        ("finished", "Count the tests", "There are 42."),
        ("interrupted", "Find the parser", ""),
        ("blocked", "Deploy", "No credentials"),
    ]
    assert "There are 42." in project.cl("status", "--session", own).stdout


def test_background_subagents_that_start_together_show_their_tasks(host, project):
    project.start()
    tasks = {"a00001": "Count the tests", "a00002": "Find the parser"}
    for agent, task in tasks.items():
        host.spawn(task)
        launched = {"isAsync": True, "status": "async_launched", "agentId": agent}
        host.fire("PostToolUse", **host.last_call, tool_response=launched)
    for agent in reversed(tasks):
        host.fire("SubagentStart", agent_id=agent, agent_type="Explore")
        host.fire("UserPromptSubmit", prompt="<task-notification>done</task-notification>")
    assert {worker["id"]: worker["task"] for worker in project.json("status")["workers"]} == tasks


def test_the_bare_command_is_light_and_never_stale(project):
    def status():
        shown = project.run(CL, "status", env={"PYTHONPROFILEIMPORTTIME": "1"})
        return shown.stdout, set(re.findall(r"\| +(typer|pydantic|yaml)$", shown.stderr, re.M))

    assert "has no session yet" in project.run(CL, "status", code=None).stderr
    project.start()
    project.checkpoint("First words")
    assert "First words" in status()[0]
    shown, libraries = status()
    assert libraries == set() and "distill" not in shown
    [file] = project.root.glob(".context/sessions/*/checkpoints/*")
    file.write_text(file.read_text().replace("First", "Other").replace("done: false", "done: true"))
    assert "(done) Other words" in status()[0]


def test_the_views_work_under_a_global_install_and_write_nothing_in_the_repository(repo):
    repo.quick("init", "--global", "--runtime", "claude")
    host = UsersHost(repo)
    host.fire("UserPromptSubmit", prompt="Port the parser")
    host.bash("make")
    host.end()
    assert "Port the parser" in repo.run(CL, "status").stdout
    assert "make" in repo.quick("log").stdout
    assert "Port the parser" in Path(repo.json("report")["path"]).read_text()
    assert repo.git("status", "--porcelain", "--ignored") == ""
