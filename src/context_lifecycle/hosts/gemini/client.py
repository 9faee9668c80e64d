"""Running Gemini CLI: passing it the hooks, who pays, and its API failures."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Mapping, Sequence

from context_lifecycle.errors import Refused
from context_lifecycle.hosts import diagnosis
from context_lifecycle.hosts.api_failure import ApiFailure, from_status
from context_lifecycle.hosts.diagnosis import HookFiles
from context_lifecycle.hosts.gemini import install
from context_lifecycle.hosts.gemini.install import INSTALLER
from context_lifecycle.hosts.installer import USER_LEVEL, plan_install
from context_lifecycle.hosts.launching import Invocation, Launcher
from context_lifecycle.io import git
from context_lifecycle.io.checkouts import checkout_of, main_checkout

_INIT = "run `cl init --runtime gemini`, or the same with --global."
_BEGAN = "Error when talking to Gemini API"
_STATUS = re.compile(r"^  (?:status|code): (\d{3})\b|\(Status: (\d{3})\)", re.MULTILINE)
_MESSAGE = re.compile(
    r'^(?:An unexpected critical error occurred: |\[API Error: |    "message": ")(.+)', re.MULTILINE
)
_DELAY = re.compile(r"^  retryDelayMs: (\d+)", re.MULTILINE)
_BAD_KEY = re.compile(r"API key (not valid|expired)|API_KEY_INVALID")  # these come with status 400


class GeminiLauncher(Launcher):
    @staticmethod
    def night_arguments(prompt: str, *, sandboxed: bool) -> list[str]:
        return ["--approval-mode", "yolo", f"--prompt={prompt}"]

    @staticmethod
    def is_headless_with(args: Sequence[str]) -> bool:
        return any(word.partition("=")[0] in ("-p", "--prompt") for word in args)

    def prepare(self) -> None:
        command, anchor, cwd = self.command, self.anchor, self.cwd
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
        if not install.is_trusted(self._source, command.variables):
            raise install.distrust(self._source)

    def invocation(self, folder: str, variables: Mapping[str, str]) -> Invocation:
        if self._is_worktree(here := os.getcwd()):
            variables = {**variables, install.TRUST_VARIABLE: "true"}  # as its project is
            self._refuse_switches(here)
            if not INSTALLER.has_hooks(INSTALLER.installed_file(USER_LEVEL)):
                _wire_worktree(here)
        return super().invocation(folder, variables)

    def _refuse_switches(self, folder: str) -> None:
        for error in install.switches_in(folder, self.command.variables, self._commands):
            raise error

    def _is_worktree(self, folder: str) -> bool:
        own, anchors = checkout_of(folder), checkout_of(self.anchor)
        if not own or not anchors or own == anchors:
            return False
        return own != main_checkout(own) == main_checkout(anchors)

    def lacking_flag(self) -> str:
        return "--approval-mode yolo"

    @staticmethod
    def read_failure(transcript: str, output: str) -> ApiFailure | None:
        _, began, report = output.rpartition(_BEGAN)
        statuses, messages = _STATUS.findall(report), _MESSAGE.findall(report)
        if not began and not (statuses and messages):
            return None
        message = (
            messages[-1].strip('",') if messages else report.partition("\n")[0].split(".json ")[-1]
        )
        if _BAD_KEY.search(report):
            return ApiFailure("auth", message)
        if "TerminalQuotaError" in report:
            delay = _DELAY.search(report)
            return ApiFailure("usage-limit", message, delay and time.time() + int(delay[1]) / 1000)
        return from_status(int("".join(statuses[-1])) if statuses else None, message)


def _wire_worktree(folder: str) -> None:
    """Git did not bring the project's hooks along, and must not take these to the branch."""
    path = INSTALLER.installed_file(folder)
    if git.ask_git(folder, "ls-files", "--", path):
        git.ask_git(folder, "update-index", "--skip-worktree", "--", path)
    for change in plan_install(folder, ["gemini"]):
        change.apply()


LAUNCHER: type[Launcher] = GeminiLauncher
