"""The counts that test runners print, and whether a command that an agent ran passed.

The hook reads an agent's test runs with this, so it does without `re`.
"""

from __future__ import annotations

from context_lifecycle.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping
    from typing import Any

_LINE_BYTES = 1_000
_COUNTED_CHARACTERS = 200_000
_END_CHARACTERS = 4_000
_AS_ZEROS = bytes.maketrans(b"123456789", b"000000000")


class CountLine(Record):
    """A line that counts tests. In `signs` and `starts`, 0 stands for any digits."""

    runner: str
    signs: str  # the line holds one of these, which `|` separates
    starts: str  # and begins with one of these, once its spaces are single
    means: str = ""  # what each such line counts once; if empty, it states its own numbers


_PYTEST = "0 passed|0 failed|0 error|0 skipped|0 xfailed|0 xpassed|0 deselected|no tests ran"
_NODE = "pass 0|fail 0|cancelled 0|skipped 0|todo 0"
_MAVEN = "Tests run: 0, Failures: 0, Errors: 0, Skipped: 0"
_CTEST = "0/0 Test #"
_COUNT_LINES = [
    CountLine(runner=runner, signs=signs, starts=starts, means="".join(means))
    for runner, signs, starts, *means in (
        ("pytest", "0.00s| in 0s| in 0.0s|0 seconds", _PYTEST),
        ("pytest", "! stopping after|Interrupt", "!", "stopped"),
        ("pytest", "ERROR collecting", "_", "stopped"),
        ("unittest", "Ran 0", "Ran 0 test"),
        ("unittest", "OK (|FAILED (", "OK (|FAILED ("),
        ("node", _NODE, "|".join(f"{mark} {s}\n" for mark in "#ℹ" for s in _NODE.split("|"))),
        ("vitest", "Tests  0", "Tests 0"),
        ("vitest", " [ ", "FAIL ", "failed"),  # a file that could not be loaded
        ("jest", "Tests:  ", "Tests: 0"),
        ("jest", "Test suite failed to run", "●", "failed"),
        ("mocha", "0 passing (|0 failing|0 pending", "0 passing (|0 failing\n|0 pending\n"),
        ("go", "--- PASS: ", "--- PASS: ", "passed"),
        ("go", "--- FAIL: ", "--- FAIL: ", "failed"),
        ("go", "--- SKIP: ", "--- SKIP: ", "skipped"),
        ("go", "[build failed]|[setup failed]", "FAIL ", "failed stopped"),
        ("go", "panic: ", "panic: ", "stopped"),
        ("cargo", "test result: ", "test result: "),
        ("cargo", "error: could not compile", "error: could not compile", "failed stopped"),
        ("cargo", "error: test failed", "error: test failed", "stopped"),
        ("rspec", "0 example", "0 example, 0 fail|0 examples, 0 fail"),
        ("ctest", "  Passed ", _CTEST, "passed"),
        ("ctest", "***Failed|***Exception|***Timeout|***Not Run  ", _CTEST, "failed"),
        ("ctest", "***Skipped|***Not Run (Disabled)", _CTEST, "skipped"),
        ("maven", "Tests run: 0", f"{_MAVEN}\n|{_MAVEN}, Flakes"),
        ("dotnet", "!  - Failed:", "Passed! -|Failed! -"),
    )
]
_FAILED = ("failed", "failing", "failure", "failures", "error", "errors", "fail")
_PASSED = ("passed", "passing", "pass")
_MEANINGS = {
    **dict.fromkeys((*_PASSED, "xpassed"), "passed"),
    **dict.fromkeys((*_FAILED, "cancelled", "successes"), "failed"),
    **dict.fromkeys(("skipped", "xfailed", "pending", "ignored", "todo"), "skipped"),
    **dict.fromkeys(("test", "tests", "example", "examples", "run"), "total"),
}
# What linters, build tools and other runners say: the words beside a count, and how a line begins.
_VERDICTS = {
    "failed": (
        _FAILED,
        ("FAIL", "--- FAIL", "not ok ", "BUILD FAIL", "[INFO] BUILD FAIL", "error: test failed"),
    ),
    "passed": (
        _PASSED,
        ("OK", "ok  ", "PASS", "BUILD SUCCESS", "All checks passed", "Success: no issues"),
    ),
}
_NEVER_STARTED = ("not found", "No module named pytest", "no tests ran")


