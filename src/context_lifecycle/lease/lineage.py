"""How an anchor's sessions, checkpoints, capsules and handoffs descend from one another."""

from __future__ import annotations

import contextlib
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import networkx

from context_lifecycle.errors import InvalidFile
from context_lifecycle.models.capsule_versions import last_versions
from context_lifecycle.models.session import SessionRecord
from context_lifecycle.models.times import parse_time
from context_lifecycle.secrets import redact
from context_lifecycle.store import documents
from context_lifecycle.store.kinds import KINDS
from context_lifecycle.store.paths import SessionPaths, session_ids
from context_lifecycle.text import one_line


class Link(NamedTuple):
    """A field that names another document."""

    field: str
    kind: str
    relation: str = ""  # how its holder descends from that one; empty for a mere mention


_LINKS = {
    "session": (
        Link("resumed_checkpoint_id", "checkpoint", "resumed"),
        Link("resumed_from", "session", "resumed"),
        Link("issuers", "session", "issued"),
    ),
    "checkpoint": (
        Link("parent_checkpoint_id", "checkpoint", "continued"),
        Link("active_capsule_ids", "capsule"),
    ),
    "capsule": (
        Link("parent_capsule_id", "capsule", "continued"),
        Link("related_checkpoint_id", "checkpoint"),
    ),
    "handoff": (
        Link("source_checkpoint_id", "checkpoint", "source"),
        Link("source_capsule_id", "capsule", "source"),
        Link("input_capsule_id", "capsule"),
    ),
}
_TITLE_FIELDS = (
    *("operator_summary", "current_operational_state", "task_description"),
    *("current_blocker", "failing_invariant", "task"),
)


@dataclass(frozen=True)
class Node:
    id: str  # the document's own, or its path when that is taken
    kind: str
    session_id: str
    path: str
    created_at: str = ""
    status: str = ""
    title: str = ""

    @property
    def age(self) -> tuple[float, str]:
        return parse_time(self.created_at) or 0.0, self.id


class Fork(NamedTuple):
    """Work that went on from one place in several ways, as it can in separate clones."""

    at: Node
    branches: list[Node]


