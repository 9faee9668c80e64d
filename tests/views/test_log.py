"""`cl log`."""

import json
import queue
import signal
import subprocess
import threading
from datetime import datetime, timedelta

import pytest

from context_lifecycle.errors import UsageError
from context_lifecycle.views.log import parse_since
from tests.host import Host
from tests.project import CL
from tests.views.page import report_of, text_of, timeline_of


def calls(project, *args):
    rows = project.json("log", *args)
    return [(row["input"], row["count"]) for row in rows if row["event"] == "call"]


def test_repeats_fold_in_every_view_but_each_is_charged(host, project):
    project.start()
    for _ in range(3):
        host.bash("make")
        host.finish("built")
    assert calls(project) == [("make", 3)]
    assert project.cl("log").stdout.count("make") == 1
    assert "(x3) make" in project.cl("log").stdout
    assert timeline_of(report_of(project)).count(("Bash", "make")) == 1
    assert project.json("status")["usage"]["tool_calls"] == 3


def test_only_what_is_identical_within_a_minute_folds(journal, project):
    journal.call("Bash", "poll")
    journal.call("Bash", "other")
    journal.call("Bash", "poll", after=58)
    journal.call("Bash", "poll", after=1)  # over a minute after the first
    journal.call("Bash", "poll", "changed")
    journal.call("Bash", "poll", outcome="failure")
    journal.call("Bash", "poll", agent="a1")
    journal.call("Edit", "a.py", writes=["/a.py"])
    journal.call("Bash", "poll")
    journal.save()
    assert calls(project) == [
        ("poll", 2),
        ("other", 1),
        *[("poll", 1)] * 4,
        ("a.py", 1),
        ("poll", 1),
    ]


def test_filters(journal, project):
    journal.call("Read", "old.txt")
    journal.add("bookkeeping")
    journal.block("git reset --hard", "It loses work.", after=7_000)
    journal.call("Bash", "make f(x", "Segmentation fault")
    journal.call("mcp__db__query", "select 1", would_block=True, reason="Not allowed.")
    journal.save()
    for options, expected in {
        ("--blocked",): ["git reset --hard", "select 1"],
        ("--tool", "read", "--tool", "mcp__*"): ["old.txt", "select 1"],
        ("--since", "1h", "--last", "9"): ["git reset --hard", "make f(x", "select 1"],
        ("--grep", "LOSES|segment"): ["git reset --hard", "make f(x"],
        ("--grep", "f(x"): ["make f(x"],
        ("--blocked", "--tool", "Bash"): ["git reset --hard"],
        ("--last", "1"): ["select 1"],
    }.items():
        assert [row["input"] for row in project.json("log", *options)] == expected
    assert "bookkeeping" not in project.cl("log").stdout
    assert "Nothing matches" in project.cl("log", "--grep", "absent").stderr


NOW = datetime(2027, 2, 1, 8, 0)


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        *(("30m", 0.5), ("2 hours ago", 2), ("1d", 24), ("7:30", 0.5), ("22:00", 10)),
        *(("today", 8), ("Yesterday", 32), ("2027-01-31", 32), ("2027-01-31 17:00", 15)),
    ],
)
def test_since_as_people_type_it(text, hours):
    assert parse_since(text, NOW) == (NOW - timedelta(hours=hours)).timestamp()


@pytest.mark.parametrize("text", ["5", "25:00", "last week", "01/02/2027"])
def test_since_is_not_guessed(text):
    with pytest.raises(UsageError, match="30m"):
        parse_since(text, NOW)


def test_workers_are_shown_with_their_issuer_and_strangers_only_with_all(host, project):
    project.start()
    host.bash("echo stranger")
    own = project.start()
    worker = project.json("handoff", "issue", "--task", "Lex")["session_id"]
    host.env["CL_SESSION_ID"] = worker
    host.bash("echo worker")
    log = project.cl("log", "--session", own).stdout
    assert f"[session {worker[-6:]}] echo worker" in log and "stranger" not in log
    assert calls(project, "--all") == [("echo stranger", 1), ("echo worker", 1)]


def test_torn_lines_are_skipped_and_mentioned(journal, project):
    for command in ("first", "second", "third"):
        journal.call("Bash", command, outcome=None)
    journal.lines[2] = journal.lines[2][:70] + "\n"
    journal.lines.append(journal.lines[-1][:-20])
    journal.save()
    assert calls(project) == [("first", 1), ("third", 1)]
    assert "Skipped 2 torn or damaged lines" in project.cl("log").stderr
    assert "Skipped 2 torn or damaged lines" in text_of(report_of(project), "outcome")


def test_a_reader_that_stops_early_is_no_error(journal, project):
    for number in range(3_000):
        journal.call("Bash", f"echo {number} {'x' * 100}")
    journal.save()
    result = project.run("sh", "-c", f"'{CL}' log | head -2")
    assert "started" in result.stdout and result.stderr == ""


def test_follow_shows_late_failures_and_goes_on_after_a_resume(project):
    project.start()
    host, rows = Host(project), queue.Queue()
    command = [CL, "log", "--follow", "--json", "--tool", "Bash"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=project.root, env=project.env, text=True, **pipes) as log:
        reader = threading.Thread(target=lambda: [rows.put(json.loads(x)) for x in log.stdout])
        reader.start()
        try:
            host.bash("make")
            assert rows.get(timeout=60)["input"] == "make"
            host.finish("Exit code 2", failed=True)
            assert rows.get(timeout=60)["event"] == "failure"
            later = project.enter(project.json("session", "resume"))
            host.bash("ls")
            assert rows.get(timeout=60)["session_id"] == later
            log.send_signal(signal.SIGINT)
            log.wait(60)
        finally:
            log.kill()
            reader.join()
        assert log.stderr.read().strip() == ""


def test_observe_mode_keeps_a_failures_output_and_a_patch_may_not_have_run(journal, project):
    observed = {"would_block": True, "reason": "Out of scope.", "outcome": "failure"}
    journal.call("Bash", "make install", "Permission denied", **observed)
    journal.call("apply_patch", "a.py", outcome=None, writes=[f"{project.root}/a.py"])
    journal.add("stop", 1)
    journal.save()
    log, page = project.cl("log").stdout, report_of(project)
    assert "Permission denied Observe mode let it through: Out of scope." in log
    assert "may not have run" in log and "a.py" not in text_of(page, "files")
    assert "Blocked 1 Failed 1" in text_of(page, "outcome")