class PrintedCounts:
    """Adds up what each runner has printed. `make test` names no runner, so all are tried."""

    def __init__(self) -> None:
        self._sums: dict[str, dict[str, int]] = {}

    def read(self, data: bytes) -> None:
        """Takes whole lines in UTF-8, without colour."""
        zeroed = data.translate(_AS_ZEROS)
        for row in _COUNT_LINES:
            for line in _lines_of(row, data, zeroed):
                sums = self._sums.setdefault(row.runner, {})
                stated = [(_MEANINGS.get(word, ""), n) for word, n in _numbers(line).items()]
                for meaning, number in [(one, 1) for one in row.means.split()] or stated:
                    sums[meaning] = sums.get(meaning, 0) + number

    def by_runner(self) -> dict[str, dict[str, int]]:
        """Returns `passed`, `failed`, `skipped` and `stopped` for each runner that was seen."""
        found = {}
        for runner, sums in self._sums.items():
            if sums.keys() != {"stopped"} and (runner != "unittest" or "total" in sums):
                counts = {key: sums.get(key, 0) for key in ("failed", "skipped", "stopped")}
                rest = max(sums.get("total", 0) - counts["failed"] - counts["skipped"], 0)
                found[runner] = {"total": sums.get("total", 0), "passed": rest} | counts | sums
        return found


def _lines_of(row: CountLine, data: bytes, zeroed: bytes) -> Iterator[str]:
    starts = tuple(row.starts.split("|"))
    for sign in row.signs.encode().split(b"|"):
        end = 0 if may_hold(zeroed, sign) else len(data)
        while (at := zeroed.find(sign, end)) >= 0:
            start, end = data.rfind(b"\n", 0, at) + 1, data.find(b"\n", at) + 1 or len(data)
            if end - start <= _LINE_BYTES and _shape(zeroed[start:end]).startswith(starts):
                yield data[start:end].decode()


def may_hold(data: bytes, sign: bytes) -> bool:
    """Looks for the sign's single bytes, which is many times quicker on a flood of output."""
    return all(byte in data for byte in sign)


def _shape(zeroed: bytes) -> str:
    """Returns the line without pytest's `===` or Maven's `[INFO]`, and with each number as 0."""
    line = " ".join(zeroed.decode().split()).strip("= ")
    while "00" in line:
        line = line.replace("00", "0")
    return (line.partition("] ")[2] if line.startswith("[") else line) + "\n"


def _numbers(line: str) -> dict[str, int]:
    """Returns each number under the word that it counts: the next one, else the one before."""
    line = line.lower().replace("expected failures", "xfailed").replace("=", " ")
    numbers = {}
    for clause in line.replace(";", ",").replace("|", ",").split(","):
        words = [word.strip(".:)") for word in clause.split()]
        for at, word in enumerate(words):
            if word.isdecimal() and len(word) < 10:
                numbers[words[at + 1 if words[at + 1 :] else at - 1].lstrip("(")] = int(word)
    return numbers


def without_colour(text: str) -> str:
    """Returns the text without a terminal's control sequences, and with plain line ends."""
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    first, *rest = text.split("\x1b[") if "\x1b" in text else [text]
    return first + "".join([piece.lstrip("0123456789;?")[1:] for piece in rest])


def counts_in(output: str) -> dict[str, Any]:
    """Returns the counts in a command's output as the journal keeps them; empty with none."""
    counts = PrintedCounts()
    counts.read(without_colour(output[-_COUNTED_CHARACTERS:]).encode(errors="replace"))
    runners = counts.by_runner()
    keys = ("passed", "failed", "skipped")
    sums = {key: sum(one[key] for one in runners.values()) for key in keys}
    return {**sums, "runner": " ".join(sorted(runners))} if runners else {}


def result_of_tests(
    output: str, counts: Mapping[str, Any], *, failed: bool, exit_is_own: bool
) -> str:
    """Returns `passed`, `failed` or `unknown`. In `pytest | tail` the exit code is `tail`'s."""
    lines = without_colour(output[-_END_CHARACTERS:]).strip().splitlines() or [""]
    if any(_shows("failed", line) for line in (lines[-1:] if exit_is_own else lines)):
        return "failed"
    if any(sign in lines[-1] for sign in _NEVER_STARTED):
        return "unknown"
    if exit_is_own:
        return "failed" if failed else "passed"
    if counts.get("failed"):
        return "failed"
    # A runner that crashes, or fails in a later suite, may have printed nothing but passes.
    has_passed = counts.get("passed") or any(_shows("passed", line) for line in lines)
    return "passed" if has_passed and not failed else "unknown"


def _shows(result: str, line: str) -> bool:
    words, beginnings = _VERDICTS[result]
    return line.strip().startswith(beginnings) or any(map(_numbers(line).get, words))


def covers(later: Mapping[str, Any] | None, earlier: Mapping[str, Any] | None) -> bool:
    """Tells whether a run with the `later` counts was as wide as one with the `earlier` counts."""
    if not earlier:
        return True
    if not later or not set(earlier["runner"].split()) <= set(later["runner"].split()):
        return False
    return bool(later["passed"] + later["failed"] >= earlier["passed"] + earlier["failed"])
