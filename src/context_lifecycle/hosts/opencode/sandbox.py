"""The sandbox for OpenCode, whose config names the shell for its commands."""

from __future__ import annotations

import json

from context_lifecycle.hosts.command_line import CommandLine
from context_lifecycle.hosts.fence import BackEnd, Fence, Shim
from context_lifecycle.hosts.launching import Invocation

_CONFIG = "OPENCODE_CONFIG_CONTENT"  # beats the project's config


class OpenCodeSandbox(BackEnd):
    # Its plugins and MCP servers use no shell. The config may hold a provider's key.
    shim = Shim(is_command=f"unset {_CONFIG}")

    def confine(self, command: CommandLine, fence: Fence) -> Invocation:
        config = json.loads(command.env[_CONFIG]) | {"shell": fence.shim_file}
        env = {**command.env, **fence.variables, _CONFIG: json.dumps(config)}
        return Invocation([*command.head, *command.args], env)


BACK_END = OpenCodeSandbox()
