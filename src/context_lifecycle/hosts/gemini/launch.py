"""Gemini CLI takes no hooks for one run, so a run relies on the installed ones, and checks them."""

from __future__ import annotations

import os
from collections.abc import Mapping

from context_lifecycle.errors import Refused
from context_lifecycle.hosts import diagnosis
from context_lifecycle.hosts.command_line import CommandLine
from context_lifecycle.hosts.diagnosis import HookFiles
from context_lifecycle.hosts.gemini import switches
from context_lifecycle.hosts.gemini.install import INSTALLER
from context_lifecycle.hosts.installer import USER_LEVEL, plan_install
from context_lifecycle.hosts.launching import Invocation, Launcher
from context_lifecycle.io import git
from context_lifecycle.io.checkouts import checkout_of, main_checkout

_INIT = "run `cl init --runtime gemini`, or the same with --global."


class GeminiLauncher(Launcher):
    def __init__(self, command: CommandLine, anchor: str, cwd: str = ".") -> None:
        super().__init__(command, anchor, cwd)
        here = os.path.realpath(cwd)
        self._source = anchor if self._is_worktree(here) else here
        files = HookFiles(INSTALLER, self._source)
        if not files.handlers and INSTALLER.has_hooks(INSTALLER.installed_file(anchor)):
            problem = f"Gemini CLI loads the project's hooks only when it starts in {anchor}."
            raise Refused(problem, "start it there, or run `cl init --global --runtime gemini`.")
        if not files.handlers and not files.broken:
            raise Refused("Gemini CLI takes no hooks for one run, and none are installed.", _INIT)
        for result in (*diagnosis.check_wiring(files), *diagnosis.check_interpreter(files)):
            if result.status == "fault":
                raise Refused(result.message, _INIT if not files.broken else result.fix)
        self._commands = [handler.command for handler in files.handlers]
        self._refuse_switches(self._source)
        if not switches.is_trusted(self._source, command.variables):
            raise switches.distrust(self._source)

    def invocation(self, folder: str, variables: Mapping[str, str]) -> Invocation:
        if self._is_worktree(here := os.getcwd()):
            variables = {**variables, switches.TRUST_VARIABLE: "true"}  # as its project is
            self._refuse_switches(here)
            if not INSTALLER.has_hooks(INSTALLER.installed_file(USER_LEVEL)):
                _wire_worktree(here)
        return super().invocation(folder, variables)

    def _refuse_switches(self, folder: str) -> None:
        for error in switches.in_settings(folder, self.command.variables, self._commands):
            raise error

    def _is_worktree(self, folder: str) -> bool:
        own, anchors = checkout_of(folder), checkout_of(self.anchor)
        if not own or not anchors or own == anchors:
            return False
        return own != main_checkout(own) == main_checkout(anchors)


def _wire_worktree(folder: str) -> None:
    """Git did not bring the project's hooks along, and must not take these to the branch."""
    path = INSTALLER.installed_file(folder)
    if git.ask_git(folder, "ls-files", "--", path):
        git.ask_git(folder, "update-index", "--skip-worktree", "--", path)
    for change in plan_install(folder, ["gemini"]):
        change.apply()


LAUNCHER = GeminiLauncher
