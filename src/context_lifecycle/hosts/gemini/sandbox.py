"""The sandbox for Gemini CLI, which runs its commands with the first `bash` on PATH."""

from __future__ import annotations

import os

from context_lifecycle.errors import Refused
from context_lifecycle.hosts.command_line import CommandLine
from context_lifecycle.hosts.fence import BackEnd, Fence, Shim
from context_lifecycle.hosts.gemini.record import HOME
from context_lifecycle.hosts.launching import Invocation

_IN_A_COMMAND = "GEMINI_CLI_IN_SHELL"


class GeminiSandbox(BackEnd):
    shim = Shim(is_command=f'[ -n "${_IN_A_COMMAND}" ]')
    settings_folder = ".gemini"
    key_files = (f"{HOME}/.env",)
    launch_files = ("gemini-home/.gemini/settings.json",)

    def confine(self, command: CommandLine, fence: Fence) -> Invocation:
        folder = os.path.dirname(fence.shim_file)
        if os.pathsep in folder:
            problem = f"{folder} cannot go on PATH, since it has a colon in it."
            raise Refused(problem, "set XDG_STATE_HOME to a folder with a plainer name.")
        env = {name: value for name, value in command.env.items() if name != _IN_A_COMMAND}
        env["PATH"] = f"{folder}{os.pathsep}{env.get('PATH', os.defpath)}"
        return Invocation([*command.head, *command.args], {**env, **fence.variables})


BACK_END = GeminiSandbox()
