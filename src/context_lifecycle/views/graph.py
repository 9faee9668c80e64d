"""A lineage as a tree, as Mermaid and as JSON."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from context_lifecycle.lifecycle.lineage import Lineage, LineageNode
from context_lifecycle.text import count, one_line

_NODE_KEYS = [field.name for field in fields(LineageNode)]
_MERMAID_SHAPES = {"session": "[[%s]]", "checkpoint": "[%s]", "capsule": "(%s)", "handoff": ">%s]"}


def _edges(lineage: Lineage) -> Iterator[tuple[LineageNode, LineageNode, str]]:
    return ((old, new, how) for old, later in lineage.edges.items() for new, how in later.items())


def as_data(lineage: Lineage) -> dict[str, Any]:
    return {
        "nodes": [
            {name: getattr(node, name) for name in _NODE_KEYS} | {"title": lineage.title(node)}
            for node in lineage.edges
        ],
        "edges": [
            {"from": old.id, "to": new.id, "relation": how} for old, new, how in _edges(lineage)
        ],
        "forks": [
            {"at": fork.at.id, "branches": [branch.id for branch in fork.branches]}
            for fork in lineage.forks()
        ],
        "problems": lineage.problems(),
    }


def _labels(lineage: Lineage) -> dict[LineageNode, str]:
    forks = {fork.at: len(fork.branches) for fork in lineage.forks()}
    labels = {}
    for node in lineage.edges:
        earlier = lineage.resumed_from(node) if node.kind == "session" else ""
        fork = f"fork: {count(forks[node], 'way')}" if node in forks else ""
        remarks = ", ".join(filter(None, [node.status, earlier and f"resumes {earlier}", fork]))
        label = f"{node.kind} {node.id}" + f" ({remarks})" * bool(remarks)
        labels[node] = one_line(
            f"{label}: {title}" if (title := lineage.title(node)) else label, 400
        )
    return labels


def as_mermaid(lineage: Lineage) -> str:
    """Nodes are numbered and labels spelt as entities, so no text can be read as syntax."""
    names = {node: f"n{number}" for number, node in enumerate(lineage.edges)}
    lines = ["flowchart TD"]
    for node, label in _labels(lineage).items():
        text = re.sub(r"[^\w .,()-]", lambda found: f"#{ord(found[0])};", label)
        lines.append("  " + names[node] + _MERMAID_SHAPES[node.kind] % f'"{text}"')
    for old, new, relation in _edges(lineage):
        arrow = "-.-" if relation == "holds" else f"-->|{relation}|"
        lines.append(f"  {names[old]} {arrow} {names[new]}")
    return "\n".join(lines)


def as_tree(lineage: Lineage) -> str:
    """Workers and forks are indented. A plain resume is not, so a long chain stays readable."""
    labels = _labels(lineage)
    forked = {fork.at for fork in lineage.forks()}
    placed: set[LineageNode] = set()

    def with_their_chains(nodes: list[LineageNode]) -> list[LineageNode]:
        found = []
        for node in nodes:
            while node not in placed:
                placed.add(node)
                found.append(node)
                later = lineage.successors(node) if node.kind == "session" else []
                if len(later) == 1 and forked.isdisjoint(lineage.parents[later[0]]):
                    node = later[0]
        return found

    lines = []
    sessions = (node for node in lineage.edges if node.kind == "session")
    # Those with an ancestor come last, and are still unplaced only when they lie on a cycle.
    for first in sorted(sessions, key=lambda node: (bool(lineage.parents.get(node)), node.age)):
        pending = [(node, "", "") for node in reversed(with_their_chains([first]))]
        while pending:
            node, branch, indent = pending.pop()
            lines.append(branch + labels[node])
            below = with_their_chains(lineage.children(node, "holds", "resumed", "issued"))
            for child in reversed(below):
                corner, bar = ("└─ ", "   ") if child is below[-1] else ("├─ ", "│  ")
                pending.append((child, indent + corner, indent + bar))
    return "\n".join(lines)
