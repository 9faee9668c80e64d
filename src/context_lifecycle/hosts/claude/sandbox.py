"""The sandbox for Claude Code: a shell prefix that runs each command inside bubblewrap."""

from __future__ import annotations

import contextlib
import json
import os
import shlex
from collections.abc import Iterator
from typing import Any

from context_lifecycle.errors import InvalidFile, Refused
from context_lifecycle.hosts.claude.install import INSTALLER
from context_lifecycle.hosts.command_line import CommandLine, take_option
from context_lifecycle.hosts.fence import BackEnd, Fence, access_to
from context_lifecycle.hosts.launching import Invocation
from context_lifecycle.hosts.settings_file import SettingsFile
from context_lifecycle.io.files import write_atomic

PREFIX_VARIABLE = "CLAUDE_CODE_SHELL_PREFIX"
# The client hands the prefix one string. Only an agent's command ends by saving its folder, and
# only a hook or an MCP server has CLAUDE_PROJECT_DIR. Its own sandbox lets no other start inside.
SHIM = """\
#!/bin/sh
# Written by `cl run --sandbox`: runs Claude Code's commands inside the lease's sandbox.
text=$1 shell=${SHELL:-bash} needs_fence=1
case $text in *"pwd -P >|"*) ;; *) [ -n "$CLAUDE_PROJECT_DIR" ] && shell=/bin/sh needs_fence=;; esac
[ -n "$needs_fence" ] && eval "$CL_EXPORTS"
[ -n "$SANDBOX_RUNTIME" ] && [ -r "$CL_ENTRANCE" ] && [ ! -w "$CL_ENTRANCE" ] && needs_fence=
if [ -z "$CL_OWN_PREFIX" ]; then set -- "$shell" -c "$text"
elif [ -x "$CL_OWN_PREFIX" ]; then set -- "$CL_OWN_PREFIX" "$text"
else set -- $CL_OWN_PREFIX "$text"; fi
[ -z "$needs_fence" ] && exec "$@"
. "$CL_ENTRANCE"
"""


class ClaudeSandbox(BackEnd):
    follows_the_plan = True

    def confine(self, command: CommandLine, fence: Fence) -> Invocation:
        file = take_option(command.args, "--settings")[0][-1]  # the launch's own
        settings = SettingsFile(file).data
        layers = [*_settings_in_files(fence), settings]
        given = command.variables
        for layer in layers:
            given |= _table(layer, "env")
        _check_folders(fence, str(given.get("CLAUDE_CODE_TMPDIR", "")))
        own_prefix = str(given.get(PREFIX_VARIABLE, ""))
        variables = {
            **fence.variables,
            PREFIX_VARIABLE: fence.shim_file,
            "CL_ENTRANCE": fence.entrance,
            "CL_EXPORTS": "".join(
                f"export {name}={shlex.quote(value)};"
                for name, value in fence.inner_variables.items()
            ),
            "CL_OWN_PREFIX": "" if own_prefix == fence.shim_file else own_prefix,
        }
        settings["env"] = _table(settings, "env") | variables
        lists = settings.setdefault("sandbox", {}).setdefault("filesystem", {})
        for key, paths in _for_its_own_sandbox(fence, layers).items():
            lists[key] = [*lists.get(key, []), *paths]
        write_atomic(file, json.dumps(settings), sync=False)
        write_atomic(fence.shim_file, SHIM)
        os.chmod(fence.shim_file, 0o700)
        return Invocation([*command.head, *command.args], {**command.env, **variables})


BACK_END = ClaudeSandbox()


def _table(settings: dict[str, Any], *keys: str) -> dict[str, Any]:
    for key in keys:
        value = settings.get(key)
        settings = value if isinstance(value, dict) else {}
    return settings


def _settings_in_files(fence: Fence) -> Iterator[dict[str, Any]]:
    """The user's first, so that a later one wins."""
    for path in reversed(INSTALLER.all_files(fence.checkouts[0])):
        with contextlib.suppress(InvalidFile, OSError):  # the client discards it too
            yield SettingsFile(path).data


def _check_folders(fence: Fence, temp: str) -> None:
    if " -" in fence.shim_file:  # the client would split the prefix there, and skip the hooks
        problem = f"Claude Code cannot run {fence.shim_file}, since its path has ` -` in it."
        raise Refused(problem, "set XDG_STATE_HOME to a folder with a plainer name.")
    if temp and access_to(fence.plan("any"), os.path.realpath(temp)) != "write":
        problem = f"Claude Code's commands write to {temp}, which the sandbox keeps read-only."
        raise Refused(problem, "add that folder to CL_SANDBOX_CACHES.")


def _for_its_own_sandbox(fence: Fence, layers: list[dict[str, Any]]) -> dict[str, list[str]]:
    """They count only if the user has it on. A denial there has no holes, so none may hold one."""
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
