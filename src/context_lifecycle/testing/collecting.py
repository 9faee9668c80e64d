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
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import NamedTuple, Self
from xml.etree.ElementTree import Element, ParseError

from context_lifecycle.secrets import redact
from context_lifecycle.testing import reports
from context_lifecycle.testing.counts import PrintedCounts, may_hold, without_colour
from context_lifecycle.testing.tally import Tally
from context_lifecycle.text import ending, listed

_BLOCK_BYTES = 1 << 20
_END_CHARACTERS = 64_000
_MOST_NAMES = 200_000
_WORST_FIRST = ("failed", "passed", "skipped")

# What Cargo adds to a name. A doctest's line moves with every edit above it.
_NOT_OF_THE_NAME = re.compile(r" \(line \d+\).*| - should panic$")

_LARGEST_REPORT_BYTES = 1 << 26
_TOX_SECTIONS = ("testenv", "env_run_base", "tool.tox.env_run_base")
_SUREFIRE, _GRADLE = "target/surefire-reports/TEST-*.xml", "build/test-results/*/TEST-*.xml"
_MODULE_DEPTH = 4
_GRADLE_REUSES = re.compile(r"(?mi)^> Task \S*test\w* UP-TO-DATE|^\d+ actionable .* up-to-date")
_PASSING_LINES = re.compile(r"(?m)^(?:=== (?:RUN|PAUSE|CONT)| *--- PASS: |test .* \.\.\. ok$).*\n")


# Reading a command's output as it streams: the counts, the tests' names, and its end.


class _Names(NamedTuple):
    """The lines in which a runner names its tests.

    A pattern's one named group says what it found: a test that `passed`, `failed` or was
    `skipped`; the `file` of the tests that follow; the `package` of those that came before; or
    a package that is `unbuilt`.
    """

    signs: tuple[str, ...]  # output that holds none of these need not be searched
    patterns: tuple[str, ...]


_NAMES = {
    "pytest": _Names(
        ("\nFAILED ", "\nERROR "),
        (r"(?:FAILED|ERROR) (?P<failed>[^\s\[(]+\.\w+(?:::[^\s\[]+(?:\[.*?\])?)?)(?: - .*)?$",),
    ),
    "unittest": _Names(
        ("\nFAIL: ", "\nERROR: ", "\nUNEXPECTED"),
        (r"(?:FAIL|ERROR|UNEXPECTED SUCCESS): (?P<failed>\w+ \([\w.]+\))",),
    ),
    "node": _Names(
        ("not ok ", "\ntest at "),
        (
            # A suite fails with its test, and is no failure of its own.
            r" *not ok \d+ - (?!.*# TODO|(?:.*\n){2,5} *failureType: 'subtestsF)(?P<failed>.+)",
            r"test at .*\n✖ (?P<failed>.+?)(?: \([\d.]+ms\))?$",
        ),
    ),
    "vitest": _Names((" FAIL  ",), (r" FAIL  (?P<failed>.+?)(?: \[ .* \])?$",)),
    "jest": _Names(
        ("  ● ",),
        (r" ?FAIL +(?P<file>.+?)(?: \([\d.]+ s\))?$", r"  ● (?!Console$)(?P<failed>\S.*)"),
    ),
    "mocha": _Names((" failing\n",), (r"  \d+\) (?P<failed>(?:.+\n {7,}){0,9}?.+):$",)),
    "go": _Names(
        ("--- PASS", "--- FAIL", "--- SKIP", "\nok  \t", "\nFAIL\t"),
        (
            r" *--- PASS: (?P<passed>\S+)",
            r" *--- FAIL: (?P<failed>\S+)",
            r" *--- SKIP: (?P<skipped>\S+)",
            r"FAIL\t(?P<unbuilt>\S+) \[\w+ failed\]",
            r"(?:ok  |FAIL)\t(?P<package>\S+)\t",
        ),
    ),
    "cargo": _Names(
        (" ... ", "deps/", "Doc-tests", "\n---- ", "\nerror: could not compile"),
        (
            r" +Running .*deps/(?P<file>\w+)-\w+\)$",
            r" +Doc-tests (?P<file>\S+)$",
            r"test (?P<passed>.+) \.\.\. ok$",
            r"test (?P<failed>.+) \.\.\. FAILED$",
            r"test (?P<skipped>.+) \.\.\. ignored",
            r"---- (?P<failed>.+) stdout ----$",
            r"error: could not compile `(?P<unbuilt>.+?)`",
        ),
    ),
    "rspec": _Names(("\nrspec ",), (r"rspec \S+ # (?P<failed>.+)",)),
    "ctest": _Names(
        (" Test ",),
        (
            r" *\d+/\d+ Test +#\d+: (?P<passed>.+?) \.* +Passed ",
            r" *\d+/\d+ Test +#\d+: (?P<skipped>.+?) \.*\*{3}(?:Skipped|Not Run \(Disabled)",
            r" *\d+/\d+ Test +#\d+: (?P<failed>.+?) \.*\*{3}(?!Skipped|Not Run \(Disabled)",
        ),
    ),
    "maven": _Names(("<<< ",), (r"(?:\[ERROR\] )?(?P<failed>\S+) (?:--)? Time elapsed: .*<<< ",)),
    "dotnet": _Names(("\n  Failed ",), (r"  Failed (?P<failed>.+) \[[^\]]*s\]$",)),
}


