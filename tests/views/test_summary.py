"""The morning's verdict: the same everywhere, true in a clone, and judged as of the night."""

import json
import re
import shlex
import subprocess
import time
import typing

import pytest

from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.models.run import CycleRecord, Ending, RunRecord
from context_lifecycle.session.runs import run_of, save_run
from context_lifecycle.session.shared_runs import share
from context_lifecycle.session.state import Session
from context_lifecycle.text import timestamp
from context_lifecycle.views.cost import Cost, total
from context_lifecycle.views.status_text import closing_lines
from context_lifecycle.views.summary import OUTCOMES
from tests.project import CL
from tests.views.page import report_of, text_of

TWO_FAILED = "FAILED tests/test_tax.py::test_rounding\n==== 2 failed, 40 passed in 1.20s ===="


def verdict(project, *args):
    return project.json("status", *args)["verdict"]


def in_a_clone(project):
    project.commit()
    return project.clone(f"clone-{time.time_ns()}")


def test_every_ending_of_a_run_has_its_words():
    assert set(typing.get_args(Ending)) <= set(OUTCOMES)


def test_a_crash_is_not_blamed_on_a_lease_that_ran_out_later(project, monkeypatch):
    session = project.start("--minutes", 30)
    host = project.host()
    host.begin()
    host.read()
    host.end()
    morning = time.time() + 8 * 3_600
    monkeypatch.setattr(time, "time", lambda: morning)
    status, page = project.json("status"), project.quick("report", "--output", "-").stdout
    assert (status["state"], status["verdict"]["outcome"]) == (
        "wrap_up",
        "Stopped, not marked done",
    )
    assert status["usage"]["minutes"] < 10
    assert "Since the work stopped: The lease expired" in project.quick("status").stdout
    assert "expired" not in text_of(page, "outcome")
    assert status["verdict"]["next"] == f"cl run --resume --session {session} -- claude"


def test_tests_that_fail_behind_a_pipe_fail_until_the_next_edit(host, project):
    project.start()
    host.write("a.py")
    host.bash("pytest | tail -5")
    host.finish("collected 42 items\n" + "." * 5_000 + f"\n{TWO_FAILED}")
    project.checkpoint()
    for place in (project, in_a_clone(project)):
        said = verdict(place)
        assert said["tests"] == "failed" and "(2 failed, 40 passed)" in said["tests_detail"]
    assert "Failed 1" in text_of(report_of(project), "outcome")
    assert re.search(r"FAILED +Bash: pytest.*\n.*2 failed", project.cl("log").stdout)
    host.write("a.py", "x = 2\n")
    assert verdict(project)["tests"] == "unknown"


def test_a_call_that_the_client_refused_is_neither_a_test_nor_an_edit(host, project):
    project.start()
    for command in ("pytest", "echo x > a.py"):
        host.bash(command)
        refusal = {**host.last_call, "tool_response": "This command requires approval"}
        host.fire("PostToolBatch", tool_calls=[refusal])
    said, page = verdict(project), report_of(project)
    assert (said["tests"], said["notes"]) == ("unknown", ["The client refused to run 2 calls."])
    assert project.cl("log").stdout.count("REFUSED") == 2
    assert "a.py" not in text_of(page, "files")


def test_a_resume_that_starts_no_agent_keeps_the_verdict(host, project):
    first = project.start("--tool-calls", 1)
    host.read()
    second = project.resume()
    said = verdict(project)
    assert (said["outcome"], shlex.split(said["next"])[-3:]) == (
        "Lease ended",
        [second, "--", "claude"],
    )
    assert "no agent has started since" in text_of(report_of(project), "outcome")
    assert verdict(project, "--session", first)["next"] == f"cl status --session {second}"


def test_an_edit_after_done_is_unfinished_even_if_the_client_dies_in_it(host, project):
    session = project.start()
    project.cl("checkpoint", "--summary", "All of it", "--done")
    host.bash("git commit -am work")
    assert verdict(project)["done"]
    host.bash("echo y > a.py")
    assert not project.json("status")["done"]
    project.leave()
    assert project.json("session", "prune", "--retain-days", 0)["sessions"] == []
    assert project.json("session", "resume")["resumed_from"] == session


def save_night(project, **ending):
    """Two cycles' records, the second undone. Returns the last session's paths."""
    run = RunRecord(run_id=f"run-{time.time_ns()}", max_cycles=12, gate_command="pytest -q")
    run.name, run.anchor, run.command = "port", str(project.root), "claude -p 'Port it'"
    run.resume_command = "cl run --resume --run port -- claude -p 'Port it'"
    for number, kept in enumerate((True, False), 1):
        session = project.start("--task", "Port it") if kept else project.resume()
        project.checkpoint(f"Step {number}")
        results = {"gate": "passed" if kept else "failed", "tokens": 50_000, "usd": 0.75}
        results["ended_at"] = timestamp(time.time())
        cycle = CycleRecord(number=number, session_id=session, ended="lease", kept=kept, **results)
        run.cycles.append(cycle.model_copy(update={"files": ["a.py"], "summary": f"Step {number}"}))
        paths, run.session_id = SessionPaths(run.anchor, session), session
        project.write(paths.run_link, json.dumps({"name": run.name, "run_id": run.run_id}))
    run = RunRecord(**run.model_dump() | ending | {"ended_at": timestamp(time.time())})
    with project.inside():
        save_run(run)
        share(run, Session(paths).read())
    return paths


