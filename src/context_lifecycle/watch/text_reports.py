"""The failures in TAP and in Maven's summaries. Only verdicts count, never names or output."""

from __future__ import annotations

import re
from collections.abc import Sequence

_TAP_VERSION = re.compile(r"TAP version \d+\s*$")
_TAP_PLAN = re.compile(r"1\.\.(\d+)\s*(#.*)?$")
_TAP_RESULT = re.compile(r"(not )?ok\b")
_TAP_EXCUSED = re.compile(r"(?i)(?<!\\)#\s*(todo|skip)")
_MAVEN_PREFIX = r"(?:[\d:.TZ+ \[\]-]*\[[A-Z]+\] +|\s*\[(?:junit|testng)\] )?"  # a time, a level
_MAVEN_COUNTS = re.compile(rf"{_MAVEN_PREFIX}Tests run: \d+, Failures: (\d+), Errors: (\d+)")
_MAVEN_BROKEN_BUILD = re.compile(rf"{_MAVEN_PREFIX}BUILD FAILURE\s*$")
_MAVEN_BROKEN_TEST = re.compile(r"Time elapsed: .* <<< (FAILURE|ERROR)!\s*$")


def failures(name: str, lines: Sequence[str], *, is_whole: bool) -> list[str] | None:
    """One line for each. None if this is no test report; ValueError if it stops short."""
    has_results = any(map(_TAP_RESULT.match, lines))
    is_tap = any(map(_TAP_VERSION.match, lines)) or (has_results and _plans(lines))
    if is_tap or name.endswith(".tap"):
        return _in_tap(lines, is_whole)
    return _in_maven(lines) if any(map(_MAVEN_COUNTS.match, lines)) else None


def _plans(lines: Sequence[str]) -> list[int]:
    return [int(plan[1]) for plan in map(_TAP_PLAN.match, lines) if plan]


def _in_tap(lines: Sequence[str], is_whole: bool) -> list[str]:
    """What is indented is a subtest, which its parent answers for, or a test's own output."""

    def is_failure(line: str) -> bool:
        is_red = line.startswith("not ok") and not _TAP_EXCUSED.search(line)
        return is_red or line.startswith("Bail out!")

    if any(map(is_failure, lines)):
        return [line.strip() for line in lines if is_failure(line.strip())]
    ran, plans = len(list(filter(_TAP_RESULT.match, lines))), _plans(lines)
    if is_whole and not plans:
        raise ValueError("its TAP has no plan")
    if is_whole and ran < sum(plans):
        raise ValueError(f"its TAP has {ran} of the {sum(plans)} planned tests")
    return []


def _in_maven(lines: Sequence[str]) -> list[str]:
    """A module's total outranks its classes' counts, which include attempts that were retried."""
    counts = [found for found in map(_MAVEN_COUNTS.match, lines) if found]
    totals = [found for found in counts if "Time elapsed" not in found.string] or counts
    verdicts = [found.string for found in totals if int(found[1]) or int(found[2])]
    verdicts += filter(_MAVEN_BROKEN_BUILD.match, lines)
    tests = [ln for ln in lines if _MAVEN_BROKEN_TEST.search(ln) and not _MAVEN_COUNTS.match(ln)]
    return [*tests, *verdicts] if verdicts else []