class Lineage:
    """Edges run from ancestor to descendant, and each has a `relation`."""

    def __init__(self, anchor: str) -> None:
        self.graph: networkx.DiGraph[Node] = networkx.DiGraph()
        self.dangling: list[str] = []
        self._ids: set[str] = set()
        self._named: dict[tuple[str, str], list[Node]] = defaultdict(list)
        self._fields: dict[Node, dict[str, Any]] = {}
        pruned = documents.pruned_sessions(anchor)
        self._pruned = {name for gone in pruned for name in (gone.session_id, *gone.held)}
        for session_id in session_ids(anchor, "sessions", "archived"):
            self._add_session(SessionPaths(anchor, session_id))
        for node in self._fields:
            self._follow_links(node)

    def _add_session(self, paths: SessionPaths) -> None:
        blank = Node(paths.session_id, "session", paths.session_id, paths.shown(paths.root))
        record = _read(paths.record, SessionRecord, paths) or {}
        session = self._add(blank, record | {"status": "archived" * paths.is_archived})
        for name, kind in KINDS.items():
            files = paths.files(kind.folder)
            for path in last_versions(files) if name == "capsule" else files:
                fields = _read(path, kind.model, paths)
                if fields is None:  # `cl check` says why; links to it still hold
                    fields = documents.ordering_fields(path) | {"status": "unreadable"}
                own = fields.get(f"{name}_id") or os.path.basename(path).rpartition(".")[0]
                node = self._add(Node(own, name, paths.session_id, paths.shown(path)), fields)
                self.graph.add_edge(session, node, relation="holds")

    def _add(self, blank: Node, fields: dict[str, Any]) -> Node:
        title = next(filter(None, map(fields.get, _TITLE_FIELDS)), "")
        status = (
            "done" if fields.get("done") else fields.get("status") or fields.get("target_worker_id")
        )
        node = replace(
            blank,
            id=blank.path if blank.id in self._ids else blank.id,
            created_at=fields.get("created_at", ""),
            status=one_line(str(status or ""), 40),
            title=one_line(redact(str(title)), 100),
        )
        self._ids.add(node.id)
        self._named[node.kind, blank.id].append(node)
        self._fields[node] = fields
        self.graph.add_node(node)
        return node

    def _follow_links(self, node: Node) -> None:
        linked: set[str] = set()
        for link in _LINKS[node.kind]:
            value = self._fields[node].get(link.field) or []
            for name in [value] if isinstance(value, str) else value:
                target = self._find(link.kind, name, node)
                if target is None and name not in self._pruned:
                    problem = f"{link.field} is a dangling link: no {link.kind} is named {name}"
                    self.dangling.append(f"{node.path}: {problem}.")
                # A session hangs from the nearest thing that it names: one checkpoint, one issuer.
                if target and link.relation and link.relation not in linked:
                    self.graph.add_edge(target, node, relation=link.relation)
                    linked |= {link.relation} if node.kind == "session" else set()

    def _find(self, kind: str, name: str, asker: Node) -> Node | None:
        """Hand-written ids repeat between sessions, so the nearest of that name is meant."""
        [own] = self._named["session", asker.session_id]
        near = (asker.session_id, self._fields[own].get("resumed_from"))

        def remoteness(node: Node) -> tuple[bool, int]:
            is_circular = node == asker or (asker == own and node.session_id == own.session_id)
            return is_circular, (*near, node.session_id).index(node.session_id)

        return min(self._named.get((kind, name), ()), key=remoteness, default=None)

    def children(self, node: Node, *relations: str) -> list[Node]:
        """Oldest first."""
        found = (n for n, edge in self.graph[node].items() if edge["relation"] in relations)
        return sorted(found, key=lambda child: child.age)

    def resumed_from(self, session: Node) -> str:
        return str(self._fields[session].get("resumed_from", ""))

    def successors(self, session: Node) -> list[Node]:
        places = [session, *self.children(session, "holds")]
        return [later for place in places for later in self.children(place, "resumed")]

    def forks(self) -> Iterator[Fork]:
        ways_on = {"checkpoint": self._ways_from_checkpoint, "session": self._ways_from_session}
        for node in self.graph:
            if node.kind in ways_on and len(branches := ways_on[node.kind](node)) > 1:
                yield Fork(node, branches)

    def _ways_from_checkpoint(self, checkpoint: Node) -> list[Node]:
        sessions = self.children(checkpoint, "resumed")
        names = {session.session_id for session in sessions}
        continued = self.children(checkpoint, "continued")
        return sessions + [later for later in continued if later.session_id not in names]

    def _ways_from_session(self, session: Node) -> list[Node]:
        """For the forks that no one checkpoint is the start of."""
        later = self.successors(session)
        starts = {self._fields[node].get("resumed_checkpoint_id") for node in later}
        if len(starts) > 1 or self.children(session, "resumed"):
            return later
        held = ((node, self._fields[node]) for node in self.children(session, "holds"))
        return [
            node
            for node, fields in held  # one written by hand need not name its parent
            if fields.get("saved_by", "hand") != "hand" and not fields.get("parent_checkpoint_id")
        ]

    def cycles(self) -> Iterator[str]:
        """One for each knot, since a knot can hold very many."""
        for knot in networkx.strongly_connected_components(self.graph):
            start = min(knot, key=lambda node: node.path)
            if len(knot) > 1 or self.graph.has_edge(start, start):
                edges = networkx.find_cycle(self.graph.subgraph(knot), start)
                names = " -> ".join([edges[0][0].id, *(edge[1].id for edge in edges)])
                yield f"{edges[0][0].path}: the lineage has a cycle: {names}."

    def problems(self) -> list[str]:
        fix = "\n  Fix: "
        return [
            *(f"{text}{fix}fetch or restore it, or correct the field." for text in self.dangling),
            *(f"{text}{fix}empty the oldest one's link to its parent." for text in self.cycles()),
        ]


def _read(path: str, model: Any, paths: SessionPaths) -> dict[str, Any] | None:
    with contextlib.suppress(InvalidFile):
        return documents.plain(documents.load(path, model, paths.anchor))
    return None
