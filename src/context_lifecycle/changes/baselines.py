"""A session that began under a `cl` without snapshots: its baselines, read as its first scans."""

from __future__ import annotations

import stat

from context_lifecycle.changes.file_states import ABSENT, FileState, status_of
from context_lifecycle.io.files import list_names, read_state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from context_lifecycle.changes.scan import Scan
    from context_lifecycle.session.state import Session

_NOT_KEPT = FileState(mode=stat.S_IFREG, unkept="a file whose first change came before snapshots")


def scans_from_baselines(session: Session, now: Mapping[str, Scan]) -> dict[str, Scan]:
    """A baseline has the commit, and the size and time of each dirty file, but no bytes."""
    folder, scans = session.paths.baselines, {}
    for baseline in (read_state(f"{folder}/{name}") for name in list_names(folder)):
        if scan := now.get(baseline.get("checkout", "")):
            dirty = baseline["dirty"]
            scans[scan.root] = scan.replace(
                at=session.totals.started_at,
                head=baseline["head"],
                listing="",
                files={name: _state_then(scan, name, seen) for name, seen in dirty.items()},
                dirty=list(dirty),
            )
    return scans


def _state_then(scan: Scan, name: str, size_and_time: Sequence[int] | None) -> FileState:
    if size_and_time is None:
        return ABSENT
    found = status_of(f"{scan.root}/{name}")
    is_unchanged = found and [found.st_size, found.st_mtime_ns] == size_and_time
    return scan.files.get(name, _NOT_KEPT) if is_unchanged else _NOT_KEPT
