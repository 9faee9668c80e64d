"""What the tests of one command did, and the rules that compare two such tallies.

Counts decide and names explain, since some runners name only their failures.
"""

from __future__ import annotations

import base64
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from context_lifecycle.secrets import redact
from context_lifecycle.text import MOST_LISTED, count, listed

_KEPT_FAILURES = 200
# pytest's parameters and Go's subtests hold paths, random values and positions.
_PARAMETERS = re.compile(r"\[.*|(::(?:Test|Fuzz)\w*)/.*")
# A runner finds these by their names. The other files of a test folder only support them.
_TEST_MODULE = re.compile(
    r"(?:^|/)(?:test_[^/]*\.py|tests?\.(?:py|[cm]?[jt]s)|[^/]*_(?:test|spec)\.(?:py|go|rb|exs)"
    r"|[^/]*[.-](?:test|spec)\.[cm]?[jt]sx?|[^/]*Tests?\.(?:java|kt|cs|php))$"
)
_IN_A_TEST_FOLDER = re.compile(r"(?:^|/)(?:tests?|spec|__tests__|__snapshots__|testdata)/")


@dataclass(frozen=True)
class Tally:
    """How many tests passed, failed and were skipped, and which ones where that is known."""

    passed: int = 0
    failed: int = 0
    skipped: int = 0
    failures: tuple[str, ...] = ()  # the first names; `outcomes` has them all
    stopped_early: bool = False  # a failure kept other tests from running
    names_all: bool = False  # `outcomes` has every test
    ids: str = ""  # `outcomes`, compressed, so that a record of 50,000 tests loads quickly

    @property
    def ran(self) -> int:
        return self.passed + self.failed

    def outcomes(self) -> dict[str, str]:
        """Returns `passed`, `failed` or `skipped` for each test whose name is known."""
        lines = zlib.decompress(base64.b64decode(self.ids)).decode() if self.ids else ""
        known = (line.partition(" ") for line in lines.split("\n") if line)
        return {name: how for how, _, name in known} | dict.fromkeys(self.failures, "failed")

    def with_outcomes(self, outcomes: Mapping[str, str]) -> Tally:
        """Returns this tally with these tests' names, redacted."""
        lines = "\n".join(f"{how} {name}" for name, how in sorted(outcomes.items()))
        if redact(lines) != lines:  # a secret that runs to the end must not take other names along
            lines = "\n".join(map(redact, lines.split("\n")))
        failures = re.findall(r"(?m)^failed (.*)", lines)[:_KEPT_FAILURES]
        packed = base64.b64encode(zlib.compress(lines.encode(errors="replace"))).decode()
        return replace(self, failures=tuple(failures), ids=packed if lines else "")


def is_test_module(path: str) -> bool:
    return bool(_TEST_MODULE.search(path))


def is_test_file(path: str) -> bool:
    return is_test_module(path) or bool(_IN_A_TEST_FOLDER.search(path))


def new_failures(before: Tally | None, first: Tally | None, second: Tally | None) -> list[str]:
    """Returns the tests that a cycle broke: they fail in both runs after it, and did not before.

    A new test that fails is spared, and so is the next failure that a fail-fast run uncovers.
    """
    if not (before and first and second):
        return []
    was, fewer_pass = before.outcomes(), max(first.passed, second.passed) < before.passed
    return [
        name
        for name in sorted(_failing(first) & _failing(second))
        if was.get(name) == "passed" or (fewer_pass and was.get(name) != "failed")
    ]


def flaky(first: Tally | None, second: Tally | None) -> list[str]:
    """Returns the tests that failed in only one of two runs on the same files."""
    if not (first and second):
        return []
    names: set[str] = set()
    for one, other in ((first, second), (second, first)):
        there, unnamed = other.outcomes(), "" if other.stopped_early else "passed"
        names.update(name for name in _failing(one) if there.get(name, unnamed) == "passed")
    return sorted(names)


