"""`cl demo`."""

from __future__ import annotations

import json
import os
import shlex
import subprocess
import sys
import tempfile
import textwrap
import uuid
from pathlib import Path
from typing import Any

from context_lifecycle.cli.output import say
from context_lifecycle.errors import CLError
from context_lifecycle.hosts import wiring
from context_lifecycle.hosts.settings_file import SettingsFile

_TASK = "Add a docstring to each module in src/"
_MODULES = ("api", "billing", "cache", "dates", "email", "files")
_CALLS = 5


def command() -> None:
    """Watch a lease run out and the work resume, in a temp repository. Needs no key or client."""
    with tempfile.TemporaryDirectory(prefix="cl-demo-") as folder:
        _tell_the_story(_Stage(Path(folder).resolve()))


def _tell_the_story(stage: _Stage) -> None:
    say("A scripted agent meets the real hook, in a repository that is thrown away afterwards.")
    say("\n1. You set the repository up and start a lease.")
    stage.cl("init")
    stage.enter("start", "--task", _TASK, "--tool-calls", str(_CALLS), "--allow", "src/")
    stage.fire("SessionStart", source="startup")
    say("\n2. The agent works. It cannot leave its scope, and it is told when the lease runs low.")
    stage.edit(_MODULES[0])
    stage.call("Bash", "echo done > notes.txt", command="echo done > notes.txt")
    for module in _MODULES[1:_CALLS]:
        stage.edit(module)
    say("\n3. The lease is spent, so work is blocked. A checkpoint still passes.")
    stage.edit(_MODULES[_CALLS])
    progress = f'--summary "{_CALLS} modules are documented" --next "Document src/files.py"'
    stage.call("Bash", f"cl checkpoint {progress}", command=f"cl checkpoint {progress}")
    stage.fire("SessionEnd", reason="other")
    say("\n4. You resume. A fresh agent gets a fresh lease and this brief, and finishes.")
    stage.enter("resume")
    _quote(stage.fire("SessionStart", source="startup").get("additionalContext", ""))
    stage.edit(_MODULES[_CALLS])
    say("\nTo do this in your own repository: run `cl init` there, then start `claude`.")


def _quote(text: str) -> None:
    for line in text.splitlines():
        say(textwrap.fill(line, 96, initial_indent="     | ", subsequent_indent="     |   "))


class _Stage:
    """A repository with a home of its own, and the part that a client would play in it."""

    def __init__(self, folder: Path) -> None:
        self._repo, self._conversation = folder / "repo", ""
        path = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
        self._env = {"HOME": str(folder), "PATH": path}
        (self._repo / "src").mkdir(parents=True)
        for module in _MODULES:
            (self._repo / f"src/{module}.py").write_text("pass\n")
        self._run(["git", "init", "--quiet"])

    def _run(self, argv: list[str], stdin: str = "") -> str:
        result = subprocess.run(
            argv, cwd=self._repo, env=self._env, input=stdin, capture_output=True, encoding="utf-8"
        )
        if result.returncode:
            raise CLError(f"The demo's `{shlex.join(argv)}` failed. {result.stderr.strip()}")
        return result.stdout

    def cl(self, *args: str, unseen: tuple[str, ...] = ()) -> str:
        say(f"   $ cl {shlex.join(args)}")
        return self._run([sys.executable, "-I", "-m", "context_lifecycle", *args, *unseen])

    def enter(self, *args: str) -> None:
        opened = json.loads(self.cl("session", *args, unseen=("--json",)))
        self._env |= {"CL_ANCHOR": opened["anchor"], "CL_SESSION_ID": opened["session_id"]}
        self._conversation = str(uuid.uuid4())

    def fire(self, event: str, **fields: Any) -> dict[str, str]:
        settings = SettingsFile(wiring.installed_file("claude", str(self._repo)))
        argv = shlex.split(wiring.own_handlers(settings.data)[event][0]["command"])
        payload = {"session_id": self._conversation, "cwd": str(self._repo), **fields}
        answer = json.loads(self._run(argv, json.dumps(payload)) or "{}")
        return dict(answer.get("hookSpecificOutput", {}))

    def call(self, tool: str, shown: str, **given: str) -> bool:
        answer = self.fire("PreToolUse", tool_name=tool, tool_input=given)
        reason = answer.get("permissionDecisionReason", "")
        say(f"   {'BLOCKED' if reason else 'allowed'}  {tool} {shown}")
        _quote(reason or answer.get("additionalContext", ""))
        return not reason

    def edit(self, module: str) -> None:
        file, content = self._repo / f"src/{module}.py", f'"""The {module} module."""\n'
        if self.call("Write", f"src/{module}.py", file_path=str(file), content=content):
            file.write_text(content)
