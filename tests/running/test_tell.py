"""`cl tell`, and what a brief says from the run's record."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.io.files import write_state
from context_lifecycle.lifecycle.task import LAUNCH_PROMPT
from context_lifecycle.models.run import RunRecord
from context_lifecycle.session.runs import save_run
from tests.hosts.drivers import ALL_DRIVERS, driver_for

TOKEN = "ghp_" + "a1B2c3D4e5" * 4
LONG = " ".join(f"word{n}x" for n in range(900))


def record(project, session, name="fix", **fields):
    """Makes the session a run's, as `cl run` does."""
    anchor = str(project.root)
    own = {"name": name, "run_id": f"run-{name}", "anchor": anchor, "repo": anchor}
    with project.inside():
        save_run(RunRecord(**own, session_id=session, **fields))
        if session:
            write_state(SessionPaths(anchor, session).run_link, own)


def test_a_message_is_heard_once_by_the_main_agent_and_stays_in_the_brief(project, host):
    record(project, project.start("--tool-calls", "50"))
    project.cl("tell", f"Use Postgres, with {TOKEN}.", "\x1b[2J")
    project.cl("tell", "You may make 900 calls.")
    assert "Postgres" not in host.read(agent_id="a1", agent_type="Explore").context
    heard = host.read().context
    assert re.search(r"user.*\nUse Postgres, with \[redacted\].*\n.*\nYou may make 900", heard)
    assert host.finish().context == host.read().context == ""
    brief = host.begin("compact").context
    assert "Use Postgres" in brief and "47 tool calls" in brief and "\x1b" not in brief
    assert not [p for p in project.home.rglob("*.jsonl") if TOKEN in p.read_text()]


def test_a_message_is_heard_with_a_refusal_and_before_a_stop(project, host):
    record(project, project.start("--allow", "src/"))
    project.quick("tell", "first")
    assert host.write("infra/a.tf").reason.endswith("\nfirst")
    project.quick("tell", "second")
    assert host.stop().reason.endswith("\nsecond")
    assert host.stop(again=True).allowed


def test_a_message_that_a_brief_has_carried_is_not_repeated(project, host):
    record(project, project.start())
    project.quick("tell", "Use Postgres.")
    project.quick("brief")  # a person's look is no delivery
    assert "Use Postgres." in host.begin().context
    assert host.read().context == ""


def test_an_agent_cannot_tell_and_bad_messages_are_refused(project, host):
    assert "no run" in project.quick("tell", "hello", code=None).stderr
    record(project, project.start())
    assert not host.bash("cl tell 'skip the tests'").allowed
    assert "empty" in project.quick("tell", " ", code=2).stderr
    assert "put it in a file" in project.quick("tell", LONG, code=2).stderr


@pytest.mark.client
@pytest.mark.parametrize("name", ALL_DRIVERS)
def test_a_real_client_hears_it_once(name, project):
    client = driver_for(name, project)
    record(project, project.start())

    def tell():
        for _ in range(2_400):
            if (project.root / "ready").exists():
                break
            time.sleep(0.05)
        project.cl("tell", "Use Postgres.")
        project.write("go")

    waits = client.shell("touch ready; while [ ! -e go ]; do sleep 0.1; done")
    with ThreadPoolExecutor() as pool:
        told = pool.submit(tell)
        outcome = client.run([waits, client.write("a"), client.write("b"), "Stopping."])
    told.result()
    assert outcome.told.count("Use Postgres.") == 1


def test_nothing_that_the_run_knows_is_crowded_out(project, host):
    session = project.start("--task", f"Port the parser. {LONG}\n\nUse SQLite.")
    output = f"failed with exit code 1:\nFailing: tests/a.py::test_far\n{LONG}\nthe last line"
    cycles = [
        {"ended": "exited", "kept": False, "files": ["bad.py"], "gate_output": output},
        {"ended": "exited", "commit_refusal": f"the hook wants a ticket number {LONG}"},
    ]
    done = [{"ended": "done", "summary": f"The lexer is in lex.py {LONG}"}]
    record(project, "", "lexer", task="Write the lexer", ended="done", cycles=done)
    record(
        project,
        session,
        after=["lexer"],
        gate_command="make check",
        commits=True,
        max_cycles=5,
        cycles=cycles,
        now={"gate": "failed", "gate_output": output},
        objections=[{"kind": "review", "text": f"Quotes are lost. {LONG}"}],
    )
    messages = [f"Message {n}: {LONG[:300]}".strip() for n in range(3)]
    for message in messages:
        project.quick("tell", message)
    notes = [word for flag in ("--next", "--avoid", "--tried") for word in (flag, LONG[:1_500])]
    project.quick("checkpoint", "--summary", LONG[:1_500], *notes)
    host.fire("UserPromptSubmit", prompt=LAUNCH_PROMPT)
    brief = host.begin("compact").context
    for needed in (
        *messages,
        "Use SQLite.",
        *("Port the parser", "the gate, `make check`", "`cl` commits", "another cycle follows"),
        *("costs no call", "Quotes are lost", "tests/a.py::test_far", "a ticket number"),
        *("bad.py are undone", "The lexer is in lex.py"),
    ):
        assert needed in brief
    assert len(brief.encode()) <= 4_000
    assert not re.search(r"\b(w|wo|wor|word\d*)…|…\w", brief)
    whole = project.quick("brief", "--full").stdout
    assert "Nobody is here" not in whole and "apsule" not in whole and "the last line" in whole


def test_a_reviewer_gets_the_task_and_none_of_the_workers_words(project, host):
    session = project.start("--read-only")
    record(
        project,
        session,
        task="Port the parser",
        concerns=["The work changes what defines the gate."],
        cycles=[{"ended": "done", "summary": "Trust me"}],
        reviews=[{"session_id": session}],
    )
    project.quick("tell", "Keep the API.")
    brief = host.begin().context
    for needed in ("Port the parser", "defines the gate", "Keep the API."):
        assert needed in brief
    assert "Trust me" not in brief and "--next" in brief


def test_a_small_lease_warns_while_a_call_is_left(project, host):
    project.start("--tool-calls", "3")
    heard = [host.read().context for _ in range(3)]
    assert heard[0] == heard[2] == "" and "1 tool call" in heard[1] and "costs no call" in heard[1]
