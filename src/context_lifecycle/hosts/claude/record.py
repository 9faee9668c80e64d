"""The facts about Claude Code."""

from context_lifecycle.hosts.host import Host

HOME = "${CLAUDE_CONFIG_DIR:-~/.claude}"

HOST = Host(
    name="claude",
    title="Claude Code",
    is_default=True,
    program="claude",
    program_pattern=r"(^|/)claude\.exe$|@anthropic-ai/claude-code(@[^/]*|/cli\.js)?$"
    r"|/claude/versions/[^/]+$",
    other_programs=("claude-code",),
    packages=("/@anthropic-ai/claude-code", "/share/claude/versions/"),
    tested_version="2.1.358",
    fails_open_before="2.1.295",  # which added `onFailure`
    project_settings=(".claude/settings.json", ".claude/settings.local.json"),
    user_settings=(
        f"{HOME}/settings.json",
        f"{HOME}/settings.local.json",
        "/etc/claude-code",
        "/Library/Application Support/ClaudeCode",
    ),
    instruction_names=("CLAUDE.md", "CLAUDE.local.md", ".mcp.json"),
    logins=(f"{HOME}/.credentials.json",),
    scratch=(f"{HOME}/plans", f"{HOME}/projects/*/memory"),
    worktrees=".claude/worktrees",
    id_variable="CLAUDE_CODE_SESSION_ID",
    agent_variable="CLAUDECODE",
    shell_variables=("CLAUDE_PID", "CLAUDE_PROJECT_DIR", "CLAUDE_ENV_FILE"),
    hooks_off_flags=("--bare", "--safe-mode"),
    remote_flags=("--bg", "--background", "--cloud", "--environment", "--desktop", "--tmux"),
    continuing_flags=("-c", "--continue", "-r", "--resume", "--session-id", "--from-pr"),
    subagent_folders=(".claude/agents",),
    distill_variables="""
        CLAUDE_CONFIG_DIR CLAUDE_CODE_USE_* CLAUDE_CODE_SKIP_*_AUTH CLAUDE_CODE_CLIENT_* AWS_*
        CLAUDE_CODE_OAUTH_TOKEN CLAUDE_CODE_CERT_STORE CLAUDE_CODE_DISABLE_* CLOUD_ML_REGION AZURE_*
        VERTEX_REGION_* GOOGLE_APPLICATION_CREDENTIALS GOOGLE_CLOUD_PROJECT GCLOUD_PROJECT
    """,
)
