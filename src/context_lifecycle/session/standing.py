"""Where a session stands, by its journal or, where that is on another machine, its checkpoints."""

from __future__ import annotations

import contextlib
import copy
import os
from functools import cached_property

from context_lifecycle.config.caches import Sources, cached
from context_lifecycle.config.paths import yaml_files
from context_lifecycle.config.portable import is_private
from context_lifecycle.errors import InvalidFile
from context_lifecycle.record import Record
from context_lifecycle.session.events import read_events, with_outcomes
from context_lifecycle.session.journal import Tail, Totals
from context_lifecycle.session.lineage import resumed_from
from context_lifecycle.session.state import Session

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from typing import Any, Literal, Self

    from context_lifecycle.config.paths import SessionPaths
    from context_lifecycle.session.events import JournalEvent

    # How a session stands, or how it ended. The views choose the words for each.
    Phase = Literal[
        "waiting",
        "running",
        "done",
        "blocked",
        "revoked",
        "lease",
        "ended",
        "interrupted",
        "stopped",
        "resumed",
    ]


_RECENT_BYTES = 1 << 18
# The lines of an agent at work. A person may close its client or run `cl` days afterwards.
_WORK = ("call", "prompt", "stop", "subagent_stop", "client_start", "run_end")


class SavedWork(Record):
    """What the session's own latest checkpoint says, be it a draft."""

    at: float = 0.0  # 0: it has none that can be read
    saved_by: str = "hand"
    done: bool = False
    blockers: Sequence[str] = ()
    usage: Mapping[str, float] | None = None
    is_estimate: bool = False
    is_draft: bool = False
    is_broken: bool = False


