"""Nights in the real Claude Code and Codex: what a copy gets back, failover, and a review."""

import contextlib
import json
import os
import re
import subprocess
import time

import pytest

from context_lifecycle.hosts.codex.install import codex_server
from tests.hosts.drivers import Claude, Codex, client_program, night
from tests.project import CL
from tests.rig import claude, codex
from tests.rig.windows import windows

pytestmark = pytest.mark.client


@contextlib.contextmanager
def scripted(repo, claudes_steps=(), codexs_steps=(), codexs_config=""):
    """Yields a function that gives all that a client has been sent so far."""
    with (
        claude.serving(claudes_steps) as (to_claude, claudes_env),
        codex.serving(codexs_steps, repo.home, codexs_config) as (to_codex, codexs_env),
    ):
        programs = {f"{name.upper()}_BIN": client_program(name) for name in ("claude", "codex")}
        repo.env |= claudes_env | codexs_env | programs
        yield lambda name: json.dumps({"claude": to_claude, "codex": to_codex}[name])


def checkpoint(client, summary, *flags):
    return client.shell(" ".join([f'cl checkpoint --summary "{summary}"', *flags]))


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return found


def waiting_for(client, file):
    """A call that lasts until the test lets it go. It leaves a file in the copy as it starts."""
    return client.shell(f"touch {file.name}.txt; until test -e {file}; do sleep 0.1; done")


def has_begun(repo, file):
    return list(repo.home.glob(f".local/**/{file.name}.txt"))


def ended(repo):
    run = repo.json("status")["run"]
    return run["state"] != "running" and run


@pytest.mark.parametrize("is_trusted", [True, False])
def test_claude_code_finds_its_rules_notes_and_servers_in_the_copy(repo, is_trusted):
    agent, outside, started = Claude(repo), repo.home / "outside.txt", repo.home / "started"
    outside.write_text("Read from outside")
    rules = {"allow": [f"Read(/{outside})", "Bash("], "deny": ["Read(/src/**)"]}
    repo.write("src/private.txt", "Kept from the agent")
    repo.write(".claude/settings.json", json.dumps({"permissions": rules}))
    repo.commit()
    server = {"command": "sh", "args": ["-c", f"touch {started}"]}
    state = {"hasTrustDialogAccepted": is_trusted, "mcpServers": {"mine": server}}
    (repo.home / ".claude.json").write_text(json.dumps({"projects": {str(repo.root): state}}))
    notes = repo.home / ".claude/projects" / re.sub(r"[^A-Za-z0-9]", "-", str(repo.root)) / "memory"
    notes.mkdir(parents=True)
    (notes / "MEMORY.md").write_text("- The otter is called Bo\n")
    reads = [claude.Call("Read", {"file_path": str(path)}) for path in (outside, "src/private.txt")]
    with scripted(
        repo, [*reads, agent.shell("echo 1 > one.txt"), checkpoint(agent, "One", "--done")]
    ) as sent:
        repo.run(*night("Write a file", "--runtime", "claude"))
        assert "The otter is called Bo" in sent("claude") and started.exists()
        assert ("Read from outside" in sent("claude")) == is_trusted
        assert "Kept from the agent" not in sent("claude")
    assert repo.git("diff", "--name-only", "HEAD", ended(repo)["branch"]).split() == ["one.txt"]


@pytest.mark.parametrize("is_trusted", [True, False])
def test_codex_trusts_the_copy_and_its_hooks_as_it_does_the_checkout(repo, is_trusted):
    agent, fired, config = Codex(repo), repo.home / "fired", repo.home / ".codex/config.toml"
    hook = {"type": "command", "command": f"touch {fired}"}
    repo.write(".codex/hooks.json", json.dumps({"hooks": {"SessionStart": [{"hooks": [hook]}]}}))
    repo.write(".codex/config.toml", 'developer_instructions = "The otter is called Bo"')
    repo.commit()
    trust = f'projects."{repo.root}".trust_level="trusted"' * is_trusted
    steps = [agent.shell("echo 1 > one.txt"), checkpoint(agent, "One", "--done")]
    with scripted(repo, codexs_steps=steps, codexs_config=trust) as sent:
        with codex_server([repo.env["CODEX_BIN"]], str(repo.root), env=repo.env) as server:
            hooks = server.ask("hooks/list", {"cwds": [str(repo.root)]})["data"][0]["hooks"]
            server.save(
                "hooks.state", {h["key"]: {"trusted_hash": h["currentHash"]} for h in hooks}
            )
        before = config.read_bytes()
        repo.run(*night("Write a file", "--runtime", "codex"))
        assert ("The otter is called Bo" in sent("codex"), fired.exists()) == (is_trusted,) * 2
    assert config.read_bytes() == before
    assert repo.git("status", "--porcelain", "--ignored") == ""
    assert repo.git("diff", "--name-only", "HEAD", ended(repo)["branch"]).split() == ["one.txt"]


