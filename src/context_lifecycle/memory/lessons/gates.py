"""The five gates between a candidate and a provisional lesson."""

from __future__ import annotations

import os
import re
from collections.abc import Container, Iterable, Sequence

from context_lifecycle.config.paths import session_ids
from context_lifecycle.memory.lessons.content import Content
from context_lifecycle.memory.lessons.ledger import Ledger
from context_lifecycle.memory.lessons.lesson import Lesson
from context_lifecycle.memory.lessons.matching import says_the_same
from context_lifecycle.memory.notes.listing import is_inside
from context_lifecycle.memory.notes.vocabulary import name_key
from context_lifecycle.record import Record

_NOTHING_SAID = ("", "n a", "na", "none", "null", "tbd", "todo", "unknown")
_PLACE_IN_FILE = re.compile(r"(.+?)(?:(?::|#L)(\d{1,9})(?:[-:]L?\d+)?|::.+|#.+)")


class Grounds(Record):
    """What a lesson may cite."""

    folders: Sequence[str]  # where a relative path may start
    sessions: Container[str]
    is_confined: bool = False  # to those folders

    def resolves(self, cited: str) -> bool:
        """Whether `PATH`, `PATH:LINE`, `PATH::TEST` or `PATH#PART` names a file, and its line."""
        place = _PLACE_IN_FILE.fullmatch(cited)
        readings = [(cited, 0), *([(place[1], int(place[2] or 0))] if place else [])]
        for name, line in readings if "\0" not in cited else ():
            for folder in self.folders:
                path = os.path.normpath(os.path.join(folder, os.path.expanduser(name)))
                if (not self.is_confined or is_inside(folder, path)) and _has_line(path, line):
                    return True
        return False


def grounds_in(anchor: str | None, ledger: Ledger, folders: Sequence[str]) -> Grounds:
    """A sealed session is real work even after it is pruned, or on another machine."""
    sessions = {str(name) for row in ledger.of_kind("seal") for name in row["sessions"]}
    return Grounds(folders=folders, sessions=sessions.union(session_ids(anchor) if anchor else ()))


def _has_line(path: str, line: int) -> bool:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        return not line or any(number == line for number, _ in enumerate(file, 1))


def failed_gates(content: Content, grounds: Grounds, rivals: Iterable[Lesson]) -> dict[str, str]:
    """Each gate that it fails, with the reason."""
    reasons = {
        **unfounded(content.source, content.evidence, grounds),
        "duplicate": _duplicate(content.text, rivals),
        "applicability": _applicability(content),
        "benefit": "" if _says_something(content.benefit) else "it names no benefit (--benefit)",
    }
    return {gate: reason for gate, reason in reasons.items() if reason}


def unfounded(source: str, evidence: Sequence[str], grounds: Grounds) -> dict[str, str]:
    """The same for the first two gates, which hold for a distilled note too."""
    reasons = {"real_work": _real_work(source, grounds), "evidence": _evidence(evidence, grounds)}
    return {gate: reason for gate, reason in reasons.items() if reason}


def _real_work(source: str, grounds: Grounds) -> str:
    if not source:
        return "it names no source session or file (--source)"
    exists = source in grounds.sessions or grounds.resolves(source)
    return "" if exists else f"its source, {source}, is neither a session nor a file"


def _evidence(cited: Sequence[str], grounds: Grounds) -> str:
    if not cited:
        return "it cites no evidence (--evidence)"
    missing = [each for each in cited if not grounds.resolves(each)]
    return f"there is no such file or line: {', '.join(missing)}" if missing else ""


def _duplicate(text: str, rivals: Iterable[Lesson]) -> str:
    same = next((each for each in rivals if says_the_same(text, each.content.text)), None)
    return f"{same.id} ({same.status}) says the same" if same else ""


def _applicability(content: Content) -> str:
    if not _says_something(content.when):
        return "it does not say when it applies (--when)"
    if not _says_something(content.not_when):
        return "it does not say when it does not apply (--not-when)"
    is_same = name_key(content.when) == name_key(content.not_when)
    return "--when and --not-when are the same" if is_same else ""


def _says_something(text: str) -> bool:
    return name_key(text) not in _NOTHING_SAID
