"""Walking a lineage: the sessions that one continues, those that continue it, and its workers."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property

from context_lifecycle.config.paths import SessionPaths, is_safe_id, session_ids
from context_lifecycle.errors import InvalidFile
from context_lifecycle.io.files import list_names
from context_lifecycle.session.events import EventReader
from context_lifecycle.session.journal import Totals


def resumed_from(paths: SessionPaths) -> str:
    from context_lifecycle.config import documents  # `cl status` can mostly do without Pydantic

    return documents.ordering_fields(paths.record).get("resumed_from", "")


def line_to(name: str, earlier: Callable[[str], str]) -> list[str]:
    """Follows resumes back from a session, and returns their line, oldest first."""
    line = [name]
    while is_safe_id(name := earlier(name)) and name not in line:
        line.append(name)
    return line[::-1]


def end_of_line(name: str, later: Callable[[str], Iterable[str]]) -> str:
    """Follows resumes on from a session, and returns the last; itself if it was never resumed."""
    passed = {name}
    while found := set(later(name)) - passed:
        name, passed = max(found), passed | found
    return name


def ancestry(paths: SessionPaths) -> list[SessionPaths]:
    """Lists the sessions here that this one continues, oldest first, and then itself."""
    names = line_to(paths.session_id, lambda name: resumed_from(SessionPaths(paths.anchor, name)))
    earlier = (SessionPaths(paths.anchor, name) for name in names[:-1])
    return [*filter(SessionPaths.exists, earlier), paths]


def began_elsewhere(paths: SessionPaths) -> bool:
    """Tells whether its past is known only from its checkpoints, as in a fresh clone."""
    first = next(EventReader(paths.journal, with_totals=True).read(), None)
    totals = Totals.of(first)
    return not totals or totals.halted == "journal-lost"


class SessionIndex:
    """Tells which sessions continue a session, or work for it.

    Only the later session's record says so. Every record is therefore read, but only once.
    """

    def __init__(self, anchor: str) -> None:
        self._anchor = anchor

    @cached_property
    def _durable(self) -> list[SessionPaths]:
        names = session_ids(self._anchor, "sessions", "archived")
        return [SessionPaths(self._anchor, name) for name in names]

    @cached_property
    def _resumed_as(self) -> dict[str, list[str]]:
        later = defaultdict(list)
        for paths in self._durable:
            later[resumed_from(paths)].append(paths.session_id)
        return later

    @cached_property
    def _issued(self) -> dict[str, list[str]]:
        from context_lifecycle.config import documents

        workers = defaultdict(list)
        for paths in self._durable:
            with contextlib.suppress(InvalidFile):
                for issuer in documents.load_record(paths).issuers:
                    workers[issuer].append(paths.session_id)
        return workers

    def successors(self, session_id: str) -> list[str]:
        """Lists the sessions that resumed this one: more than one is a fork between clones."""
        return self._resumed_as.get(session_id, [])

    def newest_successor(self, session_id: str) -> str:
        return end_of_line(session_id, self.successors)

    def workers(self, paths: SessionPaths) -> list[SessionPaths]:
        """Lists the workers that it handed work to, and theirs."""
        names = list_names(paths.descendants)
        if began_elsewhere(paths):
            names += self._issued.get(paths.session_id, [])
        found = (SessionPaths(self._anchor, n) for n in dict.fromkeys(names) if is_safe_id(n))
        return [worker for worker in found if worker.exists() and worker.root != paths.root]

    def family(self, paths: SessionPaths) -> tuple[list[SessionPaths], list[SessionPaths]]:
        """Returns its ancestry, and the workers of all of those."""
        line = ancestry(paths)
        workers = {w.session_id: w for member in line for w in self.workers(member)}
        return line, list(workers.values())
