"""Passing the hooks to one run of Copilot CLI, as a plugin, which needs no trust."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping

from context_lifecycle import __version__
from context_lifecycle.hosts.command_line import CommandLine, take_option
from context_lifecycle.hosts.copilot import switches
from context_lifecycle.hosts.copilot.install import hooks_file
from context_lifecycle.hosts.launching import Invocation, Launcher
from context_lifecycle.io.files import write_atomic


class CopilotLauncher(Launcher):
    def __init__(self, command: CommandLine, anchor: str, cwd: str = ".") -> None:
        super().__init__(command, anchor, cwd)
        self._refuse_switches(cwd)
        self.refuse_dead_hooks()

    def invocation(self, folder: str, variables: Mapping[str, str]) -> Invocation:
        self._refuse_switches(os.getcwd())  # a worktree has settings of its own
        plugin = f"{folder}/copilot-plugin"
        write_atomic(f"{plugin}/plugin.json", json.dumps({"name": "cl", "version": __version__}))
        write_atomic(f"{plugin}/hooks.json", json.dumps(hooks_file(self.anchor)))
        argv = [*self.command.head, "--plugin-dir", plugin, *self.command.args]
        return Invocation(argv, super().invocation(folder, variables).env)

    def _refuse_switches(self, cwd: str) -> None:
        moves, _ = take_option(self.command.args, "-C")
        folder = os.path.realpath(os.path.join(cwd, *moves[-1:]))
        for error in switches.in_settings(folder, self.command.variables):
            raise error


LAUNCHER = CopilotLauncher
