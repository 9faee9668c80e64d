"""Each way in which a client can pass the hooks by without a word."""

import json
import shutil
import subprocess
import sys

import pytest

from context_lifecycle.hosts.installer import installer_for
from context_lifecycle.hosts.registry import client_hosts
from tests.project import ROOT


def handler(data, event="PreToolUse"):
    return data["hooks"][event][0]["hooks"][0]


def respell(data, old, new):
    for groups in data["hooks"].values():
        groups[0]["hooks"][0]["command"] = groups[0]["hooks"][0]["command"].replace(old, new)


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


FOR_BOTH = {
    "No hook is wired for Stop": lambda d: d["hooks"].pop("Stop"),
    "has a matcher": lambda d: d["hooks"]["PreToolUse"][0].update(matcher="Bash|Agent"),
    "is `async`": lambda d: handler(d).update({"async": True}),
    "not of type": lambda d: handler(d).update(type="http"),
    "PreToolUse hook needs a `timeout`": lambda d: handler(d).update(timeout=0.01),
    "SessionEnd hook needs a `timeout`": lambda d: handler(d, "SessionEnd").pop("timeout"),
    "was altered": lambda d: handler(d).update(command="echo hi; " + handler(d)["command"]),
    "which is gone": lambda d: respell(d, sys.executable, "/gone/python"),
    "has moved": lambda d: respell(d, "/repo", "/elsewhere"),
}
EDITS = [
    *((runtime, said, edit) for runtime in ("claude", "codex") for said, edit in FOR_BOTH.items()),
    ("claude", "onFailure", lambda d: handler(d).pop("onFailure")),
    ("claude", "`disableAllHooks`", lambda d: d.update(disableAllHooks=True)),
    ("claude", "allow must be a list", lambda d: d.update(permissions={"allow": "Bash"})),
    ("claude", "sets CL_SESSION_ID", lambda d: d.update(env={"CL_SESSION_ID": "x"})),
    ("claude", "like --bare", lambda d: d.update(env={"CLAUDE_CODE_SIMPLE": "1"})),
    ("codex", "unknown key `version`", lambda d: d.update(version=1)),
]


@pytest.mark.parametrize(("runtime", "said", "edit"), EDITS, ids=[f"{r}: {s}" for r, s, _ in EDITS])
def test_an_edit_to_the_hook_file(wired, runtime, said, edit):
    patient = wired(runtime)
    assert said not in patient.found()
    patient.edit(edit)
    assert said in patient.found()


@pytest.mark.parametrize(
    ("runtime", "name", "text", "said"),
    [
        ("claude", ".claude/settings.local.json", "{,}", "not valid JSON"),
        ("claude", ".claude/settings.local.json", "{}", "hooks are gone"),
        ("claude", ".claude/settings.json", '{"disableAllHooks": true}', "disableAllHooks"),
        ("claude", "~/.claude/settings.json", '{"disableAllHooks": true}', "disableAllHooks"),
        ("claude", "~/managed/managed-settings.json", '{"allowManagedHooksOnly": true}', "none of"),
        ("claude", "~/.zshrc", "alias claude='claude --safe-mode'", "with --safe-mode"),
        ("claude", "~/.bashrc", 'alias claude="claude --restricted"', "with --restricted"),
        ("codex", "~/.bashrc", "alias codex='codex --disable hooks'", "with --disable hooks"),
        ("codex", ".codex/config.toml", "[features]\r\nhooks = false", "hooks = false"),
        ("codex", "~/.codex/config.toml", "features.hooks = false", "hooks = false"),
        ("codex", "~/.codex/config.toml", "[features", "not valid TOML"),
        ("claude", ".context/config.yaml", "guard: {mode: observe}", "nothing is blocked"),
        ("claude", ".context/config.yaml", "guard: {mod: x}", "guard.mod"),
        ("claude", ".context/tmp", "a file", "cannot be written"),
        (
            "claude",
            ".context/config.yaml",
            "loop: {relaunch_command: claude -p --setting-sources user}",
            "with --setting-sources user",
        ),
    ],
)
def test_another_file(wired, repo, runtime, name, text, said):
    patient = wired(runtime)
    repo.write(name.replace("~", str(repo.home)), text)
    assert said in patient.found()


def test_what_is_harmless_is_no_fault(wired, repo):
    patient = wired("claude")
    repo.write(repo.home / ".claude/settings.json", '{"disableAllHooks": true}')
    repo.write(repo.home / ".bashrc", "alias claude='claude --setting-sources user,local'")
    patient.edit(lambda d: d.update(disableAllHooks=False, permissions={"allow": ["Bash"]}))
    patient.edit(lambda d: d["hooks"]["Stop"].insert(0, {"hooks": [{"command": "say done"}]}))
    assert patient.found() == ""


