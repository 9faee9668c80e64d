"""The sandbox for Claude Code: the shim is its shell prefix."""

from __future__ import annotations

import json
import os
from typing import Any

from context_lifecycle.errors import Refused
from context_lifecycle.hosts.claude.install import INSTALLER, PASSED_SETTINGS
from context_lifecycle.hosts.command_line import CommandLine, take_option
from context_lifecycle.hosts.fence import BackEnd, Fence, Shim, access_to
from context_lifecycle.hosts.launching import Invocation
from context_lifecycle.hosts.settings_file import SettingsFile, loaded_settings
from context_lifecycle.io.files import write_atomic

PREFIX_VARIABLE = "CLAUDE_CODE_SHELL_PREFIX"
# The client hands the prefix one string. Only an agent's command ends by saving its folder, and
# only a hook or an MCP server has CLAUDE_PROJECT_DIR. Its own sandbox lets no other start inside.
_SHIM = Shim(
    is_command='case $1 in *"pwd -P >|"*) ;; *) [ -z "$CLAUDE_PROJECT_DIR" ];; esac',
    start="""\
[ -n "$SANDBOX_RUNTIME" ] && [ -d "$CL_SANDBOX" ] && [ ! -w "$CL_SANDBOX" ] && _cl_is_inside=1
[ -x "$CL_OWN_PREFIX" ] && _cl_enter "$CL_OWN_PREFIX" "$_cl_forget$1"
[ -n "$CL_OWN_PREFIX" ] && _cl_enter $CL_OWN_PREFIX "$_cl_forget$1"
[ -n "$_cl_is_command" ] && _cl_enter "${SHELL:-$_cl_bash}" -c "$_cl_forget$1"
_cl_enter /bin/sh -c "$1"
""",
)


class ClaudeSandbox(BackEnd):
    shim = _SHIM
    settings_folder = ".claude"
    key_files = ("~/.claude.json", "${CLAUDE_CONFIG_DIR:-~}/.claude.json")
    launch_files = (PASSED_SETTINGS, "run-mcp.json")

    def confine(self, command: CommandLine, fence: Fence) -> Invocation:
        file = take_option(command.args, "--settings")[0][-1]  # the launch's own
        settings = SettingsFile(file).data
        layers = [
            *map(loaded_settings, reversed(INSTALLER.all_files(fence.checkouts[0]))),
            settings,
        ]
        given = command.variables
        for layer in layers:
            given |= _table(layer, "env")
        _check_folders(fence, str(given.get("CLAUDE_CODE_TMPDIR", "")))
        _check_network(fence, layers)
        own_prefix = str(given.get(PREFIX_VARIABLE, ""))
        variables = {
            **fence.variables,
            PREFIX_VARIABLE: fence.shim_file,
            "CL_OWN_PREFIX": "" if own_prefix == fence.shim_file else own_prefix,
        }
        settings["env"] = _table(settings, "env") | variables
        lists = settings.setdefault("sandbox", {}).setdefault("filesystem", {})
        for key, paths in _for_its_own_sandbox(fence, layers).items():
            lists[key] = [*lists.get(key, []), *paths]
        write_atomic(file, json.dumps(settings), sync=False)
        return Invocation([*command.head, *command.args], {**command.env, **variables})


BACK_END = ClaudeSandbox()


def _table(settings: dict[str, Any], *keys: str) -> dict[str, Any]:
    for key in keys:
        value = settings.get(key)
        settings = value if isinstance(value, dict) else {}
    return settings


def _check_folders(fence: Fence, temp: str) -> None:
    if " -" in fence.shim_file:  # the client would split the prefix there, and skip the hooks
        problem = f"Claude Code cannot run {fence.shim_file}, since its path has ` -` in it."
        raise Refused(problem, "set XDG_STATE_HOME to a folder with a plainer name.")
    if temp and access_to(fence.plan("any"), os.path.realpath(temp)) != "write":
        problem = f"Claude Code's commands write to {temp}, which the sandbox keeps read-only."
        raise Refused(problem, "add that folder to CL_SANDBOX_CACHES.")


def _check_network(fence: Fence, layers: list[dict[str, Any]]) -> None:
    switches = [
        own["enabled"] for layer in layers if "enabled" in (own := _table(layer, "sandbox"))
    ]
    if not fence.has_network and any(switches[-1:]):
        raise Refused(
            "Claude Code's own sandbox is on, and `cl` cannot turn the network off inside it.",
            "set `sandbox.enabled` to false in its settings, or drop --no-network.",
        )


def _for_its_own_sandbox(fence: Fence, layers: list[dict[str, Any]]) -> dict[str, list[str]]:
    """Returns settings for Claude Code's own sandbox, if that is on. Its denials allow no holes."""
    plan = fence.plan("none")
    opened = (
        os.path.realpath(os.path.expanduser(str(folder)))
        for layer in layers
        for folder in (
            *_table(layer, "sandbox", "filesystem").get("allowWrite", ()),
            *_table(layer, "permissions").get("additionalDirectories", ()),
        )
    )
    kept = [p for p in (*plan, *filter(os.path.exists, opened)) if access_to(plan, p) != "write"]
    needed = (*fence.checkouts, *fence.shared)
    return {
        "denyWrite": [p for p in kept if not any(n.startswith(f"{p}/") for n in needed)],
        "denyRead": [path for path in plan if plan[path] == "deny"],
    }
