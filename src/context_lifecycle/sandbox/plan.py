"""From a lease to a plan: which paths a command may write, only read, or not see.

The plan is a fence, not an allow-list. A checkout stays writable, as does each folder on the way
to an allowed path, and what exists there out of scope is made read-only. So new build folders,
`sed -i` and `git mv` work, which they do not in a read-only tree with holes.
"""

from __future__ import annotations

import functools
import math
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Literal

from context_lifecycle.guard.action import Action, Effect
from context_lifecycle.guard.facts import Facts, Holder, Scope, Terms
from context_lifecycle.guard.safety.entries import Entries
from context_lifecycle.guard.safety.findings import guard_findings
from context_lifecycle.hosts.fence import access_to
from context_lifecycle.record import Record
from context_lifecycle.text import is_under

if TYPE_CHECKING:
    from context_lifecycle.hosts.fence import Access, Holes, Plan

# Git tracks the first three. output: an ignored folder that can be made again.
Kind = Literal["tracked", "link", "submodule", "file", "folder", "output"]

# bubblewrap's start-up grows with the square of its mounts, so a longer plan closes its crowded
# folders: first those with this many more fenced children than writable ones, then with fewer.
COMFORTABLE_ENTRIES = 128
_CROWDS = (math.inf, 100, 12, 3, 0)
_LARGE_CROWD = 100  # no fewer close a checkout or an allowed folder, where new names are needed
_BATCH = 64
_TRACKED = ("tracked", "link", "submodule")


class Survey(Record):
    """What is on disk. Every path is absolute, resolved, and exists."""

    checkouts: tuple[str, ...]
    contents: Mapping[str, Kind]  # of the checkouts, and of what the scope names outside them
    granted: tuple[str, ...] = ()  # allowed paths outside the checkouts
    forbidden: tuple[str, ...] = ()  # forbidden paths outside them
    scratch: tuple[str, ...] = ()  # temp folders
    caches: tuple[str, ...] = ()
    git_dirs: tuple[str, ...] = ()
    own: tuple[str, ...] = ()  # `cl`'s folders and install: neither changed nor hidden
    sealed: tuple[str, ...] = ()  # read-only wherever they lie: the home, Git's hooks, settings
    shut: tuple[str, ...] = ()  # take no new name, since one could be a client's settings
    environments: tuple[str, ...] = ()  # other projects', inside the caches
    credentials: tuple[str, ...] = ()


def plan_sandbox(lease: Facts, survey: Survey, holes: Holes = "any") -> Plan:
    """Parents come first. Of `lease`, the scopes, the places and the guard's settings count."""
    planner = _Planner(lease, survey, holes)
    for crowd in _CROWDS:
        plan = planner.plan(crowd)
        if len(plan) <= COMFORTABLE_ENTRIES:
            break
    # These come last, so that no crowd of them closes a folder of the project.
    kept = [
        path for path in survey.environments if not any(is_under(path, r) for r in planner.roots)
    ]
    plan = {**dict.fromkeys((p for p in kept if access_to(plan, p) == "write"), "read"), **plan}
    hidden = [path for path in survey.credentials if not planner.is_tracked(path)]
    return hiding(plan, hidden, shown=(*survey.own, *planner.roots))


def hiding(plan: Plan, hidden: Sequence[str], shown: Sequence[str]) -> Plan:
    """Hides those paths in the plan, but for what is `shown` inside them. Parents come first."""
    entries = dict(plan)
    for path in (path for path in hidden if access_to(plan, path) != "deny"):
        holes = [hole for hole in shown if is_under(hole, path) and access_to(plan, hole) != "deny"]
        for entry in [entry for entry in entries if is_under(entry, path)]:
            if not any(is_under(entry, hole) for hole in holes):
                del entries[entry]
        entries[path] = "deny"
        entries |= {hole: access_to(plan, hole) for hole in holes}
    return {path: entries[path] for path in sorted(entries, key=lambda path: path.split("/"))}


