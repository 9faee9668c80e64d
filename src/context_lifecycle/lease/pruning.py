"""Deleting old sessions, and never one that unfinished work depends on."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from context_lifecycle.errors import InvalidFile
from context_lifecycle.io.files import read_bytes, write_atomic
from context_lifecycle.io.yaml_text import to_yaml
from context_lifecycle.journal import directory
from context_lifecycle.models.checkpoint import LoopCheckpoint
from context_lifecycle.models.session import PrunedSession, SessionRecord
from context_lifecycle.models.times import parse_time
from context_lifecycle.store import documents
from context_lifecycle.store.paths import SessionPaths, make_tmp_dir, pruned_dir, tmp_dir


@dataclass(frozen=True)
class OldSession:
    paths: SessionPaths
    files: int
    bytes: int
    kept_because: str  # empty: it may go


class _Standing:
    """Where one session's work stands."""

    def __init__(self, listing: directory.Listing) -> None:
        self.listing, self.paths = listing, listing.paths
        self.record = documents.load_record(self.paths)
        self.heads = documents.checkpoint_heads(self.paths)

    @cached_property
    def latest(self) -> LoopCheckpoint | None:
        """Its own latest checkpoint, if that can be read."""
        with contextlib.suppress(InvalidFile, IndexError):
            return documents.load(self.heads[0], LoopCheckpoint, self.paths.anchor)
        return None

    @property
    def has_unsaved_work(self) -> bool:
        totals = self.listing.totals
        return bool(totals and totals.unsaved) or os.path.exists(self.paths.draft)

    @cached_property
    def is_finished(self) -> bool:
        """Format 0.1 has no `done`; there, and for abandoned work, the capsules say so."""
        if self.has_unsaved_work or (self.heads and not self.latest):
            return False
        latest = self.latest or LoopCheckpoint()
        found, problems = documents.capsules(self.paths)
        capsules = [capsule for _, capsule in found]
        are_closed = all(capsule.is_finished for capsule in capsules)
        # An automatic checkpoint leaves the capsule alone, so work may have gone on past it.
        are_current = latest.saved_by == "hand" or any(
            capsule.updated_at >= latest.created_at for capsule in capsules
        )
        return latest.done or (bool(capsules) and are_closed and are_current and not problems)

    def unfinished_work(self, successors: Sequence[SessionRecord]) -> str:
        """What would be lost with it; empty if nothing."""
        if self.listing.has_running_client:
            return "a client is running in it"
        if self.is_finished:
            return ""
        if self.listing.is_live:
            return "it is still open"
        if self.has_unsaved_work:
            return "it has unsaved work"
        taken_up = {later.resumed_checkpoint_id for later in successors}
        if {documents.checkpoint_link(path).checkpoint_id for path in self.heads} - taken_up:
            return "it holds the only checkpoint of unfinished work"
        was_handed_work = (
            self.record.issuers or self.record.trigger or self.listing.is_waiting_worker
        )
        is_owed = self.record.resumed_from or (was_handed_work and not self.listing.has_ended)
        return "its work is still to be done" if is_owed and not successors else ""


def old_sessions(
    anchor: str, cutoff: float, *, include_archived: bool, current: str = ""
) -> list[OldSession]:
    """The sessions from before `cutoff`, by id, each with the reason to keep it if there is one."""
    standings = sorted(
        map(_Standing, directory.list_sessions(anchor)), key=lambda s: s.paths.session_id
    )
    reasons = dict(_reasons_to_keep(anchor, standings)) | {current: "it is the current session"}
    found = []
    for paths in (standing.paths for standing in standings):
        if _born(paths) < cutoff and (include_archived or not paths.is_archived):
            files = (f for root in (paths.root, paths.tmp) for f in Path(root).rglob("*"))
            sizes = [file.lstat().st_size for file in files if not file.is_dir()]
            reason = reasons.get(paths.session_id, "")
            found.append(OldSession(paths, len(sizes), sum(sizes), reason))
    return found


def _reasons_to_keep(anchor: str, standings: list[_Standing]) -> Iterator[tuple[str, str]]:
    """Of several for one session, the last is the one shown."""
    successors: dict[str, list[SessionRecord]] = {}
    for record in (*(s.record for s in standings), *documents.pruned_sessions(anchor)):
        successors.setdefault(record.resumed_from, []).append(record)
    for standing in standings:
        name = standing.paths.session_id
        if reason := standing.unfinished_work(successors.get(name, ())):
            yield name, reason
            if standing.record.resumed_from and not standing.latest:
                yield standing.record.resumed_from, f"{name} still relies on its checkpoint"
            for issuer in standing.record.issuers:  # its journal holds limits that bind the worker
                yield issuer, f"its worker {name} has not finished"


def _born(paths: SessionPaths) -> float:
    marker = f"{paths.root}/.gc-moved-at"
    if (moved_at := read_bytes(marker)) is not None:
        return parse_time(moved_at.decode(errors="replace")) or os.path.getmtime(marker)
    date = re.match(r"s-(\d{4}-\d\d-\d\d)-", paths.session_id)
    folder = paths.root if os.path.isdir(paths.root) else paths.tmp
    return (date and parse_time(date[1])) or os.path.getmtime(folder)


def remove_session(paths: SessionPaths) -> None:
    """It is moved aside first, so that a crash leaves all of it or none."""
    _leave_trace(paths)
    make_tmp_dir(paths.anchor)
    aside = f"{tmp_dir(paths.anchor)}/pruning/{os.urandom(6).hex()}"
    os.makedirs(aside)
    for number, folder in enumerate(filter(os.path.lexists, (*paths.parts, paths.tmp))):
        shutil.move(folder, f"{aside}/{number}")
    shutil.rmtree(aside)


def _leave_trace(paths: SessionPaths) -> None:
    """It holds no time of its own, so two clones that prune one session write the same file."""
    record = documents.load_record(paths)
    held = [link.checkpoint_id for link in documents.checkpoint_links(paths)]
    for path, capsule in documents.capsules(paths)[0]:
        held.append(capsule.capsule_id or Path(path).stem)
    if held or os.path.exists(paths.record):
        fields = documents.plain(record) | {"session_id": paths.session_id, "held": sorted(held)}
        trace = PrunedSession.model_validate(fields).model_dump(exclude_defaults=True)
        write_atomic(f"{pruned_dir(paths.anchor)}/{paths.session_id}.yaml", to_yaml(trace))
        # Git would take an emptied folder for a renamed one: see `leases.end`.
        write_atomic(f"{os.path.dirname(paths.root)}/.gitkeep", "")