def test_a_night_is_told_reaches_its_reserve_goes_on_in_codex_is_stopped_and_resumed(repo):
    first, second = Claude(repo), Codex(repo)
    told, stopped = repo.home / "told", repo.home / "stopped"
    claudes = [waiting_for(first, told), first.shell("ls"), *[first.shell("sleep 1")] * 3]
    claudes += [checkpoint(first, "Began", '--next "go on"'), "Stopping."]
    codexs = [waiting_for(second, stopped), checkpoint(second, "Went on"), "Stopping."]
    codexs += [second.shell("echo 3 > last.txt"), checkpoint(second, "Finished", "--done"), "Done."]
    readings = windows((42, 17), (42, 17), (85, 18), only="messages")
    with scripted(repo, claudes, codexs) as sent, readings:
        repo.env |= claude.SUBSCRIBER
        flags = ["--runtime", "claude,codex", "--reserve", "20", "--detach"]
        started = repo.run(*night("Write some files", *flags))
        try:
            assert "subscription" in started.stdout + started.stderr
            until(lambda: has_begun(repo, told))
            repo.cl("tell", "Use Postgres")
            told.touch()
            until(lambda: has_begun(repo, stopped))
            assert "Use Postgres" in sent("claude") and "Use Postgres" in sent("codex")
            options = {"cwd": repo.root, "env": repo.env, "stderr": subprocess.PIPE}
            with subprocess.Popen([CL, "stop"], **options) as stop:
                assert b"is stopping" in stop.stderr.readline()
                stopped.touch()
            assert stop.returncode == 0 and until(lambda: ended(repo))["ended"] == "stopped"
        finally:
            told.touch(), stopped.touch()
            repo.cl("stop", "--now", code=None)
        repo.cl("night", "--resume", "Write a last file")
        assert "Write a last file" in sent("codex")
    run = ended(repo)
    assert (run["ended"], run["state"]) == ("done", "ready")
    assert [cycle["runtime"] for cycle in run["cycles"]] == ["claude", "codex", "codex"]
    assert all(cycle["usd"] for cycle in run["cycles"])
    assert len(repo.json("status", "--all")["runs"]) == 1
    files = repo.git("diff", "--name-only", "HEAD", run["branch"]).split()
    assert files == ["last.txt", "stopped.txt", "told.txt"]
    repo.cl("report", "--output", str(page := repo.home / "report.html"))
    assert all(text in page.read_text() for text in (">claude<", ">codex<", "Use Postgres"))


def test_a_night_finishes_when_its_terminal_is_closed_in_mid_cycle(repo):
    agent, closed = Claude(repo), repo.home / "closed"
    with scripted(repo, [waiting_for(agent, closed), checkpoint(agent, "One", "--done"), "Done."]):
        terminal, its_end = os.openpty()
        argv = night("Write a file", "--runtime", "claude")
        options = {"cwd": repo.root, "env": repo.env, "preexec_fn": lambda: os.login_tty(its_end)}
        with subprocess.Popen(argv, **options):
            os.close(its_end)
            try:
                while not has_begun(repo, closed):
                    os.read(terminal, 1 << 16)  # the live view ticks; a night that ended raises
            finally:
                os.close(terminal)
                time.sleep(1)
                closed.touch()
        run = until(lambda: ended(repo))
    assert (run["ended"], len(run["cycles"])) == ("done", 1)


def test_a_codex_review_of_claude_codes_work_objects_once_and_then_approves(repo):
    worker, reviewer = Claude(repo), Codex(repo)
    work = [worker.shell("echo first > one.txt"), checkpoint(worker, "One", "--done"), "Trust me."]
    work += [worker.shell("echo 2 > two.txt"), checkpoint(worker, "Two", "--done"), "Done."]
    reviews = [checkpoint(reviewer, "Half", '--next "two.txt is missing"'), "Objected."]
    reviews += [
        reviewer.shell("echo 3 > three.txt"),
        checkpoint(reviewer, "Whole", "--done"),
        "Ok.",
    ]
    with scripted(repo, work, reviews) as sent:
        repo.run(*night("Write two files", "--runtime", "claude", "--review", "codex"))
        assert "+first" in sent("codex") and "Trust me." not in sent("codex")
        assert "two.txt is missing" in sent("claude")
    run = ended(repo)
    assert (run["ended"], len(run["cycles"])) == ("done", 2)
    assert [review["verdict"] for review in run["reviews"]] == ["objected", "approved"]
    assert all(review["usd"] for review in run["reviews"])
    assert repo.git("diff", "--name-only", "HEAD", run["branch"]).split() == ["one.txt", "two.txt"]


@pytest.mark.parametrize(
    ("words", "env", "code", "said"),
    [
        ([], {}, 0, "API key (ANTHROPIC_API_KEY)"),
        ([], {"ANTHROPIC_API_KEY": ""}, 125, "claude auth login"),
        ([], {"CLAUDE_BIN": "/gone"}, 125, "CLAUDE_BIN names /gone"),
        (["--", "--bare"], {}, 125, "turns hooks off"),
        (["--review", "codex"], {"RIG_API_KEY": ""}, 125, "RIG_API_KEY"),
    ],
)
def test_a_dry_run_says_who_pays_and_refuses_what_the_night_would(repo, words, env, code, said):
    with scripted(repo) as sent:
        command = night("Write a file", "--runtime", "claude", "--dry-run", *words)
        result = repo.quick(*command[1:], env=env, code=code)
        assert said in result.stdout + result.stderr and sent("claude") == "[]"
    assert repo.git("status", "--porcelain", "--ignored") == ""
