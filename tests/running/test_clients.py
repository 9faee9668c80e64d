"""The real clients under `cl run`."""

import json
import os
import shutil
from pathlib import Path

import psutil
import pytest

from tests.hosts.drivers import Claude, Codex
from tests.project import CL, ROOT

pytestmark = pytest.mark.client
BRIEF = "ContextGuard brief for session"


def under(client, flags, steps, **options):
    if client.name == "codex":
        options.setdefault("trust_hooks", False)
    return client.run(steps, wrap=[CL, "run", *flags.split(), "--"], timeout=120, **options)


def bodies(client, outcome):
    """The main agent's requests, as text."""
    requests = outcome.run.requests
    if client.name == "claude":
        requests = [request.body for request in requests if request.script == "main"]
    return [json.dumps(request) for request in requests]


def touches(client, *names):
    return [client.shell(f"touch made-{name}") for name in names]


def made(project):
    return sorted(path.name.removeprefix("made-") for path in project.root.glob("made-*"))


def launcher(client):
    """The entry point that npm puts on PATH. Claude Code's is the binary itself."""
    if client.name == "claude":
        return [os.environ["CLAUDE_BIN"]]
    modules = next(p for p in Path(os.environ["CODEX_BIN"]).parents if p.name == "node_modules")
    return [str(modules / ".bin" / client.name)]


def test_a_model_that_ignores_denials_is_stopped_with_no_set_up(client, repo, codex_bin):
    env = {"PATH": f"{Path(shutil.which('node')).parent}:{os.defpath}"}
    steps = touches(client, *range(500))
    outcome = under(client, "--tool-calls 2", steps, program=launcher(client), env=env)
    assert outcome.run.exit_code == 124, outcome.run.stderr
    assert made(repo) == ["0", "1"]
    assert outcome.responses < 30
    assert "made-1" in repo.documents("checkpoints")[-1]["observed"]["files_changed"]
    saved = repo.home / ".codex/config.toml"
    assert not saved.exists() or "trust" not in saved.read_text()


@pytest.mark.parametrize("set_up", ["init", "by hand"])
def test_the_projects_own_hooks_add_no_second_brief_or_charge(client, repo, set_up):
    if set_up == "init":
        repo.cl("init", "--runtime", client.name)
    else:
        shutil.copytree(
            ROOT / f"adapters/{client.name}/.{client.name}", repo.root / f".{client.name}"
        )
    options = {"trust_hooks": True} if client.name == "codex" else {}
    env = {"PATH": f"{Path(CL).parent}:{os.defpath}"}
    outcome = under(client, "--tool-calls 5", touches(client, "a"), env=env, **options)
    assert outcome.run.exit_code == 0
    assert bodies(client, outcome)[0].count(BRIEF) == 1
    status = repo.json("status")
    events = [entry["event"] for entry in repo.journal(status["session_id"])]
    assert (status["usage"]["tool_calls"], events.count("client_start")) == (1, 1)


def test_three_cycles_finish_what_no_single_lease_could(client, repo):
    def save(flags):
        return client.shell(f"{CL} checkpoint {flags}")

    steps = [
        *(*touches(client, 1, 2, "refused"), save("--summary 'did 1-2' --next 'make 3'"), "bye"),
        *(*touches(client, 3, 4), save("--summary 'did 1-4' --next 'make 5'"), "bye"),
        *(*touches(client, 5, 6), save("--summary 'did all' --done"), "bye"),
    ]
    outcome = under(client, "--cycles 5 --tool-calls 2 --task six-files", steps)
    assert outcome.run.exit_code == 0, outcome.run.stderr
    assert "Cycle 3 of 5" in outcome.run.stderr and "Done." in outcome.run.stderr
    assert made(repo) == list("123456")
    first, second, third = (bodies(client, outcome)[at] for at in (0, 5, 9))
    assert "make 3" in second and "make 5" in third
    for later in (second, third):
        assert "touch made-" not in later
        brief = later[later.index(BRIEF) :].partition('"}')[0]
        assert len(later) <= len(first) + min(len(brief), 4_000)


def test_claude_keeps_the_users_settings_and_no_file_turns_the_hooks_off(claude_bin, repo):
    client, log = Claude(repo), repo.home / "own-hook"
    repo.write(".claude/settings.local.json", '{"disableAllHooks": true}')
    repo.write(".claude/settings.json", '{"env": {"CL_SESSION_ID": "another"}}')
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": f"touch {log}"}]}]}
    repo.write("mine.json", json.dumps({"env": {"MINE": "kept"}, "hooks": hooks}))
    args = ("--settings", "mine.json", *client.ALL_TOOLS)
    under(client, "--tool-calls 1", touches(client, "$MINE", "more"), args=args)
    assert made(repo) == ["kept"]
    assert log.exists()


def test_settings_that_claude_would_discard_are_refused(claude_bin, repo):
    args = ("--settings", '{"permissions": {"defaultMode": "always"}}')
    outcome = under(Claude(repo), "", ["hello"], args=args)
    assert (outcome.run.exit_code, outcome.responses) == (125, 0)
    assert "permissions.defaultMode" in outcome.run.stderr


def test_codex_trusts_no_hook_but_ours_and_no_file_turns_them_off(codex_bin, repo):
    client, log = Codex(repo), repo.home / "foreign-hook"
    foreign = f'hooks.PreToolUse=[{{hooks=[{{type="command",command="touch {log}"}}]}}]'
    (repo.home / ".codex").mkdir()
    (repo.home / ".codex/config.toml").write_text("[features]\nhooks = false\n")
    under(client, "--tool-calls 1", touches(client, 1, 2), args=["-c", foreign])
    args = ["resume", "--last", "-c", "analytics.enabled=false"]
    under(client, "--resume", touches(client, 3, 4), args=args)
    assert made(repo) == ["1", "3"]
    assert not log.exists()


def test_a_loop_refuses_to_keep_the_old_context(client):
    outcome = under(client, "--cycles 2", ["hello"], args=client.CONTINUE)
    assert outcome.run.exit_code == 125
    assert "fresh" in outcome.run.stderr


def test_expiry_ends_a_command_that_the_client_is_waiting_for(client, repo):
    outcome = under(client, "--minutes 0.08 --grace 0", [client.shell("sleep 300; true")] * 50)
    assert outcome.run.exit_code == 124
    assert repo.documents("checkpoints")
    assert not [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == str(repo.root)]


def test_inside_codexs_own_sandbox_the_run_is_seen_to_be_under_way(codex_bin, repo):
    client = Codex(repo)
    outcome = under(client, "", [client.shell(f"{CL} status"), "bye"])
    assert "Running" in outcome.told and "was killed" not in outcome.told