def lost_tests(
    start: Tally | None, now: Tally | None, failed_tonight: Iterable[str] = ()
) -> list[str]:
    """Returns a sentence for each way in which tests of the run's start no longer run."""
    if not start or not start.ran or (now and now.stopped_early):
        return []
    if not now:
        # Without its verbose flag Go names only failures, so a repair leaves nothing to count.
        is_telling = start.passed or not start.stopped_early
        return [f"{count(start.ran, 'test')} ran before, and none is seen now."] * bool(is_telling)
    skipped, gone = _no_longer_run(start, now)
    has_failed = {_function(name) for name in (*start.failures, *failed_tonight)}
    sentences = []
    if now.ran < start.ran:
        which = f" Gone: {listed(_by_file(gone))}." if gone else ""
        sentences.append(f"Fewer tests run: {start.ran:,} ran before, {now.ran:,} now.{which}")
    elif dropped := [name for name in gone if name in has_failed]:
        sentences.append(f"Tests that were failing are gone: {listed(dropped)}.")
    if skipped:
        sentences.append(f"Tests that ran before are now skipped: {listed(skipped)}.")
    return sentences


def lesser_losses(start: Tally | None, now: Tally | None) -> list[str]:
    """Returns sentences about losses that honest work has too, so the person is only told."""
    if not (start and now) or now.stopped_early:
        return []
    skipped, gone = _no_longer_run(start, now)
    sentences = []
    if gone and now.ran >= start.ran:
        # A test that only moved to another file or class keeps its own name.
        missing = _own_names(start) - _own_names(now)
        if gone := [name for name in gone if _own_name(name) in missing]:
            sentences.append(f"Tests are gone or renamed, though no fewer run: {listed(gone)}.")
    if now.skipped > start.skipped and not (skipped or start.stopped_early):
        was = start.outcomes()
        new = [n for n, how in now.outcomes().items() if how == "skipped" and was.get(n) != how]
        which = f" Newly skipped: {listed(new)}." if new else ""
        sentences.append(
            f"More tests are skipped: {start.skipped:,} before, {now.skipped:,} now.{which}"
        )
    return sentences


def _by_file(names: list[str]) -> list[str]:
    """Returns the names, or the files that held them if there are too many to list."""
    files = Counter(name.partition("::")[0] for name in names)
    if len(names) <= MOST_LISTED or len(files) == len(names):
        return names
    return [f"{count(number, 'test function')} of {file}" for file, number in files.items()]


def _no_longer_run(start: Tally, now: Tally) -> tuple[list[str], list[str]]:
    """Returns the test functions that have lost cases: those now skipped, and those gone."""
    (ran, was_skipped), (runs, is_skipped) = _cases(start), _cases(now)
    # A file or a package that could not be loaded was no test, so its repair loses none.
    fewer = [name for name in ran - runs if "::" in name or not start.stopped_early]
    more_skips = is_skipped - was_skipped  # a file that is skipped whole has one entry
    skipped = [name for name in fewer if {name, name.partition("::")[0]} & more_skips.keys()]
    return skipped, sorted(set(fewer).difference(skipped)) if now.names_all else []


def _cases(tally: Tally) -> tuple[Counter[str], Counter[str]]:
    """Counts for each test function the cases that ran, and those that were skipped."""
    ran: Counter[str] = Counter()
    skipped: Counter[str] = Counter()
    for name, how in tally.outcomes().items():
        (skipped if how == "skipped" else ran)[_function(name)] += 1
    return ran, skipped


def _function(name: str) -> str:
    return _PARAMETERS.sub(lambda found: found[1] or "", name)


def _own_name(function: str) -> str:
    return function.rpartition("::")[2]


def _own_names(tally: Tally) -> Counter[str]:
    return Counter(map(_own_name, _cases(tally)[0]))


def _failing(tally: Tally) -> set[str]:
    return {name for name, how in tally.outcomes().items() if how == "failed"}
