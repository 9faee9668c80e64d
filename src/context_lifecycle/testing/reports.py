"""The reports that test runners write: XML in several formats, TAP and Maven's summaries.

Only verdicts count, never what a test is called or what it printed.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

_DECLARATION = re.compile(r"\s*<\?xml\b[^>]*?(?:encoding=[\"']([\w.-]+)[^>]*)?\?>")
# Runners copy a test's colour codes and control characters in, which XML does not allow.
_COLOUR = re.compile(r"(?i)(?:\x1b|&#0*27;|&#x0*1b;|#x1b)\[[\d;]*m")
_CONTROL = re.compile(
    r"(?i)[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
    r"|&#(?:x0*(?:[0-8bcef]|1[\da-f]|fff[ef])|0*(?:[0-8]|1[124-9]|2\d|3[01]));"
)
_EXCUSED_YET_COUNTED = ("failure", "flakyFailure", "flakyError")
_TAP_VERSION = re.compile(r"TAP version \d+\s*$")
_TAP_PLAN = re.compile(r"1\.\.(\d+)\s*(#.*)?$")
_TAP_RESULT = re.compile(r"(not )?ok\b")
_TAP_EXCUSED = re.compile(r"(?i)(?<!\\)#\s*(todo|skip)")
_MAVEN_PREFIX = r"(?:[\d:.TZ+ \[\]-]*\[[A-Z]+\] +|\s*\[(?:junit|testng)\] )?"  # a time, a level
_MAVEN_COUNTS = re.compile(rf"{_MAVEN_PREFIX}Tests run: \d+, Failures: (\d+), Errors: (\d+)")
_MAVEN_BROKEN_BUILD = re.compile(rf"{_MAVEN_PREFIX}BUILD FAILURE\s*$")
_MAVEN_BROKEN_TEST = re.compile(r"Time elapsed: .* <<< (FAILURE|ERROR)!\s*$")


class Format(NamedTuple):
    results: str  # the tags of the elements that hold a verdict
    has_failed: Callable[[Element], bool]
    counters: str  # attributes that count failures, for a report that names none
    containers: str = ""  # what can fail with no test failing, as when its set-up does


def _stating(attribute: str, *failures: str) -> Callable[[Element], bool]:
    return lambda result: result.get(attribute, "").lower() in failures


def _junit_has_failed(result: Element) -> bool:
    """Node gives a failing `todo` test both a `skipped` and a `failure`."""
    is_todo = any(skipped.get("type") == "todo" for skipped in result.findall("skipped"))
    return not is_todo and any(child.tag in ("failure", "error") for child in result)


def _nunit_has_failed(result: Element) -> bool:
    """Before 2.5 there was only `success`."""
    stated = result.get("result") or ("Failed" if result.get("success") == "False" else "")
    return stated in ("Failed", "Failure", "Error", "NotRunnable", "Cancelled")


def _failsafe_has_failed(summary: Element) -> bool:
    counts = (summary.findtext(tag, "").strip("0 ") for tag in ("failures", "errors"))
    return any(counts) or summary.get("timeout") == "true" or summary.get("result") == "255"


_JUNIT = Format("testcase", _junit_has_failed, "failures errors", "testsuite testsuites")
_NUNIT = Format("test-case", _nunit_has_failed, "failed failures errors", "test-suite test-run")
_XUNIT = Format("test error", lambda e: e.tag == "error" or e.get("result") == "Fail", "failed")
_FORMATS = {  # by the root's tag
    "testsuites": _JUNIT,
    "testsuite": _JUNIT,
    "TestRun": Format(  # TRX
        "UnitTestResult TestResult TestResultAggregation WebTestResult",
        _stating("outcome", "failed", "error", "timeout", "aborted"),
        "failed error timeout aborted",
        "ResultSummary",
    ),
    "test-run": _NUNIT,
    "test-results": _NUNIT,
    "assemblies": _XUNIT,
    "assembly": _XUNIT,
    "testng-results": Format("test-method", _stating("status", "fail"), "failed"),
    "failsafe-summary": Format("failsafe-summary", _failsafe_has_failed, ""),
}


def parse(content: bytes) -> Element:
    """Returns the document without namespaces. One that declares an entity raises ValueError."""
    from defusedxml.ElementTree import fromstring

    encoding = json.detect_encoding(content)  # by its BOM or its zero bytes
    text = content.decode(encoding, "replace")
    if declared := _DECLARATION.match(text):
        if encoding == "utf-8" and declared[1] and "16" not in declared[1]:
            text = content.decode(declared[1], "replace")
        text = text[declared.end() :]
    if "<![CDATA[" not in text:
        text = text.replace("]]>", "]]&gt;")
    root: Element = fromstring(_CONTROL.sub("", _COLOUR.sub("", text)).lstrip())
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


def outcomes(suite: Element) -> Iterator[tuple[str, str]]:
    """Yields the name and the outcome of each test in a JUnit report."""
    for case in suite.iter("testcase"):
        unfailed = "passed" if case.find("skipped") is None else "skipped"
        yield _test_id(case), "failed" if _junit_has_failed(case) else unfailed


def _test_id(case: Element) -> str:
    """Returns the name that pytest's command line takes, where the report says which file."""
    file, owner, name = case.get("file", ""), case.get("classname", ""), case.get("name", "")
    if file and not owner:  # the whole file was skipped, or could not be loaded
        return file
    if file.endswith(".py"):
        # An inherited test's file is its base class's, so then the module is found by its case.
        module = file.removesuffix(".py").replace("/", ".")
        if not f"{owner}.".startswith(f"{module}."):
            module = re.sub(r"\.[A-Z].*", "", owner)
            file = f"{module.replace('.', '/')}.py"
        owner = file + owner.removeprefix(module).replace(".", "::")
    return " ".join(f"{owner}::{name}".split())


def xml_failures(root: Element) -> list[str] | None:
    """Returns a line for each failure, or None if this is no test report."""
    if root.tag == "suite" and root.get("name", "").startswith("Failed suite"):
        return []  # TestNG's list of tests to run again, which outlives the failure
    if not (form := _FORMATS.get(root.tag)):
        return None
    for tags in (form.results, form.containers):
        if failed := [e for e in root.iter() if e.tag in tags.split() and form.has_failed(e)]:
            return list(map(_described, failed))
    if any(element.tag in _EXCUSED_YET_COUNTED for element in root.iterfind(".//testcase/*")):
        return []
    return list(_counted(root, form))


def _counted(root: Element, form: Format) -> Iterator[str]:
    for element in root.iter():
        for counter in form.counters.split():
            if (count := element.get(counter, "").strip()).isdecimal() and int(count):
                yield f"FAILED {element.get('name', element.tag)}: {counter}={count}"


def _described(result: Element) -> str:
    own = result.get("name") or result.get("testName") or result.tag
    name = "::".join(filter(None, [result.get("classname"), own]))
    is_error = result.find("error") is not None
    return f"FAILED {name}{' (error)' * is_error}: {' '.join(_reason(result).split())}"


def _reason(result: Element) -> str:
    faults = [child for child in result if child.tag in ("failure", "error")]
    reasons = [
        *(fault.get("message") for fault in faults),
        *(result.findtext(f".//{tag}") for tag in ("message", "Message", "failureMessage")),
        *(fault.text for fault in faults),
    ]
    return next((reason for reason in reasons if reason and reason.strip()), "")


def text_failures(name: str, lines: Sequence[str], *, is_whole: bool) -> list[str] | None:
    """Does the same for TAP and Maven's log. Raises ValueError if the report stops short."""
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
