"""`cl init`, `cl uninstall` and the presets."""

import json

import pytest

from tests.host import Host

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
