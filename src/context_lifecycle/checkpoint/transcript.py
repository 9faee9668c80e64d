"""What an agent said in passing: after a crash, nothing else tells what it meant to do."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator

from context_lifecycle.hosts.registry import part
from context_lifecycle.io.files import read_state
from context_lifecycle.journal.session import Session

_TAIL_BYTES = 1 << 21
_READS_AS_A_PLAN = re.compile(r"(?im)\b(plan|steps)\b|^\s*(\d+[.)]|[-*] \[[ x]\]) ")


def plan_and_last_words(session: Session, since: str) -> tuple[str, str]:
    """From the transcript, after that ISO time. A host's own to-do list outranks prose."""
    said: dict[str, list[str]] = {"todos": [], "words": []}
    for at, kind, text in _statements(session):
        if text.strip() and (not at or at > since):
            said[kind].append(text.strip())
    plans = said["todos"] or list(filter(_READS_AS_A_PLAN.search, said["words"]))
    return "".join(plans[-1:]), "".join(said["words"][-1:])


def _statements(session: Session) -> Iterator[tuple[str, str, str]]:
    meters = read_state(session.paths.meters).values()
    hosts = {meter["path"]: part(meter["runtime"], "plan") for meter in meters}
    readable = (path for path, host in hosts.items() if host and os.access(path, os.R_OK))
    own = [path for path in readable if not hosts[path].is_subagent(path)]
    for path in sorted(own, key=os.path.getmtime)[-1:]:
        with open(path, "rb") as file:
            file.seek(max(0, os.path.getsize(path) - _TAIL_BYTES))
            for line in file:
                try:
                    yield from hosts[path].statements(json.loads(line))
                except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
                    continue  # torn by the crash, or cut by the seek
