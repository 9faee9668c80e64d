"""`cl init`, `cl uninstall` and the presets."""

import json
import sys

import pytest

from context_lifecycle.config import trust
from context_lifecycle.memory.distill import timer
from tests.host import SETTINGS, Host

LOCAL = ".claude/settings.local.json"
OTHERS = {
    "model": "mine",
    "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "x"}]}]},
}


def snapshot(repo):
    files = (path for path in repo.root.rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def test_it_merges_repeats_and_leaves_as_it_came(repo):
    settings = repo.write(LOCAL, "\ufeff" + json.dumps(OTHERS))
    repo.quick("init")
    merged = json.loads(settings.read_text())
    assert merged["model"] == "mine"
    assert merged["hooks"]["PreToolUse"][0] == OTHERS["hooks"]["PreToolUse"][0]
    assert merged["hooks"]["PreToolUse"][1]["hooks"][0]["onFailure"] == "block"
    before = snapshot(repo)
    assert repo.json("init")["changes"] == []
    assert snapshot(repo) == before
    repo.quick("uninstall")
    assert settings.read_text() == "\ufeff" + json.dumps(OTHERS)


def test_the_hook_files_stay_out_of_git_and_go_with_uninstall(repo):
    exclude = (repo.root / ".git/info/exclude").read_text()
    assert "--trust" in repo.quick("init", "--runtime", "claude", "--runtime", "codex").stdout
    assert repo.git("status", "--porcelain", "-uall") == "?? .context/config.yaml\n"
    repo.quick("uninstall")
    assert not list(repo.root.glob(".c[lo]*/*.json"))
    assert (repo.root / ".git/info/exclude").read_text() == exclude


def test_a_dry_run_shows_the_diff_and_writes_nothing(repo):
    before = snapshot(repo)
    assert '+    "PreToolUse": [' in repo.quick("init", "--dry-run").stdout
    assert snapshot(repo) == before


@pytest.mark.parametrize("text", ['{"a": 1,}', "[]", '{"hooks": []}'])
def test_settings_that_cannot_be_read_are_refused_before_any_write(repo, text):
    repo.write(LOCAL, text)
    before = snapshot(repo)
    assert LOCAL in repo.quick("init", code=1).stderr
    assert snapshot(repo) == before


def test_an_existing_config_is_replaced_only_by_force_and_kept(repo):
    config = repo.write(".context/config.yaml", "repo: mine\n")
    assert "NOT applied" in repo.quick("init", "--preset", "audit-sitter").stdout
    assert config.read_text() == "repo: mine\n"
    repo.quick("init", "--preset", "audit-sitter", "--force")
    assert config.read_text() == repo.quick("preset", "show", "audit-sitter").stdout
    assert config.with_suffix(".yaml.bak").read_text() == "repo: mine\n"


def test_unknown_names_get_the_nearest_one(repo):
    assert "use audit-sitter" in repo.quick("init", "--preset", "audit", code=2).stderr
    assert "cl run" in repo.quick("init", "--runtime", "aider", code=2).stderr


@pytest.mark.parametrize(
    ("preset", "limits", "writable"),
    [
        ("default", [None, 2000, 50], ["src/a", "docs/a", ".console/tmp/a"]),
        ("audit-sitter", [30, 75, 1], ["src/a"]),
        ("watchdog-loop", [30, 75, 1], ["src/a"]),
        ("ci-investigator", [20, 50, 0], []),
    ],
)
def test_each_preset_binds_as_shipped(repo, preset, limits, writable):
    repo.quick("init", "--preset", preset)
    host = Host(repo)
    assert [n for n in ("src/a", "docs/a", ".console/tmp/a") if host.write(n).allowed] == writable
    assert list(repo.json("status")["limits"].values())[:3] == limits


@pytest.mark.parametrize(
    "text",
    [
        "",
        "{}",
        '{\r\n\t"a": [1,\r\n\t\t2.50, "\\u00e9"]\r\n}',
        '{"hooks": {}}\n',
        '{\n    "hooks": {"Stop": [], "PreToolUse": [{"hooks": []}]}\n}\n\n',
    ],
)
def test_uninstall_gives_the_bytes_back(repo, text):
    settings = repo.write(LOCAL, text)
    repo.quick("init")
    repo.quick("init", "--statusline")
    repo.quick("uninstall")
    assert settings.read_bytes() == text.encode()


def test_what_the_user_changed_since_keeps_its_layout(repo):
    settings = repo.write(LOCAL, '{\n\t"allow": ["a",   "b"]\n}\n')
    repo.quick("init")
    settings.write_text(settings.read_text().replace('"a"', '"c"'))
    repo.quick("uninstall")
    assert settings.read_text() == '{\n\t"allow": ["c",   "b"]\n}\n'


def test_settings_that_are_a_link_stay_one_and_their_target_is_protected(repo):
    target = repo.write("dotfiles/claude.json", "{}\n")
    (link := repo.root / LOCAL).parent.mkdir()
    link.symlink_to(target)
    repo.quick("init")
    assert "[protected-file]" in Host(repo).write("dotfiles/claude.json").reason
    repo.quick("uninstall")
    assert link.is_symlink()
    assert target.read_text() == "{}\n"


def test_a_cl_that_runs_from_a_cache_refuses_to_pin_it(repo, monkeypatch):
    monkeypatch.setattr("sys.executable", f"{repo.home}/.cache/uv/archive-v0/x1/bin/python")
    assert "uv tool install" in repo.quick("init", code=1).stderr
    assert not (repo.root / ".context").exists()


def test_what_a_killed_init_left_is_swept_up(repo):
    parts = [repo.write(f"{folder}/.0123456789ab.part") for folder in (".claude", ".context")]
    repo.quick("init")
    assert not any(part.exists() for part in parts)


def test_uninstall_takes_the_timer_away(project):
    with project.inside():
        job = timer.timer_for(str(project.root), [], project.env)
        for change in job.changes(True):
            change.apply()
    without_a_scheduler = {"PATH": str(project.home)}
    project.quick("uninstall", "--runtime", "codex", env=without_a_scheduler)
    assert job.is_written
    assert "Removed the timer" in project.quick("uninstall", env=without_a_scheduler).stdout
    assert not job.is_written


def test_hooks_in_the_released_spelling_work_and_keep_codexs_trust(project):
    for name in SETTINGS.values():
        text = (project.root / name).read_text()
        old = text.replace("-c 'import ", "-m ").replace(".__main__'", "")
        assert old != text
        project.write(name, old)
    assert not Host(project).read(".env").allowed
    wiring = [c for c in project.json("doctor", code=None)["checks"] if c["check"] == "wiring"]
    assert [check["status"] for check in wiring] == ["ok", "ok"]
    assert [c["path"] for c in project.json("init")["changes"]] == [str(project.root / LOCAL)]
    project.quick("uninstall")
    assert not list(project.root.glob(".c[lo]*/*.json"))


def test_run_refuses_where_another_machines_hooks_would_deny_every_call(project):
    settings = project.root / LOCAL
    settings.write_text(settings.read_text().replace(sys.executable, "/host/venv/bin/python"))
    client = project.write("bin/claude", "#!/bin/sh\n")
    client.chmod(0o755)
    assert "/host/venv/bin/python" in project.cl("run", "--", client, "-p", "x", code=125).stderr


def test_trust_approves_a_check_whose_command_an_agent_had_used(project):
    project.configure(checks=[{"glob": "*.py", "command": "echo checked; exit 1"}])
    with project.inside():
        trust.approve(str(project.root), "echo checked; exit 1", "agent")
    assert project.json("trust", "--dry-run")["commands"][0]["trusted"] is False
    project.quick("trust")
    assert "checked" in Host(project).write("src/new.py").context


def test_broken_settings_stop_an_uninstall_only_if_they_hold_its_hooks(project):
    hooks = project.root / SETTINGS["codex"]
    hooks.write_text(hooks.read_text() + ",")
    assert "hooks.json" in project.quick("uninstall", code=1).stderr
    hooks.write_text("{,")
    project.quick("uninstall")
    assert not (project.root / ".claude").exists()