class Results(NamedTuple):
    """What one runner, or one report, says."""

    counts: Tally
    outcomes: dict[str, str]


def note_outcome(outcomes: dict[str, str], name: str, how: str) -> None:
    """Names repeat, as when a test fails and then its teardown does. The worst outcome stays."""
    outcomes[name] = min(how, outcomes.get(name, how), key=_WORST_FIRST.index)


def add_up(readings: Iterable[Results]) -> Tally | None:
    """Returns one tally for all the runners that a command ran, or None if it ran none."""
    readings, outcomes = list(readings), dict[str, str]()
    for reading in readings:
        for name, how in reading.outcomes.items():
            note_outcome(outcomes, name, how)
    parts = [reading.counts for reading in readings]
    total = Tally(
        passed=sum(part.passed for part in parts),
        failed=sum(part.failed for part in parts),
        skipped=sum(part.skipped for part in parts),
        stopped_early=any(part.stopped_early for part in parts),
        names_all=all(part.names_all for part in parts),
    )
    return total.with_outcomes(outcomes) if parts else None


class _NameReader:
    """Collects the names that one runner prints."""

    def __init__(self, names: _Names) -> None:
        self._names, self._file = names, ""
        self._placed: dict[str, str] = {}
        self._unplaced: dict[str, str] = {}  # their package may still follow
        self._lines_read = 0

    def read(self, text: str, data: bytes) -> None:
        signs = (sign.encode() for sign in self._names.signs)
        if self._lines_read > _MOST_NAMES or not any(
            may_hold(data, s) and s in data for s in signs
        ):
            return
        found = (re.finditer(rf"(?m)\n(?=.{{0,999}}$){one}", text) for one in self._names.patterns)
        for line in sorted((line for lines in found for line in lines), key=re.Match.start):
            kind = str(line.lastgroup)
            self._note(kind, " ".join(_NOT_OF_THE_NAME.sub("", line[kind]).split()))

    def _note(self, kind: str, name: str) -> None:
        if kind == "file":
            self._file = f"{name}::"
        elif kind == "package":
            for test, how in self._unplaced.items():
                note_outcome(self._placed, f"{name}::{test}", how)
            self._unplaced.clear()
        elif kind == "unbuilt":
            self._placed[name] = "failed"
        else:
            self._lines_read += 1
            note_outcome(self._unplaced, self._file + name, kind)

    def outcomes(self) -> dict[str, str]:
        return self._placed | self._unplaced


class Printed:
    """Reads output of any length in bounded memory."""

    def __init__(self) -> None:
        self._unread = bytearray()
        self._end = ""
        self._counts = PrintedCounts()
        self._names = {runner: _NameReader(names) for runner, names in _NAMES.items()}

    def feed(self, data: bytes) -> None:
        self._unread += data
        if len(self._unread) >= _BLOCK_BYTES:
            self._read(self._unread.rfind(b"\n") + 1 or len(self._unread))

    def _read(self, size: int) -> None:
        text = without_colour(self._unread[:size].decode(errors="replace"))
        del self._unread[:size]
        self._end = (self._end + text[-_END_CHARACTERS:])[-_END_CHARACTERS:]
        text = f"\n{text}"
        self._counts.read(data := text.encode())
        for reader in self._names.values():
            reader.read(text, data)

    def end(self) -> str:
        """Returns the end of the output, without colour."""
        self._read(len(self._unread))
        return self._end

    def readings(self) -> dict[str, Results]:
        self._read(len(self._unread))
        by_runner = self._counts.by_runner()
        return {runner: self._reading(runner, counts) for runner, counts in by_runner.items()}

    def _reading(self, runner: str, counts: dict[str, int]) -> Results:
        passed, failed, skipped = counts["passed"], counts["failed"], counts["skipped"]
        # A test may print what looks like a failure's name. The runner's own count decides.
        named = self._names[runner].outcomes()
        outcomes = {name: how for name, how in named.items() if failed or how != "failed"}
        if runner == "unittest" and 0 < len(outcomes) < failed:  # it counts each failing subtest
            failed = len(outcomes)
            passed = max(counts["total"] - failed - skipped, 0)
        # Without its verbose flag, Go prints nothing about a test that passes.
        stopped_early = bool(counts["stopped"]) or (runner == "go" and not passed + skipped)
        names_all = len(outcomes) == passed + failed + skipped
        return Results(Tally(passed, failed, skipped, (), stopped_early, names_all), outcomes)


# Collecting a tally from the output and the reports.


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