class ScopeMatcher:
    """The scopes of a lease and of its issuers, all of which bind."""

    def __init__(self, lease: Facts) -> None:
        scopes, places = lease.scopes, lease.places
        self.is_read_only = any(scope.mutation_policy == "read_only" for scope in scopes)
        self.allowed = [Entries(s.allowed_paths, places, s.root) for s in scopes if s.allowed_paths]
        self.forbidden = [
            Entries(s.forbidden_paths, places, s.root) for s in scopes if s.forbidden_paths
        ]
        # Each is asked of a folder once for every file in it.
        self.may_allow_below = functools.cache(self._may_allow_below)
        self.may_forbid_below = functools.cache(self._may_forbid_below)

    def forbids(self, path: str) -> bool:
        return any(entries.covering(path) for entries in self.forbidden)

    def _may_forbid_below(self, folder: str) -> bool:
        return any(entries.below(folder) for entries in self.forbidden)

    def names_below(self, folder: str) -> bool:
        """Tells whether a forbidden entry spells out a path below the folder."""
        spelt = (entries.below(folder, surely=True) for entries in self.forbidden)
        return any(spelt) and not self.forbids(folder)

    def allows(self, path: str) -> bool:
        return not self.is_read_only and all(entries.covering(path) for entries in self.allowed)

    def _may_allow_below(self, folder: str) -> bool:
        return not self.is_read_only and all(entries.below(folder) for entries in self.allowed)


def guarded(lease: Facts, paths: Iterable[str]) -> Iterator[str]:
    """Yields those that the hook protects under any scope. They are few, hence the batches."""
    lifts = all(scope.mutation_policy == "destructive_allowed" for scope in lease.scopes)
    scope = Scope(mutation_policy="destructive_allowed") if lifts else Scope()
    places = lease.places.replace(session_dir="")  # the hook saves its documents, from outside
    unscoped = lease.replace(lease=Holder(terms=Terms(scope=scope)), issuers=(), places=places)

    def refuses(*targets: str) -> bool:
        effects = tuple(Effect(kind="write", target=target) for target in targets)
        facts = unscoped.replace(action=Action(tool="Write", kind="file", effects=effects))
        return any(finding.blocks for finding in guard_findings(facts))

    listed = list(paths)
    for start in range(0, len(listed), _BATCH):
        if refuses(*(batch := listed[start : start + _BATCH])):
            yield from filter(refuses, batch)


