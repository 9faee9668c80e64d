"""Tallying the tests of a command that `cl` runs, while leaving the command as it was typed."""

from __future__ import annotations

import contextlib
import glob
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Self
from xml.etree.ElementTree import Element, ParseError

from context_lifecycle.secrets import redact
from context_lifecycle.testing import reports
from context_lifecycle.testing.printed import Printed, Results, add_up, note_outcome
from context_lifecycle.testing.tally import Tally, listed
from context_lifecycle.text import ending

_LARGEST_REPORT_BYTES = 1 << 26
_TOX_SECTIONS = ("testenv", "env_run_base", "tool.tox.env_run_base")
_SUREFIRE, _GRADLE = "target/surefire-reports/TEST-*.xml", "build/test-results/*/TEST-*.xml"
_MODULE_DEPTH = 4
_GRADLE_REUSES = re.compile(r"(?mi)^> Task \S*test\w* UP-TO-DATE|^\d+ actionable .* up-to-date")
_PASSING_LINES = re.compile(r"(?m)^(?:=== (?:RUN|PAUSE|CONT)| *--- PASS: |test .* \.\.\. ok$).*\n")


class Collector(Printed):
    """Give a command `variables`, `feed` this its output, and `poll` often while it runs.

    With `instrument`, the variables ask pytest for a report and Go for every test's name.
    """

    def __init__(self, folder: str, env: Mapping[str, str], instrument: bool = True) -> None:
        super().__init__()
        self._folder, self._env, self._instrument = folder, env, instrument
        self._taken: list[str] = []
        self._is_tallied = False
        self._tally: Tally | None = None
        self._old_reports, self._report = self._java_reports(), ""
        self.variables: dict[str, str] = {}

    def __enter__(self) -> Self:
        if self._instrument:
            self._report = f"{tempfile.mkdtemp(prefix='cl-tests-')}/pytest.xml"
            self.variables = _variables(self._env, self._report)
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.tally()
        finally:
            if self._report:
                shutil.rmtree(os.path.dirname(self._report), ignore_errors=True)

    def poll(self) -> None:
        """Moves pytest's report aside, since a second pytest in the command would overwrite it."""
        with contextlib.suppress(OSError):
            os.rename(self._report, aside := f"{self._report}.{len(self._taken)}")
            self._taken.append(aside)

    def tally(self) -> Tally | None:
        """Returns what the tests did, once the command has ended. A report outranks the output."""
        if not self._is_tallied:
            self._is_tallied = True
            self.poll()
            readings = {runner: [reading] for runner, reading in self.readings().items()}
            stopped_early = any(one.counts.stopped_early for one in readings.get("pytest", ()))
            if suites := _outermost(list(_suites(self._taken))):
                readings["pytest"] = [_reading(suite, stopped_early) for suite in suites]
            if suites := list(_suites(self._new_reports())):
                readings["maven"] = [_reading(suite, False) for suite in suites]
            self._tally = add_up(one for several in readings.values() for one in several)
        return self._tally

    def excerpt(self, characters: int = 2_000) -> str:
        """Returns a line that names the failing tests, and then the output's end, redacted."""
        tally = self.tally()
        names = f"Failing: {listed(tally.failures)}\n" if tally and tally.failures else ""
        end = redact(_PASSING_LINES.sub("", self.end())).strip()
        return names + ending(end, max(characters - len(names), characters // 2))

    def _java_reports(self) -> dict[str, int]:
        """Returns the modification time of each report of Maven and Gradle."""
        found = {}
        for depth in range(_MODULE_DEPTH):
            for pattern in (_SUREFIRE, _GRADLE):
                for path in glob.glob(f"{glob.escape(self._folder)}/{'*/' * depth}{pattern}"):
                    with contextlib.suppress(OSError):
                        found[path] = os.stat(path).st_mtime_ns
        return found

    def _new_reports(self) -> list[str]:
        """Maven leaves a deleted class's report behind. Gradle does not, but may reuse its last."""
        reuses = _GRADLE_REUSES.search(self.end())
        return [
            path
            for path, written in self._java_reports().items()
            if written != self._old_reports.get(path) or (reuses and "/test-results/" in path)
        ]


def _variables(env: Mapping[str, str], report: str) -> dict[str, str]:
    """Returns the user's own values of three variables, with what `cl` adds to each."""
    pytest = f"{shlex.quote(f'--junitxml={report}')} -o junit_family=xunit1"
    tox = ";".join(f"{section}.pass_env+=PYTEST_ADDOPTS" for section in _TOX_SECTIONS)
    return {
        "PYTEST_ADDOPTS": f"{env.get('PYTEST_ADDOPTS', '')} {pytest}".lstrip(),
        "TOX_OVERRIDE": f"{env.get('TOX_OVERRIDE', '')};{tox}".lstrip(";"),
        "GOFLAGS": f"{env.get('GOFLAGS') or _saved_go_flags(env)} -test.v".lstrip(),
    }


def _saved_go_flags(env: Mapping[str, str]) -> str:
    """Returns what `go env -w` saved, which the variable would hide."""
    try:  # outside the project, whose go.mod could make Go fetch and run another toolchain
        asked = subprocess.run(
            ["go", "env", "GOFLAGS"], cwd="/", env=env, capture_output=True, text=True, timeout=20
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return asked.stdout.strip()


def _suites(paths: list[str]) -> Iterator[Element]:
    """Yields each report's suite. One that is cut short or enormous leaves the printed lines."""
    for path in paths:
        with contextlib.suppress(OSError, ValueError, LookupError, ParseError):
            if os.path.isfile(path) and os.path.getsize(path) <= _LARGEST_REPORT_BYTES:
                with open(path, "rb") as file:
                    root = reports.parse(file.read())
                yield next(root.iter("testsuite"), root)


def _outermost(suites: list[Element]) -> list[Element]:
    """Drops the reports of a pytest that a test ran: their time lies within another's."""
    spans = {}
    for suite in suites:
        with contextlib.suppress(ValueError):
            began = datetime.fromisoformat(suite.get("timestamp", "")).timestamp()
            spans[suite] = began, began + float(suite.get("time", ""))
    return [
        suite
        for suite, (began, ended) in spans.items()
        if not any(start < began and ended <= end for start, end in spans.values())
    ]


def _reading(suite: Element, stopped_early: bool) -> Results:
    outcomes: dict[str, str] = {}
    for name, how in reports.outcomes(suite):
        note_outcome(outcomes, name, how)
    passed, failed, skipped = map(list(outcomes.values()).count, ("passed", "failed", "skipped"))
    return Results(Tally(passed, failed, skipped, (), stopped_early, names_all=True), outcomes)
