"""Deleting old sessions, and never one that unfinished work depends on."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from context_lifecycle.config import documents
from context_lifecycle.config.binding_documents import discard_spares
from context_lifecycle.config.paths import (
    AnchorPaths,
    SessionPaths,
    make_tmp_dir,
    pruned_dir,
    session_ids,
)
from context_lifecycle.config.portable import is_private
from context_lifecycle.errors import CLError
from context_lifecycle.io.clock import DAY_SECONDS
from context_lifecycle.io.files import list_names, read_bytes, remove, write_atomic
from context_lifecycle.io.yaml_text import to_yaml
from context_lifecycle.models.base import parse_time
from context_lifecycle.models.checkpoint import PrunedSession, SessionRecord
from context_lifecycle.session import directory
from context_lifecycle.session.bindings import binding_files
from context_lifecycle.session.standing import Standing

KEPT_DAYS = 30  # of a conversation that Git never saw, from its last activity


@dataclass(frozen=True)
class OldSession:
    paths: SessionPaths
    files: int
    bytes: int
    kept_because: str  # empty: it may go


def _is_finished(standing: Standing) -> bool:
    """Tells whether the work is over. In format 0.1, and if it was abandoned, the capsules say."""
    if standing.has_unsaved_work:
        return False
    if standing.is_done:
        return True
    saved = standing.saved
    if saved.is_broken:
        return False
    found, problems = documents.capsules(standing.paths)
    capsules = [capsule for _, capsule in found]
    if problems or not capsules or not all(capsule.is_finished for capsule in capsules):
        return False
    # An automatic checkpoint leaves the capsule alone, so work may have gone on past it.
    updated_at = max(parse_time(capsule.updated_at) or 0 for capsule in capsules)
    return not saved.done and (saved.saved_by == "hand" or updated_at >= saved.at)


def _unfinished_work(
    standing: Standing, record: SessionRecord, successors: Sequence[SessionRecord]
) -> str:
    """Says what would be lost with the session, or returns nothing."""
    if standing.has_running_client:
        return "a client is running in it"
    if is_private(standing.paths) and standing.has_work and not standing.is_done:
        return "" if _has_expired(standing) else f"a conversation is kept for {KEPT_DAYS} days"
    taken_up = {later.resumed_checkpoint_id for later in successors}
    heads = map(documents.checkpoint_link, documents.checkpoint_heads(standing.paths))
    was_handed_work = record.issuers or record.trigger or standing.is_waiting_worker
    is_owed = record.resumed_from or (was_handed_work and not standing.has_ended)
    reasons = {
        "it is still open": standing.is_open,
        "it has unsaved work": standing.has_unsaved_work,
        "it holds the only checkpoint of unfinished work": any(
            head.checkpoint_id not in taken_up for head in heads
        ),
        "its work is still to be done": is_owed and not successors,
    }
    reason = next((reason for reason, holds in reasons.items() if holds), "")
    return "" if not reason or _is_finished(standing) else reason


def old_sessions(
    anchor: str, cutoff: float, *, include_archived: bool, current: str = ""
) -> list[OldSession]:
    """Lists the sessions from before `cutoff`, each with the reason to keep it if there is one."""
    standings = sorted(directory.list_sessions(anchor), key=lambda s: s.paths.session_id)
    reasons = dict(_reasons_to_keep(anchor, standings)) | {current: "it is the current session"}
    found = []
    for paths in (standing.paths for standing in standings):
        if _created_at(paths) < cutoff and (include_archived or not paths.is_archived):
            sizes = [
                os.lstat(f"{folder}/{name}").st_size
                for root in (paths.root, paths.tmp)
                for folder, _, names in os.walk(root)
                for name in names
            ]
            reason = reasons.get(paths.session_id, "")
            found.append(OldSession(paths, len(sizes), sum(sizes), reason))
    return found


def _reasons_to_keep(anchor: str, standings: list[Standing]) -> Iterator[tuple[str, str]]:
    """Yields sessions with reasons to keep them. A session's last reason is the one shown."""
    records = [documents.load_record(standing.paths) for standing in standings]
    successors: dict[str, list[SessionRecord]] = {}
    for record in (*records, *documents.pruned_sessions(anchor)):
        successors.setdefault(record.resumed_from, []).append(record)
    for standing, record in zip(standings, records, strict=True):
        name = standing.paths.session_id
        if reason := _unfinished_work(standing, record, successors.get(name, ())):
            yield name, reason
            if record.resumed_from and (standing.saved.is_draft or not standing.saved.at):
                yield record.resumed_from, f"{name} still relies on its checkpoint"
            for issuer in record.issuers:  # its journal holds limits that bind the worker
                yield issuer, f"its worker {name} has not finished"


def _has_expired(standing: Standing) -> bool:
    return 0 < standing.last_active < time.time() - KEPT_DAYS * DAY_SECONDS


def expire_conversations(anchor: str, current: str) -> None:
    """Removes the old conversations that Git never saw. It never fails."""
    for name in session_ids(anchor, "tmp/sessions"):
        with contextlib.suppress(CLError, OSError):
            paths = SessionPaths(anchor, name)
            if name != current and is_private(paths) and not list_names(paths.descendants):
                standing = Standing(paths)
                if _has_expired(standing) and not standing.has_running_client:
                    remove_session(paths)


def _created_at(paths: SessionPaths) -> float:
    marker = f"{paths.root}/.gc-moved-at"
    if (moved_at := read_bytes(marker)) is not None:
        return parse_time(moved_at.decode(errors="replace")) or os.path.getmtime(marker)
    date = re.match(r"s-(\d{4}-\d\d-\d\d)-", paths.session_id)
    folder = paths.root if os.path.isdir(paths.root) else paths.tmp
    return (date and parse_time(date[1])) or os.path.getmtime(folder)


def remove_session(paths: SessionPaths) -> None:
    """Deletes a session. It is moved aside first, so that a crash leaves all of it or none."""
    if is_private(paths):
        _unbind(paths)
    else:
        _leave_trace(paths)
    make_tmp_dir(paths.anchor)
    aside = f"{AnchorPaths(paths.anchor).pruning}/{os.urandom(6).hex()}"
    os.makedirs(aside)
    for number, folder in enumerate(filter(os.path.lexists, (*paths.parts, paths.tmp))):
        shutil.move(folder, f"{aside}/{number}")
    discard_spares(paths)
    shutil.rmtree(aside)


def _unbind(paths: SessionPaths) -> None:
    """Forgets the session's conversation, which gets a new session if it is taken up again."""
    for name in list_names(AnchorPaths(paths.anchor).bindings):
        files = binding_files(paths.anchor, name)
        if read_bytes(files[0]) == paths.session_id.encode():
            for file in reversed(files):
                remove(file)


def _leave_trace(paths: SessionPaths) -> None:
    """Writes the trace of a session. It holds no time, so that two clones write the same file."""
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
