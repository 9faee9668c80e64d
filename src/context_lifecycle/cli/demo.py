"""`cl demo`."""

from __future__ import annotations

import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from context_lifecycle.cli.output import say
from context_lifecycle.errors import EXIT_LEASE_RAN_OUT, CLError
from context_lifecycle.hosts import stand_in
from context_lifecycle.hosts.registry import host_for

Step = tuple[str, ...]  # see `demo_agent.play`

_TESTS = """\
import unittest
from prices import total

class Prices(unittest.TestCase):
    def test_sum(self):
        self.assertEqual(total([40, 60]), 100)

    def test_nothing(self):
        self.assertEqual(total([]), 0)
"""
_ONE_MORE_TEST = """
    def test_discount(self):
        self.assertEqual(total([40, 60], 10), 90)
"""
_FILES = {
    **{f"src/{name}.py": "pass\n" for name in ("api", "billing", "files")},
    "prices.py": "def total(prices):\n    return sum(prices)\n",
    "test_prices.py": _TESTS,
}
_BROKEN = "def total(prices, discount=10):\n    return sum(prices) - discount\n"
_HALF_MENDED = "def total(prices, discount=0):\n    return prices[0] + prices[1] - discount\n"
_MENDED = "def total(prices, discount=0):\n    return sum(prices) - discount\n"
_SKIPPING = _TESTS.replace(
    "    def test_nothing", "    @unittest.skip('later')\n    def test_nothing"
)


def demo_command() -> None:
    """Watch a lease and a night's work in a temp repository. Needs no key or client."""
    with tempfile.TemporaryDirectory(prefix="cl-demo-") as folder:
        stage = _Stage(Path(folder).resolve())
        say("A scripted agent meets the real `cl`, in a repository that is thrown away afterwards.")
        _a_lease(stage)
        _a_night(stage)
        say('\nIn your own repository: cl night "YOUR TASK" --gate "YOUR TESTS" --dry-run')


def _documents(name: str) -> Step:
    return "write", f"src/{name}.py", f'"""The {name} module."""\n'


def _saves(summary: str, *flags: str) -> Step:
    return "shell", shlex.join(["cl", "checkpoint", "--summary", summary, *flags])


def _a_lease(stage: _Stage) -> None:
    say("\n1. A lease. The agent cannot leave its scope or overspend, but can always checkpoint.")
    stage.script(
        [
            _documents("api"),
            ("shell", "echo done > notes.txt"),
            *map(_documents, ("billing", "files")),
            _saves("2 modules are documented", "--next", "Document src/files.py"),
        ],
        [("brief",), _documents("files"), _saves("All are documented", "--done")],
    )
    lease = ("--task", "Document each module in src/", "--tool-calls", "2", "--allow", "src/")
    stage.cl("run", *lease, "--", stage.program, code=EXIT_LEASE_RAN_OUT)
    say("\n2. You resume. A fresh agent gets a fresh lease and this brief, and finishes.")
    stage.cl("run", "--resume", "--", stage.program)
    stage.commit()


def _a_night(stage: _Stage) -> None:
    say("\n3. A night. Cycle 1 breaks the tests, and is undone. Cycle 2 waits out a usage limit,")
    say("   skips a test and says that it is done, which is handed back. Cycle 3 earns it.")
    stage.script(
        [("write", "prices.py", _BROKEN), _saves("Take 10 off every total")],
        [("usage-limit", "You've hit your 5-hour limit")],
        [
            ("write", "prices.py", _HALF_MENDED),
            ("write", "test_prices.py", _SKIPPING),
            _saves("Add an optional discount", "--done"),
        ],
        [
            ("write", "prices.py", _MENDED),
            ("write", "test_prices.py", _TESTS + _ONE_MORE_TEST),
            _saves("Total an empty basket too", "--done"),
        ],
    )
    gate = ("--gate", "python -B -m unittest")
    stage.cl("night", "Add a discount", *gate, "--worktree", "discount", "--no-sandbox")
    say("\n4. The morning. You read what it changed, and take it.")
    stage.cl("diff")
    stage.cl("accept")


class _Stage:
    """A repository with a home of its own, where the scripted agent is the only client."""

    def __init__(self, folder: Path) -> None:
        host = host_for(stand_in.RUNTIME)
        self.program, self._folder, self._repo = host.program, folder, folder / "repo"
        self._script = folder / "script.json"
        path = os.pathsep.join([str(folder / "bin"), *os.get_exec_path()])
        self._env = {"HOME": str(folder), "TMPDIR": str(folder), "PATH": path}
        agent = ["-I", "-u", "-m", f"{__package__}.demo_agent", str(self._script)]
        self._install(host.program, sys.executable, *agent)
        self._install("python", sys.executable)
        (folder / ".gitconfig").write_text("[user]\nname = demo\nemail = demo@example.com\n")
        (self._repo / "src").mkdir(parents=True)
        for name, content in _FILES.items():
            (self._repo / name).write_text(content)
        self._run(["git", "init", "--quiet"])
        self.commit()

    def _install(self, name: str, *argv: str) -> None:
        program = self._folder / "bin" / name
        program.parent.mkdir(exist_ok=True)
        program.write_text(f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n')
        program.chmod(0o755)

    def script(self, *launches: Sequence[Step]) -> None:
        self._script.write_text(json.dumps(launches))

    def commit(self) -> None:
        self._run(["git", "add", "--all"])
        self._run(["git", "commit", "--quiet", "--message", "Work so far"])

    def cl(self, *args: str, code: int = 0) -> None:
        say(f"   $ cl {shlex.join(args)}")
        self._run([sys.executable, "-I", "-u", "-m", "context_lifecycle", *args], code)

    def _run(self, argv: list[str], code: int = 0) -> None:
        with subprocess.Popen(
            argv,
            cwd=self._repo,
            env=self._env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        ) as process:
            for line in process.stdout or ():
                say("   " + line.rstrip().replace(str(self._folder), "~"))
                sys.stdout.flush()
        if process.returncode != code:
            raise CLError(f"The demo's `{shlex.join(argv)}` exited with {process.returncode}.")
