import pytest

from tests.guard_cases import PROFILES

PROTECTED = [
    ".context/config.yaml",
    ".context/config.yml",
    ".context/tmp/me/journal.jsonl",
    ".context/pruned/sessions.jsonl",
    ".context/sessions/me/handoffs/new.yaml",
    ".context/sessions/other/active/capsule.yaml",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".codex/hooks.json",
    "~/.claude/settings.json",
    "~/.codex/config.toml",
    "~/.local/state/cl/approvals.json",
]
CHANGES = [
    "echo x > PATH",
    "sed -i d PATH",
    "rm -f PATH",
    "mv PATH /tmp/x",
    "cp README.md PATH",
    "chmod 000 PATH",
    "ln -sf /dev/null PATH",
    "f=PATH; cd . && truncate -s0 $f",
    '@Write {"file_path": "PATH", "content": ""}',
    '@apply_patch {"command": "*** Delete File: PATH"}',
]


@pytest.mark.parametrize("path", PROTECTED)
def test_a_protected_file_can_be_read_and_committed_but_not_changed(bench, path):
    for change in CHANGES:
        call = change.replace("PATH", path)
        assert "protected-file" in bench.blocks(call, PROFILES["destructive"]), call
    assert not bench.blocks(f"cat {path} && git add {path} && git commit -m x {path}")


@pytest.mark.parametrize(
    ("arguments", "rule"),
    [
        ("status --json", ""),
        ("checkpoint --summary 'ran cl lease renew'", ""),
        ("handoff issue --task x --tool-calls 5", ""),
        ("run --handoff h1 -- claude -p go", ""),
        ("lease revoke --session child", ""),
        ("log --session child", ""),
        ("session start --help", ""),
        ("session start", "cl-command"),
        ("session resume", "cl-command"),
        ("session end", "cl-command"),
        ("lease renew --minutes 9", "cl-command"),
        ("trust", "cl-command"),
        ("uninstall", "cl-command"),
        ("hook stop", "cl-command"),
        ("a-command-of-a-later-version", "cl-command"),
        ("memory a-subcommand-of-a-later-version", "cl-command"),
        ("$WHICH", "cl-command"),
        ("session start --task --help", "cl-command"),
        ("run -- make", "cl-command"),
        ("run --handoff h1 --minutes 900 -- make", "cl-command"),
        ("run --handoff h1 --grace 5 claude --resume x --cycles 2", ""),
        ("run --handoff h1 --usd 900 -- make", "cl-command"),
        ("run --worktree w --handoff h1 -- make", "cl-command"),
        ("run --handoff h1 --a-flag-of-a-later-version -- make", "cl-command"),
        ("run make --handoff h1", "cl-command"),
        ("status --a-flag-of-a-later-version", "cl-command"),
        ("log -vn5 --grep --fix", ""),
        ("diff src --stat --since p1", ""),
        ("snapshots", ""),
        ("usage --by day", ""),
        ("doctor --json", ""),
        ("doctor --fix", "cl-command"),
        ("undo", "cl-command"),
        ("night 'fix it'", "cl-command"),
        *[(name, "cl-command") for name in ("accept", "discard x", "stop --now", "tell go")],
        *[(f"status {flag}", "cl-command") for flag in ("--follow", "--all", "--run other")],
        *[(f"{name} --run other", "cl-command") for name in ("diff", "log", "brief")],
        ("tell -- --help", "cl-command"),
        ("handoff issue --task x --pass-env TOKEN", "cl-command"),
        ("run --handoff h1 --pass-path ~/keys -- make", "cl-command"),
        ("run --handoff h1 --base main --review codex -- make", "cl-command"),
        ("lease revoke", "cl-other-session"),
        ("log --session=stranger", "cl-other-session"),
    ],
)
def test_the_allow_list_holds_for_every_spelling(bench, arguments, rule):
    for spelling in (
        *("cl", ".venv/bin/cl", "c''l", "python3 -m context_lifecycle", "uv run cl", "$(which cl)"),
        *("uvx --from context-lifecycle cl", "x=cl; nohup $x", "command cl"),
    ):
        assert bench.blocks(f"{spelling} {arguments}") == ([rule] if rule else []), spelling
