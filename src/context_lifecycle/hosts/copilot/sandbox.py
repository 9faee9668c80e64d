"""The sandbox for Copilot CLI, which takes the path of its bash from a variable."""

from __future__ import annotations

from context_lifecycle.hosts.command_line import CommandLine
from context_lifecycle.hosts.fence import BackEnd, Fence, Shim
from context_lifecycle.hosts.launching import Invocation


class CopilotSandbox(BackEnd):
    shim = Shim(is_command='[ -z "$COPILOT_PROJECT_DIR" ]')  # only a hook has that variable
    key_files = ("${XDG_CONFIG_HOME:-~/.config}/github-copilot",)

    def confine(self, command: CommandLine, fence: Fence) -> Invocation:
        env = {**command.env, **fence.variables, "COPILOT_BASH_PATH": fence.shim_file}
        return Invocation([*command.head, *command.args], env)


BACK_END = CopilotSandbox()
