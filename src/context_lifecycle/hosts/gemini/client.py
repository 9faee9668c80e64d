"""Running Gemini CLI: passing it the hooks, who pays, and its API failures."""

from __future__ import annotations

import os
import re
import shutil
import time
from collections.abc import Mapping

from context_lifecycle.errors import Refused
from context_lifecycle.hosts import allowance
from context_lifecycle.hosts.allowance import ApiFailure, Payer, from_status
from context_lifecycle.hosts.diagnosis import HookFiles
from context_lifecycle.hosts.gemini import install
from context_lifecycle.hosts.gemini.install import INSTALLER
from context_lifecycle.hosts.gemini.record import HOME
from context_lifecycle.hosts.host import expand
from context_lifecycle.hosts.installer import USER_LEVEL
from context_lifecycle.hosts.launching import Invocation, Launcher, source_folder, write_private
from context_lifecycle.io.files import list_names

_INIT = "run `cl init --runtime gemini`, or the same with --global."
_BEGAN = "Error when talking to Gemini API"
_STATUS = re.compile(r"^  (?:status|code): (\d{3})\b|\(Status: (\d{3})\)", re.MULTILINE)
_MESSAGE = re.compile(
    r'^(?:An unexpected critical error occurred: |\[API Error: |    "message": ")(.+)', re.MULTILINE
)
_DELAY = re.compile(r"^  retryDelayMs: (\d+)", re.MULTILINE)
_BAD_KEY = re.compile(r"API key (not valid|expired)|API_KEY_INVALID")  # these come with status 400
_NO_LOGIN = re.compile(r"^(Please set an Auth method|When using .* you must specify).*", re.M)
# The ways to log in, and the variables that choose one where the settings do not.
_LOGINS = {
    "GOOGLE_GENAI_USE_GCA": "oauth-personal",
    "GOOGLE_GENAI_USE_VERTEXAI": "vertex-ai",
    "GEMINI_API_KEY": "gemini-api-key",
}


class GeminiLauncher(Launcher):
    headless_words = ("-p", "--prompt")
    approving_flag = "--approval-mode yolo"

    @staticmethod
    def night_arguments(prompt: str, *, sandboxed: bool) -> list[str]:
        return ["--approval-mode", "yolo", f"--prompt={prompt}"]

    def prepare(self) -> None:
        self._source = source_folder(self.cwd) or self.cwd
        files = HookFiles(INSTALLER, self._source)
        if not files.handlers and not files.broken and not self.is_headless:
            # What a person changed in its settings meanwhile would be lost with the run's own home.
            if INSTALLER.has_hooks(INSTALLER.installed_file(self.anchor)):
                problem = f"Gemini CLI loads these hooks only when it starts in {self.anchor}."
                raise Refused(problem, "start it there, or install them with --global.")
            raise Refused("An interactive Gemini CLI needs installed hooks, and has none.", _INIT)
        for result in files.check() if files.handlers or files.broken else ():
            if result.status == "fault":
                raise Refused(result.message, _INIT if not files.broken else result.fix)
        self._commands = [handler.command for handler in files.handlers]
        self._refuse_switches(self._source)
        self._is_trusted = install.is_trusted(self._source, self.command.variables)
        is_unattended = self.loops and self.is_headless
        if not self._is_trusted and not (self._is_trusted is None and is_unattended):
            raise install.distrust(self._source)

    def invocation(self, folder: str, variables: Mapping[str, str]) -> Invocation:
        here, env = os.getcwd(), {**self.command.env, **variables}
        self._refuse_switches(here)
        if self._is_trusted and here != self._source:
            env[install.TRUST_VARIABLE] = "true"
        loaded = [USER_LEVEL, *([here] if self._is_trusted and here == self._source else [])]
        if not any(INSTALLER.has_hooks(INSTALLER.installed_file(level)) for level in loaded):
            home = _home_with_hooks(f"{folder}/gemini-home", self.anchor, self.command.variables)
            env["GEMINI_CLI_HOME"] = home
        # With this flag it works in a folder that nobody has trusted, and runs the user's hooks.
        flags = [] if self._is_trusted else ["--skip-trust"]
        return Invocation([*self.command.head, *flags, *self.command.args], env)

    def _refuse_switches(self, folder: str) -> None:
        for error in install.switches_in(folder, self.command.variables, self._commands):
            raise error

    def who_pays(self) -> Payer:
        """Its settings beat the environment. A key may also lie in a `.env` or a keychain."""
        env = self.command.variables
        chosen = install.setting_in_files(self._source, env, "security", "auth", "selectedType")
        logins = [*(value for _, value in chosen), *(v for k, v in _LOGINS.items() if env.get(k))]
        if not logins:
            return allowance.unknown_payer(self.host)
        if logins[0] == "oauth-personal":
            return allowance.subscription_pays(self.host, "your Google login")
        if logins[0] == "gemini-api-key":
            source = "GEMINI_API_KEY" if env.get("GEMINI_API_KEY") else "a stored one"
            return allowance.api_key_pays(self.host, source)
        return allowance.provider_pays(self.host, "Google Cloud")

    @staticmethod
    def read_failure(transcript: str, output: str) -> ApiFailure | None:
        _, began, report = output.rpartition(_BEGAN)
        statuses, messages = _STATUS.findall(report), _MESSAGE.findall(report)
        if not began and not (statuses and messages):
            no_login = _NO_LOGIN.search(output)
            return no_login and ApiFailure("auth", no_login[0])
        first_line = report.partition("\n")[0].split(".json ")[-1]
        message = messages[-1].strip('",') if messages else first_line
        if _BAD_KEY.search(report):
            return ApiFailure("auth", message)
        if "TerminalQuotaError" in report:
            delay = _DELAY.search(report)
            return ApiFailure("usage-limit", message, delay and time.time() + int(delay[1]) / 1000)
        return from_status(int("".join(statuses[-1])) if statuses else None, message)


def _home_with_hooks(home: str, anchor: str, env: Mapping[str, str]) -> str:
    """Makes a home of links to the user's, but for a copy of its settings that has our hooks.

    Gemini CLI has no flag for hooks, and this leaves the project and the user's settings alone.
    """
    theirs, ours = expand(HOME, env), f"{home}/.gemini"
    shutil.rmtree(home, ignore_errors=True)
    for folder in (ours, f"{theirs}/tmp"):  # the transcripts stay where the user's are
        os.makedirs(folder, exist_ok=True)
    for name in set(list_names(theirs)) - {"settings.json"}:
        os.symlink(f"{theirs}/{name}", f"{ours}/{name}")
    for name in (".agents", ".env"):
        os.symlink(f"{os.path.dirname(theirs)}/{name}", f"{home}/{name}")
    settings = INSTALLER.read(f"{theirs}/settings.json")
    INSTALLER.wire(settings, anchor)
    write_private(f"{ours}/settings.json", settings.data)
    return home


LAUNCHER: type[Launcher] = GeminiLauncher
