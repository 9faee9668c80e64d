"""The facts about Copilot CLI."""

from context_lifecycle.hosts.host import Host

HOME = "${COPILOT_HOME:-~/.copilot}"
CONFIG_FILE = f"{HOME}/config.json"  # the trusted folders, and the login where no keychain is
PROJECT_SETTINGS = (".github/copilot/settings.local.json", ".github/copilot/settings.json")

HOST = Host(
    name="copilot",
    title="Copilot CLI",
    program="copilot",
    program_pattern=r"@github/copilot(@[^/]*|/(npm-loader|index)\.js)?$",
    packages=("/@github/copilot",),
    tested_version="1.0.102",
    project_settings=(".github/hooks", *PROJECT_SETTINGS),
    user_settings=(
        *(f"{HOME}/{name}" for name in ("hooks", "settings.json", "installed-plugins")),
        CONFIG_FILE,
    ),
    logins=(
        CONFIG_FILE,
        f"{HOME}/mcp-oauth-config",
        "${XDG_CONFIG_HOME:-~/.config}/github-copilot",
    ),
    scratch=(f"{HOME}/session-state/*/plan.md", f"{HOME}/session-state/*/files"),
    id_variable="COPILOT_AGENT_SESSION_ID",
    agent_variable="COPILOT_CLI",
    shell_variables=("COPILOT_PROJECT_DIR",),
    remote_flags=("--connect",),
    continuing_flags=("--continue", "-r", "--resume", "--session-id"),
    subagent_kinds=(
        *("general-purpose", "explore", "task", "research", "code-review", "security-review"),
    ),
    subagent_folders=(".github/agents", f"{HOME}/agents"),
    runs_hooks_of=("claude",),
    cannot={
        "end-turn": "No hook can end a turn, so only `cl run` stops an agent that keeps asking.",
        "subagent-tokens": "A subagent's tokens count against the lease only.",
        "timeout-denies": "A call runs if its hook has not answered in ten minutes.",
        "notices": "It does not show a hook's messages.",
    },
)
