"""The repositories that an anchor governs, through every manifest that it includes."""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass, field

from context_lifecycle.config.documents import load_config
from context_lifecycle.config.manifest_names import (
    anchor_at,
    is_path,
    lookup,
    registered,
    registry_file,
)
from context_lifecycle.config.paths import config_candidates
from context_lifecycle.errors import AmbiguousAnchor, CLError, Refused
from context_lifecycle.io.checkouts import checkout_of, main_checkout
from context_lifecycle.models.config import CLConfig


@dataclass
class Governed:
    """What an anchor governs, through every manifest that it includes."""

    anchor: str
    repos: dict[str, set[str]] = field(default_factory=dict)  # each root and its names
    sources: list[str] = field(default_factory=list)  # the other files that decided this
    draws_boundary: bool = False

    @property
    def boundary(self) -> list[str]:
        return sorted(self.repos) if self.draws_boundary else []

    def find(self, repo: str) -> str | None:
        """Finds the root of a governed repository, given by name or by path."""
        roots = sorted(root for root, names in self.repos.items() if repo in names)
        if not roots and is_path(repo):  # a name may be `owner/name`, so names come first
            as_path = _repo_root(os.path.join(self.anchor, os.path.expanduser(repo)))
            return as_path if as_path in self.repos else None
        if len(roots) > 1:
            problem = f"The repo name {repo} is ambiguous: it fits {' and '.join(roots)}."
            raise AmbiguousAnchor(problem, "name it by its path.")
        return roots[0] if roots else None

    def require(self, repo: str) -> str:
        if root := self.find(repo):
            return root
        raise Refused(
            f"{repo} is not a repository that {self.anchor} governs.",
            "list it under `repos:` in .context/config.yaml.",
        )

    def root_named(self, repo: str) -> str:
        """Returns where a scope's relative paths start, or nothing for the checkout at hand.

        Format 0.1 handoffs name their repo freely, so a name binds only once a manifest lists some.
        """
        if not (repo and self.draws_boundary):
            return ""
        root = self.require(repo)
        return "" if root == _repo_root(self.anchor) else root


def governed(anchor: str, config: CLConfig) -> Governed:
    result = Governed(anchor, draws_boundary=bool(config.repos or config.include))
    configs = {anchor: config}
    if config.include:
        configs = _with_included(anchor, config)
        result.sources = [registry_file()]
        result.sources += [path for owner in configs for path in config_candidates(owner)]
    for owner, its_config in configs.items():
        listed = (os.path.join(owner, os.path.expanduser(repo)) for repo in its_config.repos)
        for root in map(_repo_root, (owner, *listed)):
            result.repos.setdefault(root, set()).add(os.path.basename(root))
        result.repos[_repo_root(owner)] |= {os.path.basename(owner), its_config.repo} - {""}
    return result


def governed_by(anchor: str) -> Governed:
    return governed(anchor, load_config(anchor_at(anchor)))


def _with_included(anchor: str, config: CLConfig) -> dict[str, CLConfig]:
    import networkx

    graph: networkx.DiGraph[str] = networkx.DiGraph()
    configs, pending = {anchor: config}, [anchor]
    while pending:
        owner = pending.pop()
        for name in configs[owner].include:
            included = anchor_at(os.path.join(owner, name)) if is_path(name) else lookup(name)
            graph.add_edge(owner, included)
            if included not in configs:
                configs[included] = load_config(included)
                pending.append(included)
    for cycle in networkx.simple_cycles(graph):
        raise CLError(
            f"Manifests include each other in a cycle: {' -> '.join([*cycle, cycle[0]])}.",
            "remove one of them from `include:`.",
        )
    return configs


def sole_governor(folder: str) -> str | None:
    repo, anchors = _repo_root(folder), []
    for anchor in sorted(set(registered().values())):
        with contextlib.suppress(CLError):  # one stale entry must not get in the others' way
            anchors += [anchor] if repo in governed_by(anchor).repos else []
    if len(anchors) > 1:
        problem = f"The anchor is ambiguous: {' and '.join(anchors)} all govern {repo}."
        raise AmbiguousAnchor(problem, "name one, as in `cl session start NAME`.")
    return anchors[0] if anchors else None


def _repo_root(path: str) -> str:
    real = os.path.realpath(path)
    checkout = checkout_of(real) if os.path.exists(real) else None
    return main_checkout(checkout) if checkout else real
