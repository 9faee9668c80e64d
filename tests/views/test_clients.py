"""What the real clients did is what the log and the report show."""

import pytest

from tests.hosts.drivers import DRIVERS, Codex
from tests.rig import codex
from tests.views.page import report_of, text_of, timeline_of

pytestmark = pytest.mark.client
KEY = "ghp_" + "Zq8Lm2Xw7Rt4Vb9Nc1Kd6Hs3Fj5Gp0YuTe2A"


@pytest.fixture(params=DRIVERS)
def client(request, project):
    request.getfixturevalue(f"{request.param}_bin")
    return DRIVERS[request.param](project)


def run_and_compact(client, steps, **options):
    if client.name == "codex":
        full = client.costing(client.shell("echo full"), 460_000, 10)
        client.run([*steps, full, "A summary.", f"The key is {KEY}."], **options)
    else:
        client.run([*steps, f"The key is {KEY}."], **options)
        client.run([], prompt="/compact", args=client.CONTINUE)


def test_a_subagent_a_block_a_failure_a_compaction_and_a_resume_are_all_shown(client, project):
    project.write("notes.txt", f"deploy with {KEY}\n")
    first = project.start("--task", "Port the parser", "--forbid", "infra/")
    steps = [
        client.write("out.txt"),
        client.spawn("SUBTASK one"),
        *client.wait(),
        client.shell("touch infra/prod.tf"),
        client.shell("cat notes.txt"),
        client.shell("cat notes.txt; exit 3"),
    ]
    run_and_compact(client, steps, subagent=[client.shell("cat README.md"), "It is called app."])
    second = project.enter(project.json("session", "resume"))
    client.run([client.shell("cl checkpoint --summary 'Lexer ported' --next 'Port the AST'"), "."])

    rows = project.json("log")
    calls = {row["input"]: row for row in rows if row["event"] == "call"}
    assert calls["touch infra/prod.tf"]["decision"] == "block"
    assert calls["cat notes.txt"]["outcome"] == "result"
    assert calls["cat notes.txt"]["output"].strip() == "deploy with [redacted]"
    assert calls["cat notes.txt; exit 3"]["outcome"] == "failure"
    [started] = (row for row in rows if row["event"] == "subagent_start")
    assert calls["cat README.md"]["agent"] == started["agent"]

    log, page = project.cl("log").stdout, report_of(project)
    lines = [" ".join(line.split()[1:]) for line in log.splitlines()]
    for label, text in [
        ("BLOCKED", "Bash: touch infra/prod.tf"),
        ("FAILED", "Bash: cat notes.txt; exit 3"),
        ("subagent", "finished: It is called app."),
        ("compaction", "the context was compacted"),
        ("resume", f"{second} resumed from {first}"),
    ]:
        assert sum(line.startswith(label) and text in line for line in lines) == 1, log
        assert sum(row[0] == label and text in row[1] for row in timeline_of(page)) == 1
    assert "Exit code 3" in log
    assert "Lexer ported" in text_of(page, "outcome")
    assert "Port the AST" in text_of(page, "next")
    assert "forbid" in text_of(page, "blocks")
    assert "out.txt added +1" in text_of(page, "files")
    assert "finished · 1 call, 220 tokens" in text_of(page, "workers")
    for mark in ("checkpoint", "compaction", "resume"):
        assert f'class="mark {mark}"' in page

    project.cl("report")
    files = [path for path in (project.root / ".context").rglob("*") if path.is_file()]
    assert {"journal.jsonl", "summary.md", f"{second}.html"} <= {path.name for path in files}
    assert [path for path in files if KEY[4:].encode() in path.read_bytes()] == []


def test_codex_failures_are_found_in_code_mode_and_after_a_long_wait(codex_bin, project):
    project.start()
    slow = """
    let r = await tools.exec_command({cmd: "sleep 0.6; exit 5", yield_time_ms: 250, login: false});
    while (r.session_id) r = await tools.write_stdin({session_id: r.session_id, chars: ""});"""
    steps = [
        codex.code('await tools.exec_command({cmd: "exit 4", login: false})'),
        codex.code(slow),
        codex.shell("grep absent README.md", login=False),
        "Done.",
    ]
    Codex(project).run(steps)
    calls = project.json("log", "--tool", "bash")
    assert [(call["outcome"], call["output"]) for call in calls] == [
        ("failure", "Exit code 4"),
        ("failure", "Exit code 5"),
        ("result", ""),
    ]
