"""Who pays for a client, how much of a subscription is used, and which errors no wait cures."""

import base64
import itertools
import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from context_lifecycle.errors import Refused
from context_lifecycle.hosts.claude.client import StreamMonitor
from context_lifecycle.hosts.launching import launcher_for, night_command
from context_lifecycle.hosts.registry import launcher_class
from tests.hosts.drivers import client_program, stand_in
from tests.rig import claude, codex
from tests.rig.windows import windows

KEY = "sk-made-up-0123456789"
CLAUDE_LOGIN = {
    ".claude/.credentials.json": {
        "claudeAiOauth": {"accessToken": KEY, "expiresAt": 4e12, "scopes": ["user:inference"]}
    }
}
_CLAIMS = {"https://api.openai.com/auth": {"chatgpt_plan_type": "plus", "chatgpt_account_id": "a"}}
_TOKEN = f"e30.{base64.urlsafe_b64encode(json.dumps(_CLAIMS).encode()).decode().rstrip('=')}.e30"
CODEX_LOGIN = {
    ".codex/auth.json": {
        "tokens": dict.fromkeys(("id_token", "access_token", "refresh_token"), _TOKEN)
        | {"account_id": "a"},
        "last_refresh": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
    }
}
USAGE = {
    "plan_type": "plus",
    "rate_limit": {
        "allowed": True,
        "limit_reached": False,
        "primary_window": {
            "used_percent": 42,
            "limit_window_seconds": 18_000,
            "reset_after_seconds": 60,
            "reset_at": 2_000_000_000,
        },
    },
}


@pytest.fixture
def chatgpt():
    """The settings that point a logged-in Codex at an account's server on loopback."""

    class Account(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(USAGE).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Account) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        yield (
            f'chatgpt_base_url="{url}"\nopenai_base_url="{url}"\n'
            "analytics.enabled=false\nfeatures.plugins=false\n"
        )
        server.shutdown()


def launcher(project, name, env=(), files=(), args=()):
    for path, content in dict(files).items():
        file = project.home / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content))
    program = client_program(name) if name in ("claude", "codex") else stand_in(project, name)
    variables = {"HOME": str(project.home), "PATH": os.defpath, f"{name.upper()}_BIN": program}
    variables |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", **dict(env)}
    command = night_command(name, "Work.", args, variables, sandboxed=False)
    return launcher_for(command, str(project.root), str(project.root), loops=True)


def gemini_login(kind):
    return {".gemini/settings.json": {"security": {"auth": {"selectedType": kind}}}}


OPENCODE_MODEL = {".config/opencode/opencode.json": {"model": "acme/big"}}
OPENCODE_LOGIN = {".local/share/opencode/auth.json": {"acme": {"type": "oauth", "access": KEY}}}


@pytest.mark.client
@pytest.mark.parametrize(
    ("name", "env", "files", "said"),
    [
        ("claude", {}, {}, "no login"),
        ("claude", {}, CLAUDE_LOGIN, "subscription"),
        ("claude", {"CLAUDE_CODE_OAUTH_TOKEN": KEY}, {}, "subscription"),
        ("claude", {"ANTHROPIC_API_KEY": KEY}, CLAUDE_LOGIN, "API key (ANTHROPIC_API_KEY)"),
        ("claude", {"ANTHROPIC_AUTH_TOKEN": KEY}, CLAUDE_LOGIN, "API key (ANTHROPIC_AUTH_TOKEN)"),
        ("claude", {"CLAUDE_CODE_USE_BEDROCK": "1", "ANTHROPIC_API_KEY": KEY}, {}, "Bedrock"),
        ("codex", {}, {}, "no login"),
        ("codex", {"OPENAI_API_KEY": KEY}, CODEX_LOGIN, "subscription"),
        ("codex", {"CODEX_API_KEY": KEY}, CODEX_LOGIN, "API key (CODEX_API_KEY)"),
        ("codex", {}, {".codex/auth.json": {"OPENAI_API_KEY": KEY}}, "API key"),
        ("gemini", {"GEMINI_API_KEY": KEY}, {}, "API key (GEMINI_API_KEY)"),
        ("gemini", {"GEMINI_API_KEY": KEY}, gemini_login("oauth-personal"), "subscription"),
        ("copilot", {"GH_TOKEN": KEY}, {}, "subscription (GH_TOKEN)"),
        ("opencode", {}, OPENCODE_MODEL, "API key (for acme)"),
        ("opencode", {}, OPENCODE_MODEL | OPENCODE_LOGIN, "subscription"),
    ],
)
def test_who_pays(repo, chatgpt, name, env, files, said):
    payer = launcher(repo, name, env, files | {".codex/config.toml": chatgpt}).who_pays()
    assert said in payer.sentence and KEY[-6:] not in payer.sentence
    assert payer.is_logged_in == (said != "no login")
    assert payer.is_subscription == ("subscription" in said)


@pytest.mark.client
def test_a_key_in_the_projects_settings_beats_claude_codes_login(repo):
    repo.write(".claude/settings.json", json.dumps({"env": {"ANTHROPIC_API_KEY": KEY}}))
    assert "API key" in launcher(repo, "claude", files=CLAUDE_LOGIN).who_pays().sentence


