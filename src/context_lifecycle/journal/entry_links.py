"""Path entries that are symlinks, or lie below one. The rules see only resolved paths."""

from __future__ import annotations

import os

from context_lifecycle.guard.safety.entries import entry_paths, is_glob

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from context_lifecycle.guard.facts import Holder
    from context_lifecycle.guard.guard_settings import GuardSettings
    from context_lifecycle.guard.places import Places


def with_entry_links(places: Places, holders: Sequence[Holder], guard: GuardSettings) -> Places:
    """A link that was made during a lease counts for what it forbids, not for what it allows."""
    links = dict(_links([entry for rule in guard.path_rules for entry in rule["path"]], places))
    for holder in holders:
        scope, began = holder.terms.scope, holder.usage.started_at
        links.update(_links(scope.forbidden_paths, places, scope.root))
        granted = _links((*scope.allowed_paths, *scope.readable_paths), places, scope.root)
        links.update(pair for pair in granted if not began or _made_at(pair[0]) < began)
    return places.replace(entry_links=tuple(links.items())) if links else places


def _links(entries: Sequence[str], places: Places, root: str = "") -> Iterator[tuple[str, str]]:
    for path in (path for entry in entries for path in entry_paths(entry, places, root)):
        while is_glob(path) and not os.path.lexists(path):
            path = os.path.dirname(path)
        if (target := os.path.realpath(path)) != path:
            yield path, target


def _made_at(path: str) -> float:
    """When the newest link on the way to a path was made."""
    newest = 0.0
    while path.strip("/"):
        if os.path.islink(path):
            newest = max(newest, os.lstat(path).st_ctime)
        path = os.path.dirname(path)
    return newest
