"""Reads all of an anchor's documents, to find broken ones and how each descends from another."""

from __future__ import annotations

import graphlib
import itertools
import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from pydantic import BaseModel

from context_lifecycle.config import documents
from context_lifecycle.config.documents import KINDS
from context_lifecycle.config.governing import Governed, governed
from context_lifecycle.config.paths import SessionPaths, config_file, session_ids, yaml_files
from context_lifecycle.errors import CLError, InvalidFile
from context_lifecycle.models.base import parse_time
from context_lifecycle.models.capsule import last_versions
from context_lifecycle.models.checkpoint import SessionRecord
from context_lifecycle.models.config import CLConfig
from context_lifecycle.models.handoff import WorkerHandoff
from context_lifecycle.models.run import RunRecord
from context_lifecycle.secrets import redact
from context_lifecycle.text import one_line

_TITLE_FIELDS = (
    *("operator_summary", "current_operational_state", "task_description"),
    *("current_blocker", "failing_invariant", "task"),
)


class ReadDocument(NamedTuple):
    fields: dict[str, Any]
    repo: str = ""  # the one that a handoff's scope names
    problem: str = ""


def document_files(anchor: str) -> Iterator[tuple[str, type[BaseModel]]]:
    """Yields each durable document's path, with its model."""
    if config := config_file(anchor):
        yield config, CLConfig
    for session_id in session_ids(anchor, "sessions", "archived"):
        paths = SessionPaths(anchor, session_id)
        if os.path.exists(paths.record):
            yield paths.record, SessionRecord
        for kind in KINDS.values():
            yield from ((path, kind.model) for path in paths.files(kind.folder))
        yield from ((path, RunRecord) for path in yaml_files(paths.runs))


def read_all(anchor: str, wanted: Collection[str]) -> dict[str, ReadDocument]:
    """Validates each document, and maps its path to those of its fields that are wanted."""
    return {path: _read(anchor, wanted, path, model) for path, model in document_files(anchor)}


def _read(anchor: str, wanted: Collection[str], path: str, model: type[BaseModel]) -> ReadDocument:
    try:
        document = documents.load(path, model, anchor)
    except InvalidFile as error:
        return ReadDocument({}, problem=str(error))
    repo = document.worker_scope.repo if isinstance(document, WorkerHandoff) else ""
    return ReadDocument(
        {name: value for name, value in vars(document).items() if name in wanted}, repo
    )


def document_problems(anchor: str, readings: Mapping[str, ReadDocument]) -> list[str]:
    problems, manifest, config = [], Governed(anchor), config_file(anchor)
    for path, (_, repo, problem) in readings.items():
        try:
            if path == config and not problem:
                manifest = governed(anchor, documents.load_config(anchor))
            manifest.root_named(repo)
        except CLError as error:
            problem = str(error)
        if problem:
            shown = path.removeprefix(f"{anchor}/")
            problems.append(problem if shown in problem else f"{shown}: {problem}")
    return problems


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
_FIELDS = {
    *(link.field for links in _LINKS.values() for link in links),
    *(f"{kind}_id" for kind in KINDS),
    *_TITLE_FIELDS,
    *("created_at", "status", "done", "saved_by", "target_worker_id"),
}


@dataclass(eq=False)
class LineageNode:
    id: str  # the document's own, or its path when that is taken
    kind: str
    session_id: str
    path: str
    created_at: str = ""
    status: str = ""

    @cached_property
    def age(self) -> tuple[float, str]:
        return parse_time(self.created_at) or 0.0, self.id


class Fork(NamedTuple):
    """Work that went on from one place in several ways, as it can in separate clones."""

    at: LineageNode
    branches: list[LineageNode]


