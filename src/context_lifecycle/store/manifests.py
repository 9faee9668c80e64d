"""Anchors by name, and the repositories that each one governs."""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass, field

from context_lifecycle.errors import (
    AmbiguousAnchor,
    AnchorInvalid,
    AnchorMissing,
    BoundaryViolation,
    CLError,
    ManifestCycle,
    ManifestNotFound,
)
from context_lifecycle.io.checkouts import checkout_of, main_checkout
from context_lifecycle.io.files import read_state, write_state
from context_lifecycle.io.lock import Lock
from context_lifecycle.models.config import CLConfig
from context_lifecycle.store.anchor import find_anchor
from context_lifecycle.store.documents import load_config
from context_lifecycle.store.paths import YAML_SUFFIXES, check_id, context_dir, user_state_dir


def registry_file() -> str:
    return f"{user_state_dir(os.environ)}/manifests.json"


def registered() -> dict[str, str]:
    """Each registered name and its anchor."""
    return dict(read_state(registry_file()).get("manifests", {}))


def register(name: str | None, anchor: str) -> str:
    """Returns the name, which by default is the directory's."""
    name = check_id(os.path.basename(anchor) if name is None else name, "manifest name")
    if is_path(name):
        raise CLError(f"{name} would be read as a path.", "choose another name.")
    with Lock(f"{registry_file()}.lock"):
        known = registered()
        if known.get(name, anchor) != anchor and os.path.isdir(known[name]):
            raise AmbiguousAnchor(
                f"The name {name} would be ambiguous: it already stands for {known[name]}.",
                f"choose another, or run `cl manifest remove {name}` first.",
            )
        write_state(registry_file(), {"manifests": known | {name: anchor}})
    return name


def unregister(name: str) -> str:
    """Returns the anchor that the name stood for."""
    check_id(name, "manifest name")
    with Lock(f"{registry_file()}.lock"):
        known = registered()
        if name not in known:
            raise _unknown(name)
        anchor = known.pop(name)
        write_state(registry_file(), {"manifests": known})
    return anchor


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
        """The root of a governed repository, given by name or by path."""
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
        raise BoundaryViolation(
            f"{repo} is not a repository that {self.anchor} governs.",
            "list it under `repos:` in .context/config.yaml.",
        )

    def root_named(self, repo: str) -> str:
        """Where a scope's relative paths start; empty for the checkout being worked in.

        Format 0.1 handoffs name their repo freely, so a name binds only once a manifest lists some.
        """
        root = self.require(repo) if repo and self.draws_boundary else ""
        return "" if root == _repo_root(self.anchor) else root


def governed(anchor: str, config: CLConfig) -> Governed:
    result = Governed(anchor, draws_boundary=bool(config.repos or config.include))
    configs = {anchor: config}
    if config.include:
        configs = _with_included(anchor, config)
        result.sources = [registry_file()]
        result.sources += [f"{context_dir(a)}/config{s}" for a in configs for s in YAML_SUFFIXES]
    for owner, its_config in configs.items():
        listed = (os.path.join(owner, os.path.expanduser(repo)) for repo in its_config.repos)
        for root in map(_repo_root, (owner, *listed)):
            result.repos.setdefault(root, set()).add(os.path.basename(root))
        result.repos[_repo_root(owner)] |= {os.path.basename(owner), its_config.repo} - {""}
    return result


def governed_by(anchor: str) -> Governed:
    return governed(anchor, load_config(_anchor_at(anchor)))


def _with_included(anchor: str, config: CLConfig) -> dict[str, CLConfig]:
    import networkx

    graph: networkx.DiGraph[str] = networkx.DiGraph()
    configs, pending = {anchor: config}, [anchor]
    while pending:
        owner = pending.pop()
        for name in configs[owner].include:
            included = _anchor_at(os.path.join(owner, name)) if is_path(name) else _lookup(name)
            graph.add_edge(owner, included)
            if included not in configs:
                configs[included] = load_config(included)
                pending.append(included)
    for cycle in networkx.simple_cycles(graph):
        raise ManifestCycle(
            f"Manifests include each other in a cycle: {' -> '.join([*cycle, cycle[0]])}.",
            "remove one of them from `include:`.",
        )
    return configs


def resolve_anchor(manifest: str | None = None) -> str:
    """The anchor for a MANIFEST argument: a directory, a config file, a name, or nothing."""
    if manifest:
        is_local = is_path(manifest) or (os.path.exists(manifest) and manifest not in registered())
        return _anchor_at(manifest) if is_local else _lookup(manifest)
    cwd = os.getcwd()
    if anchor := find_anchor(cwd, os.environ) or _sole_governor(cwd):
        return anchor
    raise AnchorMissing(f"No .context/config.yaml is at or above {cwd}.", "run `cl init` there.")


def _sole_governor(folder: str) -> str | None:
    repo, anchors = _repo_root(folder), []
    for anchor in sorted(set(registered().values())):
        with contextlib.suppress(CLError):  # one stale entry must not get in the others' way
            anchors += [anchor] if repo in governed_by(anchor).repos else []
    if len(anchors) > 1:
        problem = f"The anchor is ambiguous: {' and '.join(anchors)} all govern {repo}."
        raise AmbiguousAnchor(problem, "name one, as in `cl session start NAME`.")
    return anchors[0] if anchors else None


def _lookup(name: str) -> str:
    if anchor := registered().get(name):
        return _anchor_at(anchor)
    raise _unknown(name)


def _unknown(name: str) -> ManifestNotFound:
    return ManifestNotFound(
        f"No manifest is named {name}.", "see `cl manifest list`, or add it with `cl manifest add`."
    )


def _anchor_at(path: str) -> str:
    real = os.path.realpath(os.path.expanduser(path))
    if os.path.isfile(real) and real.endswith(YAML_SUFFIXES):
        real = os.path.dirname(real)
    if not os.path.isdir(real):
        raise AnchorInvalid(f"{path} is not a directory or a config file.", "check the path.")
    return real.removesuffix("/.context")


def is_path(text: str) -> bool:
    return "/" in text or text.startswith((".", "~"))


def _repo_root(path: str) -> str:
    real = os.path.realpath(path)
    checkout = checkout_of(real) if os.path.exists(real) else None
    return main_checkout(checkout) if checkout else real