class _Planner:
    def __init__(self, lease: Facts, survey: Survey, holes: Holes) -> None:
        self._survey, self._holes, self._scope = survey, holes, ScopeMatcher(lease)
        self._notes = lease.places.memory_store  # in a checkout, it is open whatever the scope
        self.roots = {*survey.checkouts, *survey.granted}
        self._children: dict[str, list[str]] = defaultdict(list)
        for path in with_parents(survey.contents, self.roots) - self.roots:
            self._children[os.path.dirname(path)].append(path)
        tracked = (path for path, kind in survey.contents.items() if kind in _TRACKED)
        # Git would take a hidden tracked file for a deleted one, and commit that.
        self._visible = with_parents([*tracked, *self.roots, *survey.own, *survey.git_dirs])
        self._own, self._sealed = set(survey.own), {*survey.sealed} - self.roots
        self._wanted: dict[str, Access] = {}
        for root in self.roots:
            self._judge(root, is_own=False)
        writable = [path for path, access in self._wanted.items() if access == "write"]
        folders = {f"{path}/new": path for path in writable if self._is_folder(path)}
        for path in guarded(lease, [*folders, *(p for p in writable if not self._is_folder(p))]):
            self._wanted[folders.get(path, path)] = "read"

    def is_tracked(self, path: str) -> bool:
        """Tells whether Git tracks the path, or anything below it."""
        return path in self._visible and any(is_under(path, c) for c in self._survey.checkouts)

    def _is_folder(self, path: str) -> bool:
        is_listed = self._survey.contents.get(path, "folder") in ("folder", "output", "submodule")
        return is_listed or path in self._children

    def _judge(self, path: str, *, is_own: bool) -> None:
        """Returns what each path would get by itself, before any folder is closed."""
        is_own = is_own or path in self._own
        self._wanted[path] = access = self._access(path, is_own=is_own)
        if access != "deny" and path not in self._sealed:
            for child in self._children.get(path, ()):
                self._judge(child, is_own=is_own)

    def _access(self, path: str, *, is_own: bool) -> Access:
        scope, kind = self._scope, self._survey.contents.get(path)
        folder = os.path.dirname(path)
        is_root = path in self.roots
        if (is_root or scope.may_forbid_below(folder)) and scope.forbids(path):
            return "read" if is_own or path in self._visible else "deny"
        if path in self._sealed or path in self._survey.shut or (is_own and kind != "tracked"):
            return "read"
        if kind == "output" or path in self._survey.checkouts or is_under(path, self._notes):
            return "write"
        if not (is_root or scope.may_allow_below(folder)):
            return "read"
        is_open = scope.may_allow_below if self._is_folder(path) else scope.allows
        return "write" if is_open(path) else "read"

    def _can_be_hole(self, path: str) -> bool:
        return self._holes == "any" or (self._holes == "folders" and self._is_folder(path))

    def _needs_new_names(self, folder: str) -> bool:
        return folder in self.roots or self._scope.allows(folder)

    def _settle(self, path: str, crowd: float, plan: dict[str, Access]) -> Access:
        """Returns the access to a path. What differs from it below is added to the plan."""
        access = self._wanted[path]
        children = {
            child: self._settle(child, crowd, plan)
            for child in self._children.get(path, ())
            if child in self._wanted and self._survey.contents.get(child) != "link"
        }
        writable = [child for child in children if children[child] == "write"]
        excess = sum(given == "read" for given in children.values()) - len(writable)
        is_crowded = excess > crowd and (excess > _LARGE_CROWD or not self._needs_new_names(path))
        if is_crowded and self._holes != "none" and all(map(self._can_be_hole, writable)):
            access = "read"
        for child, given in children.items():
            if given != access and (given != "write" or self._can_be_hole(child)):
                plan[child] = given
        return access

    def plan(self, crowd: float) -> Plan:
        survey = self._survey
        plan: dict[str, Access] = dict.fromkeys((*survey.scratch, *survey.caches), "write")
        plan |= dict.fromkeys(survey.git_dirs, "read" if self._scope.is_read_only else "write")
        plan |= dict.fromkeys((*survey.sealed, *survey.own), "read")
        for path in survey.forbidden:
            plan = {entry: access for entry, access in plan.items() if not is_under(entry, path)}
            plan[path] = "read" if path in self._visible else "deny"
        for root in sorted(self.roots):
            access = self._settle(root, crowd, plan)
            plan[root] = access if self._is_folder(root) or self._can_be_hole(root) else "read"
        return _without_repeats(plan, pinned={*survey.checkouts, *survey.git_dirs})


def with_parents(paths: Iterable[str], tops: Iterable[str] = ()) -> set[str]:
    found = {"/", *tops}
    for path in paths:
        while path not in found:
            found.add(path)
            path = os.path.dirname(path)
    return found - {"/"}


def _without_repeats(plan: Plan, pinned: set[str]) -> Plan:
    """A pinned entry stays where it is writable, since a mount point cannot be moved aside."""
    kept: dict[str, Access] = {}
    for path in sorted(plan, key=lambda path: path.split("/")):
        around = access_to(kept, path)
        if around != "deny" and (plan[path] != around or (path in pinned and around == "write")):
            kept[path] = plan[path]
    return kept
