"""Whether a result file shows what a watcher waits for. Pure: bytes in, lines of evidence out."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple
from xml.etree import ElementTree

from context_lifecycle.errors import InvalidFile
from context_lifecycle.io.yaml_text import YamlDocument
from context_lifecycle.testing import reports
from context_lifecycle.testing.counts import counts_in, without_colour
from context_lifecycle.text import count, one_line

_FAILURE = r"(?:fail(?:ed|ing|s|ures?)?|not ok(?= \d))"
_OWN_REPORT = b'<meta name="generator" content="cl report">'
_OPENS_AS_XML = re.compile(r"\s*<(\?xml|testsuite|TestRun|test-r|assemblies|testng-results)")
# What Surefire's tests printed, and a report's web pages, which name failure even with none.
_BESIDE_A_REPORT = re.compile(r"[\w.$]*[A-Z][\w$]*-output\.txt|.*\.(html?|css|js|svg)")
_NEW_WORD = re.compile(r"_|(?<=[a-z])(?=[A-Z])")
# A test may be named after failure and still pass.
_TEST_NAME = re.compile(r"\b(?:test_|test(?=[A-Z])|Test(?=[A-Z]))\w+(?:\[[^\]]*\])?(?!\w|\W?[:=])")
_PASSING_LINE = re.compile(
    r"\s*(?:ok \d|[✓✔]|(?:--- )?(?:PASS(?:ED)?|Passed(?= +[A-Za-z]))\b(?!:? *\d))"
)
_PASSED_AT_THE_END = re.compile(r"(\.\. ok|::\S+ PASSED(?: \[ ?\d+%\])?)$")
_NAMING_KEYS = re.compile(r"(?i)^(?:.*name|.*titles?|id|nodeid|keywords|file|path|command|cmd)$")

_COUNTED = r"(?:[ -](?:count|total|rate|test|check|suite|case|message|detail|reason|type|id)s?)*"
_VALUE_FOLLOWS = re.compile(rf"(?i){_COUNTED}(?:[\"']?\s*[:=|]|(?= +\d+\s*$))\s*[\"']?")
_NOTHING = re.compile(
    r"(?i)0(?:\.0+)?(?![\w.]*\w| *[!=<>])"
    r"|(?:false|none|null|n/a|no|\[\]|\{\})[\"']?\s*(?:$|[,;.|})]|\w+[:=])"
)
_SOMETHING = re.compile(r"(?i)\d|true")
_NONE_OF = re.compile(
    r"(?i)(?:\b(?:(?<![\d.:=/#-])(?<!shard )(?<!worker )(?<!node )(?<!step )0|no|zero|without|not)"
    r"(?: (?:any|new|tests?|checks?|gates?|invariants?|suites?))*"
    r"|\b(?:nothing|none|expected))[ -]$"
)
_SETTING_BEFORE = re.compile(r"(?i)\b(?:allow(?:ed)?|max|on)[ -]$")
_SETTING_AFTER = re.compile(
    r"(?i)[ -](?:fast|under|threshold|limit|policy|on)\b[\w -]*[\"']? ?[:=]"
)


class Unreadable(Exception):
    """A report does not parse, as when its writer has not finished."""


class _Reading(NamedTuple):
    lines: list[str]  # of `key: value`, or prose
    outranks_name: bool = False
    failures: list[str] | None = None  # if it is a test report
    failed_tests: int = 0  # by a runner's own count, if it is a log


def evidence(trigger: str, name: str, content: bytes, seen: int = 0) -> list[str]:
    """Returns the lines that show `trigger`; none if the file does not.

    The first `seen` bytes were dispatched on already, so only what a log has gained counts.
    """
    if _OWN_REPORT in content[:1_000]:
        return []
    is_beside = _BESIDE_A_REPORT.fullmatch(name)
    reading = _read(name.lower(), b"" if is_beside else content, seen)
    lines, outranks_name, failures, failed_tests = reading
    if not trigger.strip() or any(sign in trigger for sign in "*?["):
        return [f"{name} has changed."] if fnmatchcase(name, trigger.strip() or "*") else []
    words = [_spellings(word) for word in re.split(r"[ -]+", _NEW_WORD.sub(" ", trigger).strip())]
    if words == [_FAILURE] and failures is not None:
        return failures
    if is_beside:
        return []
    pattern = re.compile(rf"(?ai)(?<![a-z]){'[ -]+'.join(words)}(?![a-z])")
    first_word = re.compile(words[0])  # a quick test, which most lines of a long log fail
    likely = (_plain(line) for line in lines if first_word.search(line.lower()))
    mentions = {line: shown for line in likely if (shown := _shows(pattern, line)) is not None}
    if words == [_FAILURE] and failed_tests and not any(mentions.values()):
        return [f"{count(failed_tests, 'test')} failed."]  # pytest may say only `1 error`
    if mentions or outranks_name or seen or not _shows(pattern, name):
        return [line for line, shown in mentions.items() if shown]
    return [name, *filter(str.strip, lines)]  # a marker file, whose content does not deny it


def _plain(line: str) -> str:
    return " ".join(without_colour(line).split())


def _spellings(word: str) -> str:
    word = word.lower()
    return _FAILURE if re.fullmatch(_FAILURE, word) else re.escape(word.removesuffix("s")) + "s?"


def _shows(pattern: re.Pattern[str], line: str) -> bool | None:
    """Returns None if the line does not mention it; False if only to say that there is none."""
    words = _NEW_WORD.sub(" ", _TEST_NAME.sub("test", line))
    found = list(pattern.finditer(words))
    if not found or _PASSING_LINE.match(line) or _PASSED_AT_THE_END.search(line):
        return None
    return any(not _is_denied(words, mention) for mention in found)


def _is_denied(line: str, mention: re.Match[str]) -> bool:
    before = line[max(0, mention.start() - 40) : mention.start()]
    if value := _VALUE_FOLLOWS.match(line, mention.end()):
        if _NOTHING.match(line, value.end()) or _SETTING_BEFORE.search(before):
            return True
        if _SOMETHING.match(line, value.end()) and before.endswith("0 "):
            return False  # `Passed: 0 Failed: 3`
    return bool(_NONE_OF.search(before) or _SETTING_AFTER.match(line, mention.end()))


def _read(name: str, content: bytes, seen: int) -> _Reading:
    suffix = os.path.splitext(name)[1]
    text = content[seen:].decode(json.detect_encoding(content), "replace")
    try:
        if suffix in (".xml", ".trx") or _OPENS_AS_XML.match(text):
            root = reports.parse(content)
            if (failures := reports.xml_failures(root)) is None:
                return _Reading(list(_xml_lines(root)))
            return _Reading(failures, outranks_name=True, failures=failures)
        if suffix == ".json":
            return _data_lines(list(_json_values(text)))
        if suffix in (".yaml", ".yml"):
            with contextlib.suppress(InvalidFile):  # then it is read as prose
                return _data_lines([YamlDocument(content, name).data])
        lines = without_colour(text).splitlines()
        failures = reports.text_failures(name, lines, is_whole=not seen)
        prose = [] if "\0" in text else [plain for line in lines for plain in _log_line(line)]
        return _Reading(prose, failures is not None, failures, counts_in(text).get("failed", 0))
    except (ElementTree.ParseError, ValueError, LookupError, RecursionError) as error:
        raise Unreadable(one_line(str(error))) from None


def _json_values(text: str) -> Iterator[Any]:
    """Some runners write one value after another."""
    decoder, space, at = json.JSONDecoder(), re.compile(r"\s*"), 0
    while gap := space.match(text, at):
        if at and gap.end() == len(text):
            return
        value, at = decoder.raw_decode(text, gap.end())
        yield value


def _log_line(line: str) -> list[str]:
    with contextlib.suppress(ValueError):
        if line.startswith("{"):
            return list(_flattened(json.loads(line)))
    return [line]


def _data_lines(values: list[Any]) -> _Reading:
    return _Reading(list(_flattened(values)), outranks_name=values in ([[]], [{}]))


def _flattened(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict | list):
        if key:
            yield f"{key}: {len(value) if _holds_anything(value) else 0}"
        pairs = value.items() if isinstance(value, dict) else (("", item) for item in value)
        for name, item in pairs:
            if not _NAMING_KEYS.match(str(name)):
                yield from _flattened(item, str(name))
    else:
        lines = str(value).splitlines() or ["none"]
        yield from (f"{key}: {line}" if key else line for line in lines if line)


def _holds_anything(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_holds_anything, value.values() if isinstance(value, dict) else value))
    return bool(value) and not _NOTHING.fullmatch(str(value))


def _xml_lines(root: ElementTree.Element) -> Iterator[str]:
    for element in root.iter():
        text = (element.text or "").strip()
        yield from _flattened({element.tag: text or len(element) or element.attrib})
        yield from _flattened(element.attrib)
