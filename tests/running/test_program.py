"""Recognising the clients, and refusing command lines that would shed their hooks."""

import os
import shlex

import pytest

from context_lifecycle.errors import Refused
from context_lifecycle.hosts.claude import install
from context_lifecycle.hosts.claude.client import ClaudeLauncher
from context_lifecycle.hosts.codex.client import CodexLauncher
from context_lifecycle.hosts.command_line import recognise, take_option

LAUNCHES = {"claude": ClaudeLauncher, "codex": CodexLauncher}


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    names = ("claude", "codex", "npx", "npm", "node", "claude-helper", "share/claude/versions/2.1")
    for path in (tmp_path / name for name in names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("#!/bin/sh\n")
        path.chmod(0o755)
    (tmp_path / "cc").symlink_to(tmp_path / names[-1])
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.defpath}")
    monkeypatch.setattr(install, "MANAGED_DIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("line", "runtime", "args"),
    [
        ("claude -p go", "claude", "-p go"),
        ("./codex exec go", "codex", "exec go"),
        ("cc -p", "claude", "-p"),
        ("npx -y @anthropic-ai/claude-code@latest -p", "claude", "-p"),
        ("npm exec @openai/codex -- exec", "codex", "exec"),
        ("node lib/@openai/codex/bin/codex.js exec", "codex", "exec"),
        ("env A=b timeout 5m claude -p", "claude", "-p"),
        ("claude-helper go", "", "go"),
        ("timeout 5 grep claude", "", "5 grep claude"),
        ("sh -c claude", "", "-c claude"),
    ],
)
def test_recognition(line, runtime, args):
    program = recognise(line.split(), {})
    assert (program.runtime, program.args) == (runtime, args.split())


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("claude -p --bare", "turns hooks off"),
        ("claude --safe-mode", "turns hooks off"),
        ("claude --bg", "cannot reach"),
        ("env CLAUDE_CODE_SIMPLE=1 claude", "turns hooks off"),
        ("""claude --settings='{"disableAllHooks": true}'""", "disableAllHooks"),
        ("""claude --settings '{"env": {"CLAUDE_CODE_SAFE_MODE": "1"}}'""", "turns hooks off"),
        ("""claude --settings '{"permissions": {"allow": "Bash"}}'""", "must be a list"),
        ("claude --settings '{oops'", "not valid JSON"),
        ("claude --settings gone.json", "not a file"),
        ("codex exec --disable hooks", "turns hooks off"),
        ("codex --disable=hooks exec", "turns hooks off"),
        ("codex exec -cfeatures.hooks=false", "turns hooks off"),
        ("codex --config 'features = {hooks = false}'", "turns hooks off"),
        ("codex --remote=somewhere", "cannot reach"),
    ],
)
def test_refusals(tmp_path, line, said):
    program = recognise(shlex.split(line), {})
    with pytest.raises(Refused, match=said):
        LAUNCHES[program.runtime](program, str(tmp_path))


def test_managed_settings_that_exclude_hooks_are_refused(tmp_path):
    (tmp_path / "managed-settings.json").write_text('{"allowManagedHooksOnly": true}')
    with pytest.raises(Refused, match="administrator"):
        ClaudeLauncher(recognise(["claude"], {}), str(tmp_path))


def test_what_follows_two_dashes_is_the_prompt():
    assert take_option(["-c", "a", "--", "-c", "b"], "-c") == (["a"], ["--", "-c", "b"])
    assert recognise(["claude", "-p", "--", "--bare"], {}).options == ["-p"]
