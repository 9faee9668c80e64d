"""`cl doctor` and `cl init --trust` as a user runs them."""

import json
import sys
from pathlib import Path

import pytest

from tests.host import Host
from tests.hosts.drivers import Codex


def files_in(*folders):
    return {p: p.read_bytes() for folder in folders for p in folder.rglob("*") if p.is_file()}


def test_it_proves_a_denial_and_leaves_the_real_session_alone(repo):
    repo.cl("init")
    repo.start("--tool-calls", "1")
    Host(repo).bash("ls")
    before = files_in(repo.root, repo.home)
    found = repo.json("doctor")
    assert files_in(repo.root, repo.home) == before
    statuses = {check["check"]: check["status"] for check in found["checks"]}
    assert (found["ok"], statuses["probe"]) == (True, "ok")
    assert "latency" in statuses
    assert list(found["last_fired"]["claude"]) == ["PreToolUse"]


def test_fix_repairs_a_move_and_a_lost_interpreter_keeping_a_backup(repo):
    repo.write(".claude/settings.local.json", '{"model": "opus"}')
    repo.cl("init")
    repo.root = repo.root.rename(repo.root.with_name("moved"))
    file = repo.root / ".claude/settings.local.json"
    file.write_text(broken := file.read_text().replace(sys.executable, "/gone/python"))
    assert "Fix: run `cl doctor --fix`" in repo.cl("doctor", code=1).stdout
    assert file.read_text() == broken
    [repair] = repo.json("doctor", "--fix")["repairs"]
    assert Path(repair["backup"]).read_text() == broken
    assert '-            "command": "/gone/python' in repair["diff"]
    assert json.loads(file.read_text())["model"] == "opus"


def test_a_repository_that_is_not_set_up_fails(repo):
    assert "cl init" in repo.json("doctor", code=1)["checks"][0]["fix"]
    repo.write(".context/config.yaml", "")
    assert "No hooks are wired" in repo.cl("doctor", code=1).stdout


def test_trust_needs_codex_and_changes_nothing_without_it(repo):
    assert "--runtime codex" in repo.cl("init", "--trust", code=2).stderr
    env = {"CODEX_BIN": "absent"}
    assert "not on PATH" in repo.cl("init", "--runtime", "codex", "--trust", env=env, code=1).stderr
    assert not (repo.root / ".context").exists()


@pytest.mark.client
def test_trust_is_granted_on_request_to_our_hooks_alone(codex_bin, repo):
    mark, client = repo.home / "foreign-hook", Codex(repo)
    foreign = [{"hooks": [{"type": "command", "command": f"touch {mark}"}]}]
    repo.write(".codex/hooks.json", json.dumps({"hooks": {"PreToolUse": foreign}}))
    repo.env["CODEX_BIN"] = codex_bin
    repo.cl("init", "--runtime", "codex")
    repo.cl("init", "--trust", "--dry-run")
    assert not (repo.home / ".codex").exists()
    config = repo.write(repo.home / ".codex/config.toml", "# mine\n[projects.'/other']\n")
    repo.cl("init", "--trust")
    assert "# mine" in config.read_text() and "/other" in config.read_text()
    repo.start("--tool-calls", "1")
    client.run([client.shell("touch one"), client.shell("touch two")], trust_hooks=False)
    assert [(repo.root / name).exists() for name in ("one", "two")] == [True, False]
    assert not mark.exists()
