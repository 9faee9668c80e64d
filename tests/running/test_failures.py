"""A night in the real clients, and each way in which the API can end one."""

import json
import os
import shutil
import signal
import threading
import time
from unittest import mock

import psutil
import pytest

from tests.hosts.drivers import Claude
from tests.project import CL
from tests.rig import claude, codex
from tests.running.test_checks import GATE, column
from tests.running.test_clients import bodies
from tests.running.test_loop import run_of
from tests.views.browser import chromium

pytestmark = pytest.mark.client
FAILURES = {
    "claude": {
        "usage-limit": (429, "rate_limit_error"),
        "api-error": (529, "overloaded_error"),
        "auth": (401, "authentication_error"),
        "billing": (400, "invalid_request_error", "Your credit balance is too low."),
    },
    "codex": {
        "usage-limit": (429, "usage_limit_reached"),
        "api-error": (503, "server_is_overloaded"),
        "auth": (401,),
        "billing": (429, "insufficient_quota"),
    },
}


def failure(client, kind, **more):
    rig = {"claude": claude, "codex": codex}[client.name]
    return rig.Failure(*FAILURES[client.name][kind], **more)


def night(client, flags, steps, **options):
    """`flags` is a list, since commands are among them."""
    if client.name == "claude":
        options["env"] = claude.NO_RETRIES | claude.SUBSCRIBER
    else:
        options["trust_hooks"] = False
    return client.run(steps, wrap=[CL, "run", *flags, "--"], timeout=400, **options)


def save(client, flags):
    return client.shell(f"{CL} checkpoint {flags}")


