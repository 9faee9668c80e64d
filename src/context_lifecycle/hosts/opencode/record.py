"""The facts about OpenCode."""

from context_lifecycle.hosts.host import Host

CONFIG = "${XDG_CONFIG_HOME:-~/.config}/opencode"
_DATA = "${XDG_DATA_HOME:-~/.local/share}/opencode"
LOGIN_FILE = f"{_DATA}/auth.json"
CONFIG_FILES = ("opencode.json", "opencode.jsonc")
# Whatever is in these runs inside the client, beside the plugin.
_LOADED = (*CONFIG_FILES, "plugins", "plugin", "tools", "tool", "package.json")
_USER_FOLDERS = (CONFIG, "${OPENCODE_CONFIG_DIR:-~/.opencode}")

HOST = Host(
    name="opencode",
    title="OpenCode",
    program="opencode",
    program_pattern=r"^opencode-ai(@[^/]*)?$|(^|/)opencode\.exe$",
    other_programs=("opencode-ai",),
    packages=("/opencode-ai/", "/opencode-linux-", "/opencode-darwin-"),
    tested_version="1.19.5",
    project_settings=(*CONFIG_FILES, *(f".opencode/{name}" for name in _LOADED)),
    user_settings=(
        *(f"{folder}/{name}" for folder in _USER_FOLDERS for name in _LOADED),
        f"{CONFIG}/config.json",
        "/etc/opencode",
        "/Library/Application Support/opencode",
    ),
    logins=(LOGIN_FILE, f"{_DATA}/mcp-auth.json"),
    scratch=(f"{_DATA}/plans",),
    id_variable="OPENCODE_SESSION_ID",  # the plugin sets it
    agent_variable="OPENCODE",
    shell_variables=("OPENCODE_PID",),
    hooks_off_flags=("--pure",),
    remote_flags=("--attach",),
    continuing_flags=("-c", "--continue", "-s", "--session", "--fork"),
)
