"""Whether a test run passed, from its exit code where that is its own, and else from its output."""

from __future__ import annotations

import re

_END_CHARACTERS = 4_000
_COLOUR = r"\x1b\[[\d;]*m"
_NEVER_STARTED = r"command not found|: not found$|No module named (?:pytest|unittest)|no tests ran"
_FAILED = (
    r"\b[1-9]\d* (?:failed|failing|failures?|errors?)\b|\b(?:Failures|Errors|Failed): +[1-9]"
    r"|^(?:--- )?FAIL(?:ED|URES)?\b|^not ok |^\S fail [1-9]|test result: FAILED|BUILD FAIL"
)
_PASSED = (
    r"\b[1-9]\d* (?:passed|passing)\b|\b0 failures\b|\b(?:Failures|Failed): +0\b|^\S fail 0"
    r"|^(?:OK\b|ok {2}|PASS$)|test result: ok|BUILD SUCCESS|All checks passed|^Success: no issues"
)


def result_of_tests(output: str, *, failed: bool, exit_is_own: bool) -> str:
    """`passed`, `failed` or `unknown`. In `pytest | tail` the exit code is `tail`'s."""
    end = re.sub(_COLOUR, "", output[-_END_CHARACTERS:]).strip()
    summary = end.rpartition("\n")[2] if exit_is_own else end
    if re.search(_FAILED, summary, re.MULTILINE):
        return "failed"
    if re.search(_NEVER_STARTED, end.rpartition("\n")[2]):
        return "unknown"
    if exit_is_own:
        return "failed" if failed else "passed"
    return "passed" if re.search(_PASSED, end, re.MULTILINE) else "unknown"
