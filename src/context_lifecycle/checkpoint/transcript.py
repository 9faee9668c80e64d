"""What an agent said in passing: after a crash, nothing else tells what it meant to do."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator

from context_lifecycle.hosts.api_failure import last_records
from context_lifecycle.hosts.registry import part
from context_lifecycle.io.files import read_state
from context_lifecycle.journal.session import Session

_READS_AS_A_PLAN = re.compile(r"(?im)\b(plan|steps)\b|^\s*(\d+[.)]|[-*] \[[ x]\]) ")


def plan_and_last_words(session: Session, since: str) -> tuple[str, str]:
    """From the transcript, after that ISO time. A host's own to-do list outranks prose."""
    said: dict[str, list[str]] = {"todos": [], "todo": [], "words": []}
    for at, kind, text in _statements(session):
        if text.strip() and (not at or at > since):
            said[kind].append(text.strip())
    listed = "".join(said["todos"][-1:]) or "; ".join(said["todo"])
    in_prose = list(filter(_READS_AS_A_PLAN.search, said["words"]))
    return listed or "".join(in_prose[-1:]), "".join(said["words"][-1:])


def _statements(session: Session) -> Iterator[tuple[str, str, str]]:
    """From the conversation that was written to last. A subagent's transcript is none."""
    meters = read_state(session.paths.meters).items()
    runtimes = {m["path"]: m["runtime"] for name, m in meters if m.get("conversation") == name}
    readable = [path for path in runtimes if os.access(path, os.R_OK)]
    for path in sorted(readable, key=os.path.getmtime)[-1:]:
        host = part(runtimes[path], "plan")
        for record in reversed(list(last_records(path))) if host else ():
            with contextlib.suppress(AttributeError, LookupError, TypeError, ValueError):
                yield from host.statements(record)
