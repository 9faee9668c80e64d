"""The failures in a test runner's XML report. Only verdicts count, never names or output."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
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
    """The document, without namespaces. One that declares an entity raises ValueError."""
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


def failures(root: Element) -> list[str] | None:
    """One line for each. None if this is no test report."""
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