class Lineage:
    """Edges run from ancestor to descendant, and each has a relation."""

    def __init__(self, anchor: str) -> None:
        self.documents = read_all(anchor, _FIELDS)
        self.edges: dict[LineageNode, dict[LineageNode, str]] = {}
        self.parents: dict[LineageNode, list[LineageNode]] = defaultdict(list)
        self.dangling: list[str] = []
        self._ids: set[str] = set()
        self._named: dict[tuple[str, str], dict[str, list[LineageNode]]] = {}  # then by session
        self._fields: dict[LineageNode, dict[str, Any]] = {}
        pruned = documents.pruned_sessions(anchor)
        self._pruned = {name for gone in pruned for name in (gone.session_id, *gone.held)}
        for session_id in session_ids(anchor, "sessions", "archived"):
            self._add_session(SessionPaths(anchor, session_id))
        for node in self._fields:
            self._follow_links(node)

    def _read(self, path: str) -> dict[str, Any] | None:
        document = self.documents.get(path)
        return document.fields if document and not document.problem else None

    def _add_session(self, paths: SessionPaths) -> None:
        session = LineageNode(
            paths.session_id, "session", paths.session_id, paths.shown(paths.root)
        )
        record = self._read(paths.record) or {}
        self._add(session, record | {"status": "archived" * paths.is_archived})
        for name, kind in KINDS.items():
            files = paths.files(kind.folder)
            for path in last_versions(files) if name == "capsule" else files:
                fields = self._read(path)
                if fields is None:  # `cl check` says why; links to it still hold
                    fields = documents.ordering_fields(path) | {"status": "unreadable"}
                own = fields.get(f"{name}_id") or os.path.basename(path).rpartition(".")[0]
                node = LineageNode(own, name, paths.session_id, paths.shown(path))
                self._add(node, fields)
                self._join(session, node, "holds")

    def _add(self, node: LineageNode, fields: dict[str, Any]) -> None:
        self._named.setdefault((node.kind, node.id), {}).setdefault(node.session_id, []).append(
            node
        )
        status = fields.get("status") or fields.get("target_worker_id") or ""
        node.id = node.path if node.id in self._ids else node.id
        node.created_at = fields.get("created_at", "")
        node.status = "done" if fields.get("done") else one_line(str(status), 40)
        self._ids.add(node.id)
        self._fields[node] = fields
        self.edges[node] = {}

    def _join(self, ancestor: LineageNode, descendant: LineageNode, relation: str) -> None:
        self.edges[ancestor][descendant] = relation
        self.parents[descendant].append(ancestor)

    def _follow_links(self, node: LineageNode) -> None:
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
                    self._join(target, node, link.relation)
                    linked |= {link.relation} if node.kind == "session" else set()

    def _find(self, kind: str, name: str, asker: LineageNode) -> LineageNode | None:
        """Hand-written ids repeat between sessions, so the nearest of that name is meant."""
        [own] = self._named["session", asker.session_id][asker.session_id]
        by_session = self._named.get((kind, name), {})
        first = None
        for session_id in itertools.chain((own.session_id, self.resumed_from(own)), by_session):
            for node in by_session.get(session_id, ()):
                if node is not asker and not (asker is own and session_id == own.session_id):
                    return node
                first = first or node  # a cycle, unless another has that name
        return first

    def title(self, node: LineageNode) -> str:
        text = next(filter(None, map(self._fields[node].get, _TITLE_FIELDS)), "")
        return text and one_line(redact(str(text)), 100)

    def children(self, node: LineageNode, *relations: str) -> list[LineageNode]:
        """Lists the node's children by those relations, the oldest first."""
        found = [child for child, relation in self.edges[node].items() if relation in relations]
        return sorted(found, key=lambda child: child.age) if found[1:] else found

    def resumed_from(self, session: LineageNode) -> str:
        return str(self._fields[session].get("resumed_from", ""))

    def successors(self, session: LineageNode) -> list[LineageNode]:
        places = [session, *self.children(session, "holds")]
        return [later for place in places for later in self.children(place, "resumed")]

    def forks(self) -> Iterator[Fork]:
        ways_on = {"checkpoint": self._ways_from_checkpoint, "session": self._ways_from_session}
        for node in self.edges:
            if node.kind in ways_on and len(branches := ways_on[node.kind](node)) > 1:
                yield Fork(node, branches)

    def _ways_from_checkpoint(self, checkpoint: LineageNode) -> list[LineageNode]:
        sessions = self.children(checkpoint, "resumed")
        names = {session.session_id for session in sessions}
        continued = self.children(checkpoint, "continued")
        return sessions + [later for later in continued if later.session_id not in names]

    def _ways_from_session(self, session: LineageNode) -> list[LineageNode]:
        """Finds the branches of a fork that does not start at one checkpoint."""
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
        """Describes the cycles, but no two that share a document: a knot can hold very many."""
        parents = dict(self.parents)
        while True:
            try:
                return graphlib.TopologicalSorter(parents).prepare()
            except graphlib.CycleError as error:
                cycle: list[LineageNode] = error.args[1][1:]
            start = cycle.index(min(cycle, key=lambda node: node.path))
            names = " -> ".join(node.id for node in (*cycle[start:], *cycle[: start + 1]))
            yield f"{cycle[start].path}: the lineage has a cycle: {names}."
            parents |= {node: [] for node in cycle}

    def problems(self) -> list[str]:
        fix = "\n  Fix: "
        return [
            *(f"{text}{fix}fetch or restore it, or correct the field." for text in self.dangling),
            *(f"{text}{fix}empty the oldest one's link to its parent." for text in self.cycles()),
        ]
