"""Whether a test run passed, from its exit code where that is its own, and else from its output."""

from __future__ import annotations

_END_CHARACTERS = 4_000
_NEVER_STARTED = ("not found", "No module named pytest", "no tests ran")
# For each result: the words beside a count, as in `2 failed` or `Failures: 2`; and how a line of
# the output begins.
_SIGNS = {
    "failed": (
        ("failed", "failing", "failure", "failures", "error", "errors", "fail"),
        ("FAIL", "--- FAIL", "not ok ", "test result: FAILED", "BUILD FAIL", "[INFO] BUILD FAIL"),
    ),
    "passed": (
        ("passed", "passing", "pass"),
        ("OK", "ok  ", "PASS", "BUILD SUCCESS", "All checks passed", "Success: no issues"),
    ),
}


def result_of_tests(output: str, *, failed: bool, exit_is_own: bool) -> str:
    """`passed`, `failed` or `unknown`. In `pytest | tail` the exit code is `tail`'s."""
    lines = _without_colour(output[-_END_CHARACTERS:]).strip().splitlines() or [""]
    if any(_shows("failed", line) for line in (lines[-1:] if exit_is_own else lines)):
        return "failed"
    if any(sign in lines[-1] for sign in _NEVER_STARTED):
        return "unknown"
    if exit_is_own:
        return "failed" if failed else "passed"
    counts_none = any(
        _counts(line).get(word) == 0 for line in lines for word in ("failures", "fail")
    )
    return "passed" if counts_none or any(_shows("passed", line) for line in lines) else "unknown"


def _without_colour(text: str) -> str:
    first, *rest = text.split("\x1b[")
    return first + "".join(piece.lstrip("0123456789;")[1:] for piece in rest)


def _shows(result: str, line: str) -> bool:
    words, beginnings = _SIGNS[result]
    return line.strip().startswith(beginnings) or any(map(_counts(line).get, words))


def _counts(line: str) -> dict[str, int]:
    """Each number under the word that it counts: the next in its clause, else the one before."""
    counts = {}
    for clause in line.lower().replace(";", ",").replace("|", ",").split(","):
        words = [word.strip(".:=()") for word in clause.split()]
        for at, word in enumerate(words):
            if word.isdecimal() and len(word) < 10:
                counts[words[at + 1] if words[at + 1 :] else words[at - 1]] = int(word)
    return counts
