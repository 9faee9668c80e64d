"""The facts about Gemini CLI."""

from context_lifecycle.hosts.host import Host

HOME = "${GEMINI_CLI_HOME:-~}/.gemini"
TRUST_FILE = f"{HOME}/trustedFolders.json"
SYSTEM_FOLDERS = ("/etc/gemini-cli", "/Library/Application Support/GeminiCli")

HOST = Host(
    name="gemini",
    title="Gemini CLI",
    program="gemini",
    program_pattern=r"@google/gemini-cli(@[^/]*|/(bundle/gemini|dist/index)\.js)?$",
    packages=("/@google/gemini-cli",),
    tested_version="0.72.0",
    project_settings=(".gemini/settings.json", ".gemini/.env"),
    user_settings=(
        *(f"{HOME}/{name}" for name in ("settings.json", "extensions", ".env")),
        TRUST_FILE,
        *SYSTEM_FOLDERS,
    ),
    instruction_names=("GEMINI.md",),
    logins=tuple(
        f"{HOME}/{name}.json" for name in ("oauth_creds", "gemini-credentials", "mcp-oauth-tokens")
    ),
    scratch=(f"{HOME}/tmp/*/*/plans", f"{HOME}/tmp/*/memory"),
    worktrees=".gemini/worktrees",
    agent_variable="GEMINI_CLI",
    shell_variables=("GEMINI_SESSION_ID", "GEMINI_PROJECT_DIR"),
    hooks_off_flags=("--skip-trust",),
    remote_flags=("-s", "--sandbox", "-w", "--worktree"),
    continuing_flags=("-r", "--resume", "--session-id", "--session-file"),
    subagent_kinds=("generalist", "codebase_investigator", "cli_help", "browser_agent"),
    subagent_folders=(".gemini/agents", f"{HOME}/agents"),
    cannot={
        "subagent-terms": "A subagent's calls look like its parent's, and count against the lease.",
        "subagent-tokens": "A subagent's tokens count against the lease only.",
        "compaction": "It does not say when it has compacted.",
        "timeout-denies": "A call runs if its hook has not answered in ten minutes.",
        "run-hooks": "An interactive run needs the installed hooks; a headless one does not.",
    },
)