class Standing:
    """Each fact is read when it is first asked for, so that thousands of sessions list quickly."""

    def __init__(self, paths: SessionPaths, tail: Tail | None = None) -> None:
        tail = tail or Tail(paths.journal)
        self.paths = paths
        self.totals = tail.totals  # None: it has not run on this machine
        self._journal_size = tail.size

    @classmethod
    def of(cls, session: Session) -> Self:
        """Makes one for a session that has been read already."""
        standing = cls(session.paths, session.tail)
        standing.session = session
        return standing

    @cached_property
    def session(self) -> Session:
        return Session(self.paths).read()

    @cached_property
    def saved(self) -> SavedWork:
        return SavedWork(**cached(self.paths, "saved", self._read_saved))

    @cached_property
    def recent(self) -> list[JournalEvent]:
        """The end of its journal, each call with its outcome."""
        start = max(0, self._journal_size - _RECENT_BYTES)
        return with_outcomes(read_events(self.paths.journal, start))

    @cached_property
    def resumed_from(self) -> str:
        return resumed_from(self.paths)

    @property
    def has_journal(self) -> bool:
        return bool(self.totals and self.totals.halted != "journal-lost")

    @cached_property
    def last_active(self) -> float:
        if self.totals and self.has_journal:
            return self.totals.at
        from context_lifecycle.config import documents
        from context_lifecycle.models.base import parse_time

        # A clone's file times say nothing.
        stamps = [documents.ordering_fields(self.paths.record).get("created_at", "")]
        stamps += [link.created_at for link in documents.checkpoint_links(self.paths)]
        return max(parse_time(stamp) or 0.0 for stamp in stamps)

    @property
    def order(self) -> float:
        """`last_active`, made comparable between sessions even if the clock was set back."""
        return self.last_active + (self.totals.order_skew if self.totals else 0.0)

    @cached_property
    def worked_until(self) -> float:
        """When an agent last did anything in it; 0 if none has, as far as this machine knows."""
        return next((event.at for event in reversed(self.recent) if event.event in _WORK), 0.0)

    @property
    def has_running_client(self) -> bool:
        return bool(self.totals and self.totals.has_running_client)

    @property
    def was_interrupted(self) -> bool:
        """Its client is gone, and never said that it was leaving."""
        totals = self.totals or Totals()
        return bool(totals.client) and not totals.idle and not self.has_running_client

    @property
    def is_open(self) -> bool:
        return bool(self.totals and self.totals.is_open and not self.paths.is_archived)

    @property
    def is_live(self) -> bool:
        return bool(self.totals and self.totals.is_live and not self.paths.is_archived)

    @property
    def has_ended(self) -> bool:
        closing = self.totals.closed if self.totals else ""
        return self.paths.is_archived or closing in ("ended", "resumed")

    @property
    def is_waiting_worker(self) -> bool:
        """It was handed its work, and nothing has run in it yet."""
        return bool(self.totals and not self.totals.started_at)

    @property
    def has_unsaved_work(self) -> bool:
        """A killed run counts too, since nothing journals the work of a program without hooks."""
        if (self.totals and self.totals.unsaved) or os.path.exists(self.paths.draft):
            return True
        return self.was_interrupted and any(
            map(os.path.exists, (self.paths.run_link, self.paths.runs))
        )

    @property
    def has_work(self) -> bool:
        if self.has_unsaved_work or self.resumed_from:
            return True
        calls = self.totals.tool_calls if self.totals else 0
        return os.path.isdir(self.paths.root) and bool(calls or yaml_files(self.paths.checkpoints))

    @property
    def is_mere_conversation(self) -> bool:
        """Nobody gave it a lease or a checkpoint, and its client was not killed."""
        if not is_private(self.paths) or self.was_interrupted:
            return False
        return os.path.exists(self.paths.private_mark) or self.session.policy.share == "deliberate"

    @property
    def was_left_done(self) -> bool:
        """The journal says that it is done, which is quick to read. Git may bring more."""
        totals = self.totals or Totals()
        return totals.done and not (totals.unsaved or totals.hand_checkpoint)

    @property
    def is_done(self) -> bool:
        """Its latest checkpoint says so, and nothing has been asked for or edited since."""
        return self.saved.done and not any(
            event.event == "prompt" or (event.writes and not event.was_refused)
            for event in self.recent
            if event.at > self.saved.at + 0.002  # each is rounded to the millisecond
        )

    @property
    def judged_at(self) -> float:
        """Its lease is judged as of when work stopped, since a later expiry stopped nothing."""
        if self.has_running_client:
            return self.session.now
        return self.worked_until or (self.last_active if self.has_ended else self.session.now)

    @cached_property
    def lease_ending(self) -> str:
        """Why its lease allowed no more work, as a sentence; empty if it did while work went on."""
        if not self.has_journal:
            return ""
        then = copy.copy(self.session)
        then.now = self.judged_at
        return then.ending

    @property
    def phase(self) -> Phase:
        return "resumed" if self.totals and self.totals.closed == "resumed" else self.work_phase

    @cached_property
    def work_phase(self) -> Phase:
        """How the work stood when it last stopped, in one word: the first that holds."""
        totals = self.totals or Totals()
        is_ended = self.paths.is_archived or totals.closed == "ended"
        phases: tuple[tuple[Phase, Callable[[], object]], ...] = (
            ("done", lambda: self.is_done),
            ("running", lambda: self.has_running_client and not self.lease_ending),
            ("blocked", lambda: self.saved.blockers),
            ("revoked", lambda: totals.halted == "revoked"),
            ("waiting", lambda: not (self.saved.at or self.worked_until or is_ended)),
            ("lease", lambda: self.lease_ending),
            ("ended", lambda: is_ended),
            ("interrupted", lambda: self.was_interrupted),
        )
        return next((name for name, holds in phases if holds()), "stopped")

    def _read_saved(self, sources: Sources) -> dict[str, Any]:
        from context_lifecycle.config import documents
        from context_lifecycle.models.checkpoint import LoopCheckpoint

        paths = self.paths
        sources.watch(paths.checkpoints, paths.draft)
        heads = documents.checkpoint_heads(paths)[:1]
        sources.watch(*heads)
        try:
            found = [(path, documents.load(path, LoopCheckpoint, paths.anchor)) for path in heads]
        except InvalidFile:
            return {"is_broken": True}
        with contextlib.suppress(InvalidFile):
            draft = documents.load(paths.draft, LoopCheckpoint, paths.anchor)
            if all(draft.parent_checkpoint_id == documents.checkpoint_link(h)[1] for h in heads):
                found = [(paths.draft, draft)]
        for path, latest in found:
            stated, modified, _ = documents.age_order(path, latest.created_at)
            return {
                "at": modified if latest.saved_by == "hand" else stated,
                "saved_by": latest.saved_by,
                "is_estimate": latest.observed.is_estimate,
                "is_draft": path == paths.draft,
                "done": latest.done,
                "blockers": [blocker.description for blocker in latest.unresolved_blockers],
                "usage": latest.observed.usage,
            }
        return {}
