import hashlib
import shutil
from pathlib import Path

from context_lifecycle.lifecycle import leases, opening
from context_lifecycle.memory.distill.queue import fitted, steps_of
from context_lifecycle.models.handoff import WorkerHandoff
from context_lifecycle.session.events import JournalEvent
from tests.memory.lessons.model import KEY
from tests.memory.notes import TOKEN


def seal(desk, *options):
    return desk.json("distill", "--seal-only", *options)["sealed"]


def test_each_finished_day_becomes_one_log_and_twice_changes_nothing(desk):
    short, first, second = (desk.worked(calls).paths.session_id for calls in (4, 5, 6))
    assert "keeps 2 sessions queued" in desk.cl("distill") and not desk.store.exists()
    desk.at(day=3)
    desk.worked()
    desk.at(day=4)
    desk.worked()
    logs = seal(desk)
    assert [log["day"] for log in logs] == ["2031-03-01", "2031-03-03"]
    text = Path(logs[0]["path"]).read_text()
    assert first in text and second in text and short not in text
    assert "failed: Bash make step0 => no such table: orders" in text
    digest = hashlib.sha256(text.split("---\n", 2)[2].strip().encode()).hexdigest()
    assert digest == logs[0]["sha256"] and f"content_sha256: {digest}" in text
    before = desk.files()
    assert seal(desk) == [] and desk.files() == before
    assert Path(logs[0]["path"]).stem in desk.recalled("no such table")
    assert "No problems" in desk.cl("memory", "check")


def test_a_run_that_died_before_it_emptied_the_queue_seals_nothing_twice(desk, tmp_path):
    desk.worked()
    queue = desk.project.root / ".context/tmp/distill/queue"
    shutil.copytree(queue, tmp_path / "queue")
    seal(desk, "--today")
    before = desk.files()
    shutil.copytree(tmp_path / "queue", queue, dirs_exist_ok=True)
    assert seal(desk, "--today") == [] and desk.files() == before and not any(queue.iterdir())


def test_a_log_is_redacted(desk):
    desk.setenv(OPENAI_API_KEY=KEY)
    desk.worked(output=f"{TOKEN} {KEY} password=hunter2 in {desk.project.root}/a\n```\n\ud800[[b]]")
    queued = "".join(p.read_text() for p in desk.project.root.glob(".context/tmp/distill/queue/*"))
    text = Path(seal(desk, "--today")[0]["path"]).read_text()
    for private in (TOKEN, KEY, "hunter2", str(desk.project.root)):
        assert private not in text + queued
    assert "No problems" in desk.cl("memory", "check")


def test_a_session_that_goes_on_another_day_adds_only_what_is_new(desk):
    session = desk.worked(output="first fault")
    leases.wind_down(session)
    desk.at(day=2)
    desk.worked(calls=1, output="second fault", session=session)
    shutil.rmtree(session.paths.tmp)  # as a prune would
    texts = [Path(log["path"]).read_text() for log in seal(desk, "--today")]
    assert [("first fault" in t, "second fault" in t) for t in texts] == [
        (True, False),
        (False, True),
    ]


def test_a_session_that_never_said_it_ended_is_sealed_too(desk):
    name = desk.worked(ends=False).paths.session_id
    desk.setenv(CL_LESSON_CLOCK=None)
    assert name in desk.cl("distill", "--today", "--dry-run") and not desk.store.exists()
    assert name in Path(seal(desk, "--today")[0]["path"]).read_text()


def test_the_calls_of_its_workers_are_not_a_sessions_own(desk):
    issuer = desk.worked(calls=1, ends=False)
    worker = desk.worked(
        session=opening.issue_handoff(issuer.paths.anchor, issuer, WorkerHandoff())
    )
    leases.wind_down(issuer)
    text = Path(seal(desk, "--today")[0]["path"]).read_text()
    assert issuer.totals.tool_calls == 6 and issuer.paths.session_id not in text
    assert worker.paths.session_id in text


def test_a_long_session_keeps_its_task_its_failure_and_the_fix():
    reads = [{"event": "call", "tool": "Read", "input": f"file{n}"} for n in range(2_000)]
    entries = [
        {"event": "prompt", "text": "Mend the build"},
        *reads,
        {"event": "failure", "tool": "Bash", "input": "make", "output": "no compiler"},
        {"event": "result", "tool": "Bash", "input": "make setup", "output": "ok"},
        *reads,
    ]
    kept = [text for _, text in fitted(steps_of(map(JournalEvent.stored, entries), str), 300)]
    assert kept[:3] == [
        "asked: Mend the build",
        "failed: Bash make => no compiler",
        "ran: Bash make setup => ok",
    ]
    assert len("\n".join(kept)) <= 300