def test_a_whole_night(client, repo):
    is_codex = client.name == "codex"
    hang = (
        codex.shell("sleep 300", yield_time_ms=300_000)
        if is_codex
        else client.shell("sleep 300; :")
    )
    steps = [
        *(client.write("good.txt"), save(client, "--summary 'Add good'"), "bye"),
        *(client.shell("echo bug >> src/app.py"), save(client, "--summary 'A rewrite'"), "bye"),
        *(client.write("half.txt"), failure(client, "usage-limit", resets_in=8)),
        failure(client, "api-error"),
        hang,
        *(client.write("last.txt"), save(client, "--summary 'All done' --done"), "bye"),
    ]
    flags = ["--cycles", "6", "--task", "three files", "--minutes", "30", "--idle-minutes", "0.3"]
    outcome = night(client, [*flags, "--gate", GATE, "--validate", "ls last.txt"], steps)
    said = outcome.run.stderr
    assert outcome.run.exit_code == 0, said

    run = run_of(repo)
    assert run["ended"] == "done"
    assert column(run, "ended") == ["exited", "exited", "idle", "done"]
    assert column(run, "kept") == [True, False, True, True]
    assert column(run, "validation") == ["failed", "failed", "failed", "passed"]
    assert column(run, "files") == [["good.txt"], ["src/app.py"], ["half.txt"], ["last.txt"]]
    assert [wait["reason"] for wait in run["cycles"][2]["waits"]] == ["usage-limit", "api-error"]
    assert run["tokens"] == sum(column(run, "tokens")) > 0 and run["usd"] > 0
    assert "bug" not in (repo.root / "src/app.py").read_text()
    assert "A rewrite" in bodies(client, outcome)[6] and "found a bug" in outcome.told
    waited = repo.journal(run["cycles"][2]["session_id"])[-1]["totals"]["paused_seconds"]
    assert waited >= 10
    assert "cl: Done." in said and "Done" in repo.quick("status").stdout
    with mock.patch("time.time", return_value=time.time() + 3_600):
        repo.quick("report", "--output", repo.home / "report.html")
    if not shutil.which("chromium"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("`chromium` is not on PATH")
    with chromium() as browser:
        page = browser.new_page()
        page.goto((repo.home / "report.html").as_uri())
        shown = page.inner_text("body")
    assert "Done" in shown[:300] and "undone" in shown and "usage limit" in shown
    assert "expired" not in shown


@pytest.mark.parametrize("kind", FAILURES["claude"])
def test_an_ending_is_in_the_clients_words(client, repo, kind):
    reset = {"resets_in": 3_600} if kind == "usage-limit" else {}
    steps = [client.write("half.txt"), *[failure(client, kind, **reset)] * 3]
    patient = kind in ("auth", "billing")
    outcome = night(client, ["--cycles", "5", "--max-wait", "6h" if patient else "0"], steps)
    run = run_of(repo)
    assert (outcome.run.exit_code, run["ended"], column(run, "ended")) == (1, kind, [kind])
    assert run["detail"][:20] in outcome.run.stdout + outcome.run.stderr.partition("cl: Not")[0]
    assert "half.txt" in repo.documents("checkpoints")[-1]["observed"]["files_changed"]


@pytest.mark.parametrize(("ended", "code"), [("signal", 130), ("revoked", 124)])
def test_a_long_wait_is_notified_and_can_be_cut_short(claude_bin, repo, ended, code):
    client, heard = Claude(repo), repo.home / "heard"

    def intervene():
        give_up_at = time.monotonic() + 120
        while not heard.exists() and time.monotonic() < give_up_at:
            time.sleep(0.1)
        if ended == "revoked":
            repo.cl("lease", "revoke")
        else:
            mine = psutil.process_iter(["ppid", "cmdline"], ad_value=[])  # a zombie has no command
            [run] = [p for p in mine if p.info["ppid"] == os.getpid() and CL in p.info["cmdline"]]
            run.send_signal(signal.SIGINT)

    threading.Thread(target=intervene).start()
    steps = [failure(client, "usage-limit", resets_in=3_600)]
    outcome = night(client, ["--cycles", "2", "--notify", f"cat >> {heard}"], steps)
    waiting, last = map(json.loads, heard.read_text().splitlines())
    assert (waiting["ended"], waiting["waiting"]["reason"]) == (None, "usage-limit")
    assert (outcome.run.exit_code, last["ended"]) == (code, ended)


def test_a_total_spans_cycles_and_shrinks_the_last_lease(client, repo):
    flags = {"claude": "--total-usd 0.5", "codex": "--total-tokens 150000"}[client.name]

    def work(name):
        return client.costing(client.write(name), 40_000, 1_000)

    first = [work("a"), save(client, "--summary a"), "bye"]
    outcome = night(
        client, ["--cycles", "9", *flags.split()], [*first, *map(work, "bcdefghijklmn")]
    )
    run, (flag, most) = run_of(repo), flags.split()
    assert (outcome.run.exit_code, run["ended"]) == (124, "budget")
    assert column(run, "ended") == ["exited", "lease"]
    worked = 1 + len(run["cycles"][1]["files"])
    each = run["cycles"][0][flag.removeprefix("--total-")]
    assert worked <= float(most) / each + 1.1


def test_a_daily_cap_ends_it_as_budget_and_no_further_run_starts(claude_bin, repo):
    client = Claude(repo)
    repo.write(".context/config.yaml", "daily: {tokens: 30000}")
    steps = [client.costing(client.write(name), 20_000, 100) for name in "abcd"]
    night(client, ["--cycles", "9"], steps)
    assert (run_of(repo)["ended"], len(run_of(repo)["cycles"])) == ("budget", 1)
    again = night(client, ["--cycles", "9", "--resume"], steps)
    assert (again.run.exit_code, again.responses) == (124, 0)


def test_a_client_that_is_silently_retrying_is_not_called_idle(claude_bin, repo):
    client, flags = Claude(repo), ["--cycles", "3", "--idle-minutes", "0.2"]
    outcome = client.run(
        [failure(client, "auth")] * 20, wrap=[CL, "run", *flags, "--"], timeout=200
    )
    assert (outcome.run.exit_code, run_of(repo)["ended"]) == (1, "auth")


def test_a_model_with_no_price_ends_the_run_unless_tokens_stand_in(claude_bin, repo):
    client, flags = Claude(repo), ["--cycles", "3", "--total-usd", "5"]
    args = ("--model", "home-made", *client.ALL_TOOLS)
    steps = [client.costing(client.write(name), 20_000, 100) for name in "abcd"]
    night(client, flags, steps, args=args)
    run = run_of(repo)
    assert (run["ended"], run["usd"]) == ("budget", None)
    assert column(run, "files") in ([[]], [["a"]])  # the transcript may be one response late
    assert "prices:" in run["detail"]
    (repo.root / "a").unlink(missing_ok=True)
    night(client, [*flags, "--unpriced-tokens", "50000"], steps, args=args)
    run = run_of(repo)
    assert run["ended"] == "budget" and "50,000 tokens" in run["detail"]
    assert column(run, "files") in ([["a", "b"]], [["a", "b", "c"]])


def test_a_client_that_may_not_run_commands_is_told_of_and_still_gets_done(claude_bin, repo):
    client = Claude(repo)
    steps = [client.write("ok"), client.shell("pytest"), save(client, "--summary ok --done"), "bye"]
    args = ("--permission-mode", "acceptEdits")
    outcome = night(client, ["--cycles", "2", "--validate", "ls ok"], steps, args=args)
    run = run_of(repo)
    assert (run["ended"], column(run, "refused_calls")) == ("done", [1])
    assert "`--allowedTools Bash`" in outcome.run.stderr