@pytest.mark.client
def test_codex_tells_its_windows_before_a_launch(repo, chatgpt):
    asked = launcher(repo, "codex", files=CODEX_LOGIN | {".codex/config.toml": chatgpt})
    [window] = asked.ask_windows()
    assert (str(window), window.resets_at) == ("5-hour 42%", 2_000_000_000)


@pytest.mark.client
@pytest.mark.parametrize("name", ["claude", "codex"])
@pytest.mark.parametrize("used", [85, 100])
def test_the_last_reading_of_each_window_is_kept(repo, name, used):
    monitor, transcript = launcher(repo, name).monitor(), ""
    with windows((42, 17), (used, 18)):
        if name == "claude":
            steps, args = [claude.Call("Read", {"file_path": "x"}), "Done."], ["--verbose"]
            args += ["--output-format", "stream-json"]
            run = claude.run_claude(repo.root, steps, args=args, env=claude.SUBSCRIBER)
            assert monitor.show(run.stdout.encode()) + monitor.show(b"") == b"Done.\n"
        else:
            codex.run_codex(repo.root, [codex.shell("ls", login=False), "Done."], home=repo.home)
            [transcript] = repo.home.glob(".codex/sessions/**/*.jsonl")
    read = monitor.windows(str(transcript))
    assert [(str(window), window.is_overage) for window in read] == [
        (f"5-hour {used}%", used == 100),
        ("weekly 18%", False),
    ]
    assert read[0].resets_at == pytest.approx(time.time() + 3600, abs=120)


STREAM = (
    b'A warning\n{"type":"system"}\n{"of":"another program"}\n'
    b'{"result":"Caf\xc3\xa9","type":"result"}\n{"type":"result","errors":["Too long"]}'
)


@settings(derandomize=True)
@given(st.sets(st.integers(1, len(STREAM) - 1)))
def test_the_stream_shows_the_same_however_it_is_cut(cuts):
    monitor, edges = StreamMonitor(), [0, *sorted(cuts), len(STREAM)]
    pieces = [STREAM[start:end] for start, end in itertools.pairwise(edges)]
    shown = b"".join(map(monitor.show, [*pieces, b""])).decode()
    assert shown == 'A warning\n{"of":"another program"}\nCafé\nToo long\n'


def claudes_error(name):
    message = {"content": [{"type": "text", "text": "API Error"}]}
    return {"type": "assistant", "isApiErrorMessage": True, "error": name, "message": message}


def codexs_error(name):
    error = {"message": "Refused.", "codex_error_info": name}
    return {"payload": {"type": "task_complete", "error": error}}


@pytest.mark.parametrize(
    ("name", "error", "kind", "may_pass"),
    [
        ("claude", "cloud_credential_error", "auth", False),
        ("claude", "oauth_org_not_allowed", "auth", False),
        ("claude", "verification_required", "auth", False),
        ("claude", "account_on_hold", "billing", False),
        ("claude", "overloaded", "api-error", True),
        ("claude", "rate_limit", "api-error", True),
        ("codex", "model_not_found", "api-error", False),
        ("codex", "session_budget_exceeded", "api-error", False),
        ("codex", "bio_policy", "api-error", False),
        ("codex", "inference_hook_denied", "api-error", False),
        ("codex", "rate_limit_exceeded", "api-error", True),
        ("codex", "policy_capacity_unavailable", "api-error", True),
    ],
)
def test_which_errors_a_wait_can_cure(tmp_path, name, error, kind, may_pass):
    transcript = tmp_path / "transcript.jsonl"
    transcript.write_text(json.dumps({"claude": claudes_error, "codex": codexs_error}[name](error)))
    failure = launcher_class(name).read_failure(str(transcript), "")
    assert (failure.kind, failure.may_pass) == (kind, may_pass)


@pytest.mark.client
@pytest.mark.parametrize("whose", ["project", "organization", "api_key"])
def test_a_spend_limit_in_the_real_codex_is_billing(repo, whose):
    codex.run_codex(
        repo.root, [codex.Failure(429, f"{whose}_spend_limit_exceeded")], home=repo.home
    )
    [rollout] = repo.home.glob(".codex/sessions/**/*.jsonl")
    assert launcher_class("codex").read_failure(str(rollout), "").kind == "billing"


@pytest.mark.client
def test_a_providers_missing_key_in_the_real_codex_is_auth(repo):
    codex.run_codex(repo.root, [], home=repo.home, env={"RIG_API_KEY": ""})
    [rollout] = repo.home.glob(".codex/sessions/**/*.jsonl")
    assert launcher_class("codex").read_failure(str(rollout), "").kind == "auth"


def test_a_variable_names_the_client_whatever_its_file_is_called(repo):
    env = {"PATH": "", "OPENCODE_BIN": stand_in(repo, "nightly")}
    command = night_command("opencode", "Work.", ["-m", "a/b"], env, sandboxed=True)
    assert (command.runtime, command.head) == ("opencode", [env["OPENCODE_BIN"]])
    assert command.args[-4:] == ["-m", "a/b", "--", "Work."]
    with pytest.raises(Refused, match="OPENCODE_BIN names /gone"):
        night_command("opencode", "Work.", [], {"OPENCODE_BIN": "/gone"}, sandboxed=True)
