import json
import os
import shutil
import signal
import subprocess
import threading
import time

import pytest

from context_lifecycle.watch import dispatch as watching
from tests.project import CL
from tests.workplace import FAILING, PASSING, Workplace

RESULT = "ci/results/junit.xml"
# A worker with no hooks, which time alone can bound.
SCRIPTED = {
    "default_worker": "",
    "workers": [{"id": "w", "max_minutes": 5}],
    "watchers": [
        {"id": "ci", "watch_path": "ci/results/", "trigger_on": "failure", "dispatch_worker": "w"}
    ],
}
NOTE_THE_RUN = ("sh", "-c", 'echo "$CL_SESSION_ID" >> "$HOME/runs"')


def spawn(place, *args, **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.Popen([CL, *args], cwd=place.root, env=place.env, text=True, **streams)


def test_a_failure_yields_one_capsule_and_one_handoff(ci):
    ci.result(RESULT, FAILING % f"no {ci.root}/x with password=hunter2")
    [dispatch] = ci.watch()
    [capsule], [handoff] = ci.documents("active"), ci.documents("handoffs")
    assert capsule["evidence_paths"] == handoff["input_artifacts"] == [RESULT]
    assert capsule["failing_invariant"] == (
        "FAILED tests.test_app::test_total: no x with password=[redacted]"
    )
    assert handoff["source_capsule_id"] == capsule["capsule_id"] == dispatch["capsule_id"]
    assert handoff["target_worker_id"] == "ci-failure-investigator"
    assert handoff["worker_scope"]["mutation_policy"] == "read_only"
    assert handoff["lease"]["max_tool_calls"] == 50
    ci.cl("check")


def test_nothing_repeats_a_dispatch(ci):
    path = ci.result(RESULT, FAILING % "a")
    [dispatch] = ci.watch()
    assert ci.watch() == []
    ci.result(RESULT, path.read_bytes())
    shutil.rmtree(ci.root / ".context/tmp")
    assert ci.watch() == []
    ci.commit()
    clone = ci.clone("elsewhere")
    clone.result(RESULT, path.read_bytes().replace(b"\n", b"\r\n"))
    assert clone.watch() == []
    ci.cl("checkpoint", "--summary", "fixed", "--done", "--session", dispatch["session_id"])
    assert ci.json("session", "prune", "--retain-days", "0", "--apply")["sessions"]
    assert ci.watch() == []


def test_each_change_to_a_failure_is_news(ci):
    runs = [FAILING % "a", FAILING % "b", FAILING % "a", PASSING, FAILING % "a", FAILING % "a"]
    counts = []
    for content in runs:
        ci.result(RESULT, content)
        counts.append(len(ci.watch()))
    assert counts == [1, 1, 1, 0, 1, 0]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_growing_log_fires_only_on_what_it_gains(ci, ending):
    log, counts = "", []
    for line in ("start", "failure: one", "still going", "failure: two", "done"):
        ci.result("ci/results/run.log", log := log + line + ending)
        counts.append(len(ci.watch()))
    assert counts == [0, 1, 0, 1, 0]
    assert ci.documents("active")[-1]["failing_invariant"] == "failure: two"


def test_a_half_written_file_waits(ci):
    ci.result(RESULT, (FAILING % "a")[:-20])
    assert "incomplete" in ci.quick("watch", "--once").stderr
    assert ci.documents("handoffs") == []
    ci.result(RESULT, FAILING % "a")
    assert len(ci.watch()) == 1


@pytest.mark.parametrize(("patience", "dispatched_later"), [(30, 1), (0, 0)])
def test_a_file_that_keeps_growing_waits_but_not_for_ever(
    ci, monkeypatch, patience, dispatched_later
):
    monkeypatch.setattr(watching, "PATIENCE_SECONDS", patience)
    ci.write("ci/results/run.log", "failure: o")
    with monkeypatch.context() as patched:
        grow = lambda _: ci.result("ci/results/run.log", "failure: one\n")  # noqa: E731
        patched.setattr(watching, "time", type("Clock", (), {**vars(time), "sleep": grow}))
        assert "still being written" in ci.quick("watch", "--once").stderr
    assert len(ci.watch()) == dispatched_later
    assert [capsule["failing_invariant"] for capsule in ci.documents("active")] == ["failure: one"]


@pytest.mark.parametrize("dies", ["before the rename", "after the rename"])
def test_a_crash_neither_loses_nor_repeats(ci, monkeypatch, dies):
    rename = os.rename

    def crash(*paths):
        if "after" in dies:
            rename(*paths)
        raise SystemExit(137)

    ci.result(RESULT, FAILING % "a")
    with monkeypatch.context() as patched:
        patched.setattr(os, "rename", crash)
        ci.quick("watch", "--once", code=137)
    ci.watch()
    [handoff] = ci.documents("handoffs")
    assert ci.json("status", "--session", handoff["session_id"])["state"] == "active"


def test_concurrent_watchers_dispatch_and_run_each_worker_once(place):
    place.configure(**SCRIPTED)
    for name in "ab":
        place.result(f"ci/results/{name}.xml", FAILING % name)
    for watcher in [spawn(place, "watch", "--once", "--", *NOTE_THE_RUN) for _ in range(3)]:
        _, errors = watcher.communicate(timeout=120)
        assert watcher.returncode == 0, errors
    sessions = sorted(handoff["session_id"] for handoff in place.documents("handoffs"))
    assert len(sessions) == 2
    assert sorted((place.home / "runs").read_text().split()) == sessions


def test_a_worker_that_never_started_is_run_after_a_restart(place):
    place.configure(**SCRIPTED)
    place.result("ci/results/for-a-person.xml", FAILING % "a")
    place.watch()
    place.result(RESULT, FAILING % "a")
    place.run(CL, "watch", "--once", "--", "./no-such-program", code=125)
    done = place.run(CL, "watch", "--once", "--json", "--", "sh", "-c", "echo hi; exit 3", code=3)
    outcome = json.loads(done.stdout)
    assert outcome["dispatched"] == []
    assert [(run["evidence"], run["exit_code"]) for run in outcome["runs"]] == [(RESULT, 3)]
    assert place.cl("watch", "--once", "--", "true").stdout == "Nothing new.\n"


def test_it_keeps_watching_until_it_is_stopped(ci):
    with spawn(ci, "watch", "--json") as watcher:
        watchdog = threading.Timer(90, watcher.kill)
        watchdog.start()
        try:
            assert "does not exist yet" in watcher.stderr.readline()
            for name in ("ci/results/a.xml", "ci/results/deep/b.xml"):
                ci.result(name, FAILING % name)
                [dispatch] = json.loads(watcher.stdout.readline())["dispatched"]
                assert dispatch["evidence"] == name
        finally:
            watcher.send_signal(signal.SIGTERM)
            watcher.wait()
            watchdog.cancel()
    assert watcher.returncode == 0


def test_it_ignores_its_own_files_and_scratch(ci):
    [watcher] = SCRIPTED["watchers"]
    ci.result(RESULT, FAILING % "a")
    [dispatch] = ci.watch()
    ci.cl("report", "--session", dispatch["session_id"], "--output", "report.html")
    ci.result("report.html", (ci.root / "report.html").read_bytes())
    shutil.rmtree(ci.root / "ci")
    for name in ("out/.hidden", "out/a.log.tmp", "secret/a.log"):
        ci.result(name, "failure")
    (ci.root / "out/latest.log").symlink_to("a.log.tmp")
    os.mkfifo(ci.root / "out/pipe")
    everywhere = [watcher | {"id": path, "watch_path": path} for path in (".", ".context")]
    workers = [{"id": "w", "forbidden_paths": ["secret/"]}]
    ci.configure(default_worker="", workers=workers, watchers=everywhere)
    with ci.result("out/watch.log", "failure\n").open("a") as log:
        assert spawn(ci, "watch", "--once", stdout=log, stderr=log).wait(60) == 0
    assert len(ci.documents("handoffs")) == 1


def test_a_workers_own_notes_call_up_no_other_worker(tmp_path):
    place = Workplace(tmp_path).set_up("watchdog-loop")
    host = place.host()
    place.result(".console/health.log", "failure: queue stuck\n")
    host.env = {"CL_ANCHOR": str(place.root), "CL_SESSION_ID": place.watch()[0]["session_id"]}
    host.begin()
    assert host.write(".console/notes.md", "The failure came from the broker.\n").allowed
    host.end()
    assert place.watch() == []
    place.write(".console/notes.md", "A new failure, from somebody else.\n")
    assert len(place.watch()) == 1


def test_inside_a_session_the_worker_gets_no_more_than_is_left(ci):
    worker = {"id": "ci-failure-investigator", "max_minutes": 20, "max_tool_calls": 50}
    ci.configure(workers=[worker | {"max_subagents": 2, "max_usd": 5}], default_worker="")
    issuer = ci.start("--tool-calls", "7", "--subagents", "1", "--usd", "3", "--minutes", "18")
    ci.result(RESULT, FAILING % "a")
    [dispatch] = ci.watch()
    lease = ci.documents("handoffs", dispatch["session_id"])[0]["lease"]
    assert (lease["max_tool_calls"], lease["max_subagents"], lease["max_usd"]) == (7, 1, 3)
    assert 12 < lease["max_minutes"] < 18
    assert {"from": issuer, "to": dispatch["session_id"], "relation": "issued"} in ci.json("graph")[
        "edges"
    ]


def test_a_config_with_no_watcher_says_so(place):
    assert "no watchers" in place.cl("watch", "--once", code=1).stderr
