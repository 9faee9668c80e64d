"""The facts about Codex."""

from context_lifecycle.hosts.host import Host

HOME = "${CODEX_HOME:-~/.codex}"

HOST = Host(
    name="codex",
    title="Codex",
    program="codex",
    program_pattern=r"(^|/)codex(\.js|-(x86_64|aarch64)-[\w-]+)$|^@openai/codex(@[^/]*)?$",
    packages=("/@openai/codex",),
    tested_version="0.177.3",
    project_settings=(".codex/hooks.json", ".codex/config.toml"),
    user_settings=(f"{HOME}/hooks.json", f"{HOME}/config.toml", "/etc/codex"),
    instruction_names=("AGENTS.md", "AGENTS.override.md"),
    logins=(f"{HOME}/auth.json",),
    id_variable="CODEX_SESSION_ID",
    shell_variables=("CODEX_THREAD_ID", "CODEX_TOOL_CALL_ID"),
    # Otherwise it joins a shared daemon, whose hooks see the variables of another terminal.
    terminal_variables=("CODEX_EXEC_SERVER_URL",),
    remote_flags=("--remote", "--cloud"),
    continuing_flags=("resume", "fork"),
    distill_variables="CODEX_HOME CODEX_CA_CERTIFICATE CODEX_API_KEY CODEX_OSS_* AZURE_OPENAI_*",
    tool_namespace="collaboration",
    cannot={
        "end-turn": "No hook can end a turn, so only `cl run` stops an agent that keeps asking.",
        "timeout-denies": "A call runs if its hook crashes or times out.",
    },
)