def test_a_client_that_is_running_here_without_hooks(wired, repo):
    patient, client = wired("claude"), script(repo.home / "claude", "echo; read line")
    with subprocess.Popen([client, "--bare"], stdin=-1, stdout=-1) as process:
        process.stdout.readline()
        assert f"Process {process.pid} starts claude with --bare" in patient.found()


def test_a_set_up_by_hand_needs_cl_on_path_and_a_launch_from_the_root(wired, repo, monkeypatch):
    patient = wired("claude")
    patient.file.unlink()
    shutil.copy(ROOT / "adapters/claude/.claude/settings.json", patient.file.parent)
    assert "not on PATH" in patient.found()
    assert "only when it starts in" in patient.found("warning")
    monkeypatch.chdir(repo.root / "src")
    assert "only when it starts in" in patient.found()


def test_a_worktree_without_a_codex_directory(wired, repo, monkeypatch):
    patient = wired("codex")
    repo.git("worktree", "add", "-q", "../tree")
    monkeypatch.chdir(repo.root.parent / "tree")
    assert "no .codex/ directory" in patient.found()


def test_hooks_that_codex_would_run_twice(wired, repo):
    patient = wired("codex")
    repo.write(repo.home / ".codex/hooks.json", patient.file.read_text())
    assert "more than once" in patient.found("warning")


@pytest.mark.parametrize(
    ("version", "status", "said"),
    [("2.1.200", "fault", "when its hook crashes"), ("3.0.0", "warning", "is tested with")],
)
def test_versions(wired, repo, version, status, said):
    client = script(repo.home / "claude", f"echo '{version} (Claude Code)'")
    assert said in wired("claude", client=client).found(status)


def test_the_tested_versions_are_the_ones_that_the_tests_install():
    assert all(
        f"@{host.tested_version}" in (ROOT / "tests/run").read_text() for host in client_hosts()
    )


@pytest.mark.parametrize(
    ("interpreter", "said"),
    [
        ("echo 'No module named x' >&2; exit 1", "exits with code 1: No module named x"),
        ("exit 2", "exits with code 2"),
        ("kill -9 $$", "exits with code"),
        ("exit 0", "let a call through"),
        ('echo Welcome; exec "$PYTHON" "$@"', "stray text"),
        ('"$PYTHON" "$@" | head -c 40', "stray text"),
        ('"$PYTHON" "$@" | sed \'s/^{/{"continue": false, /\'', "a client may ignore"),
    ],
)
def test_the_probe(wired, repo, monkeypatch, interpreter, said):
    patient, python = wired("codex", probe=True), script(repo.home / "python", interpreter)
    monkeypatch.setenv("PYTHON", sys.executable)
    patient.edit(lambda d: respell(d, sys.executable, str(python)))
    assert said in patient.found()


def test_a_program_that_a_cloned_repository_names_is_not_run(wired, repo):
    patient, mark = wired("claude", probe=True), repo.home / "ran"
    python = script(repo.root / "python", f"touch {mark}")
    patient.edit(lambda d: respell(d, sys.executable, str(python)))
    repo.git("add", "-f", str(patient.file))
    assert "its program was not run" in patient.found()
    assert not mark.exists()


@pytest.mark.client
def test_claude_itself_says_which_settings_it_discards(claude_bin, wired, repo):
    patient, mark = wired("claude", client=claude_bin), repo.home / "ran"
    own = [{"hooks": [{"type": "command", "command": f"touch {mark}"}]}]
    patient.edit(lambda d: d.update(apiKeyHelper=f"touch {mark}"))
    patient.edit(lambda d: d["hooks"].update(NoSuchEvent=own, Setup=own))
    assert patient.found() == ""
    assert not mark.exists()
    patient.edit(lambda d: d.update(permissions={"defaultMode": "always"}))
    assert "permissions.defaultMode" in patient.found()


@pytest.mark.client
@pytest.mark.parametrize("has_client", [True, False])
def test_codex_trust(codex_bin, wired, repo, has_client):
    patient = wired("codex", client=codex_bin if has_client else None)
    config = repo.home / ".codex/config.toml"
    assert "does not trust this project" in patient.found()
    repo.write(config, f'[projects.{json.dumps(str(repo.root))}]\ntrust_level = "trusted"\n')
    assert "skips 9 of the hooks as untrusted" in patient.found()
    installer_for("codex").grant_trust(codex_bin, str(repo.root))
    assert patient.found() == ""
    trusted = config.read_text()
    config.write_text(trusted.replace("enabled = true", "enabled = false", 1))
    assert "skips 1 of the hooks as disabled" in patient.found()
    config.write_text(trusted)
    patient.edit(lambda d: handler(d).update(timeout=90))
    assert ("as modified" in patient.found()) == has_client
    ahead = {"hooks": [{"type": "command", "command": "true"}]}
    patient.edit(lambda d: d["hooks"]["Stop"].insert(0, ahead))
    assert "untrusted" in patient.found()
