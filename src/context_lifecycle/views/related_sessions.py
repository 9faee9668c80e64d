"""The sessions that belong to one piece of work."""

from __future__ import annotations

import contextlib
import os

from context_lifecycle.errors import InvalidFile
from context_lifecycle.io.files import list_names, read_bytes
from context_lifecycle.journal.file import read_entries
from context_lifecycle.store import documents
from context_lifecycle.store.paths import SessionPaths, is_safe_id, session_ids


def resumed_from(paths: SessionPaths) -> str:
    return documents.ordering_fields(paths.record).get("resumed_from", "")


def ancestry(paths: SessionPaths) -> list[SessionPaths]:
    """The sessions that this one continues, oldest first, and then itself."""
    chain = {paths.session_id: paths}
    while is_safe_id(earlier := resumed_from(paths)) and earlier not in chain:
        paths = SessionPaths(paths.anchor, earlier)
        if not paths.exists():
            break
        chain[earlier] = paths
    return list(chain.values())[::-1]


def began_elsewhere(paths: SessionPaths) -> bool:
    """Whether its past is known only from its checkpoints, as in a fresh clone."""
    first = next(filter(None, read_entries(paths.journal, with_totals=True)), None)
    totals = first.get("totals") if first else None
    return not isinstance(totals, dict) or totals.get("halted") == "journal-lost"


def descendants(paths: SessionPaths) -> list[SessionPaths]:
    """The workers that it handed work to, and theirs."""
    names = list_names(f"{paths.tmp}/descendants")
    if began_elsewhere(paths):
        durable = session_ids(paths.anchor, "sessions", "archived")
        names += [n for n in durable if _was_issued_by(SessionPaths(paths.anchor, n), paths)]
    found = (SessionPaths(paths.anchor, n) for n in dict.fromkeys(names) if is_safe_id(n))
    return [worker for worker in found if worker.exists() and worker.root != paths.root]


def _was_issued_by(worker: SessionPaths, issuer: SessionPaths) -> bool:
    with contextlib.suppress(InvalidFile):
        if os.fsencode(issuer.session_id) in (read_bytes(worker.record) or b""):
            return issuer.session_id in documents.load_record(worker).issuers
    return False


def family(paths: SessionPaths) -> tuple[list[SessionPaths], list[SessionPaths]]:
    """Its ancestry, and the workers of all of those."""
    line = ancestry(paths)
    return line, [worker for member in line for worker in descendants(member)]