def test_the_closing_lines_the_status_and_the_page_agree_in_any_clone(project):
    now = {"gate": "failed", "gate_output": f"exited 1:\n{TWO_FAILED}"}
    paths = save_night(project, ended="usage-limit", detail="It resets at 5am.", now=now)
    with project.inside():
        run = run_of(paths)
        closing = "\n".join(closing_lines(run, Session(paths).read()))
    clone, first = in_a_clone(project), ("--session", run.cycles[0].session_id)
    asked = [(project, ()), (project, first), (clone, ())]
    pages = [report_of(place, *args) for place, args in asked]
    texts = [
        closing,
        *(place.cl("status", *args).stdout for place, args in asked),
        *(text_of(page, "outcome") + text_of(page, "cycles") for page in pages),
    ]
    facts = [
        "Not done: usage limit. It resets at 5am.",
        "The gate failed: pytest -q (2 failed, 40 passed in 1.20s)",
        "$1.50 at the API's prices, 100k tokens",
        "cl run --resume --",
        "1 lease 1 file kept passed 50k $0.75 Step 1",
        "2 lease 1 file undone failed 50k $0.75 Tried, then undone: Step 2",
    ]
    for text in texts:
        words = " ".join(text.replace("`", "").split())
        assert [fact for fact in facts if fact not in words] == []
    here, there = project.json("status"), clone.json("status")
    assert here["run"]["cycles"] == there["run"]["cycles"]
    assert here["verdict"]["next"] == run.resume_command
    assert there["verdict"]["next"] == f"cl run --resume --session {paths.session_id} -- claude"
    assert verdict(clone, *first)["next"] == f"cl status --session {paths.session_id}"


def test_a_killed_run_is_not_done_and_later_work_outdates_a_run(project):
    save_night(project)
    project.checkpoint("Never validated", "--done")
    assert verdict(project)["outcome"] == "Interrupted"
    save_night(project, ended="cycles")
    assert verdict(project)["outcome"] == "Out of cycles"
    time.sleep(0.01)
    project.checkpoint("Finished by hand", "--done")
    assert verdict(project)["outcome"] == "Done"


def test_unknown_is_null_and_an_estimate_is_marked(host, project):
    project.start()
    host.bash("ls")
    usage = project.json("status")["usage"]
    assert (usage["tokens"], usage["context_tokens"], usage["usd"]) == (None, None, None)
    host.respond(100_000, model="claude-opus-9-9")
    host.bash("ls")
    assert re.search(r"spent +\$0\.\d\d \(an estimate\)(?s:.*)~\$0\.", project.cl("status").stdout)
    host.respond(1_000, model="nobodys-model")
    host.bash("ls")
    assert project.json("status")["usage"]["usd"] is verdict(project)["usd"] is None
    assert "101k tokens, at an unknown price" in text_of(report_of(project), "outcome")


@pytest.mark.parametrize(
    ("costs", "said"),
    [
        ([Cost(usd=0, tokens=0)], "nothing"),
        ([Cost(usd=0, tokens=0), Cost()], "unknown"),
        ([Cost(usd=0, tokens=9)], "$0.00 at the API's prices, 9 tokens"),
        ([Cost(usd=1, tokens=5), Cost(tokens=4)], "at least $1.00 at the API's prices, 9 tokens"),
    ],
)
def test_a_sum_says_what_it_lacks(costs, said):
    assert str(total(costs)) == said


def test_what_a_killed_run_left_is_unchecked_unmeasured_and_not_pruned(project):
    agent = "echo work > a.py; until [ -e ../stop ]; do sleep 0.1; done"
    command = [CL, "run", "--minutes", "5", "--gate", "true", "--", "sh", "-c", agent]
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen(command, cwd=project.root, env=project.env, **quiet) as run:
        try:
            while not (project.root / "a.py").exists():
                assert run.poll() is None
                time.sleep(0.1)
            assert verdict(project)["outcome"] == "Running"
        finally:
            run.kill()
            project.write("../stop")
    status = project.json("status")
    assert (status["verdict"]["outcome"], status["verdict"]["tests"]) == ("Interrupted", "unknown")
    assert status["usage"]["usd"] is None
    assert project.json("session", "prune", "--retain-days", 0)["sessions"] == []
    assert project.json("session", "resume")["resumed_from"] == status["session_id"]
