"""One session's policy and totals. Inside `with`, nobody else can count, decide or append."""

from __future__ import annotations

import os
import sys
import time

from context_lifecycle.config.anchor import follow_move
from context_lifecycle.config.memory_location import store_dir
from context_lifecycle.config.paths import SessionPaths, UserPaths, make_tmp_dir, user_state_dir
from context_lifecycle.config.policy import load_policy
from context_lifecycle.guard import budgets, transitions
from context_lifecycle.guard.facts import Holder, Places
from context_lifecycle.guard.safety.entries import entry_paths, is_glob
from context_lifecycle.io.checkouts import checkout_of, common_git_dir, main_checkout, source_of
from context_lifecycle.io.clock import TICK_SECONDS, TOLERANCE_SECONDS, steady_time, uptime
from context_lifecycle.io.compact_json import dumps
from context_lifecycle.io.files import Lock, list_names, remove, write_atomic
from context_lifecycle.session.events import JournalEvent, calls_in, read_events
from context_lifecycle.session.journal import Tail, Totals
from context_lifecycle.text import timestamp

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any, Self

    from context_lifecycle.config.policy import Policy
    from context_lifecycle.config.portable import Portable
    from context_lifecycle.guard.facts import GuardSettings


# What a worker uses is charged to its issuers too.
_SHARED_COUNTS = (
    *(name for name, budget in budgets.BUDGETS.items() if budget.adds_up and name != "minutes"),
    *("cache_read_tokens", "unpriced"),
)
# The events at which a session's time is compared with that of the user's other sessions.
_EDGES = ("start", "client_start", "prompt", "stop", "run_start", "run_end")
_RECENT_BYTES = 4 << 20  # how far back a call is sought that may have changed the policy


class Session:
    """Use `Session(paths).read()` to look, and `with Session(paths) as session` to change."""

    policy: Policy
    tail: Tail
    totals: Totals
    now: float

    def __init__(self, paths: SessionPaths, *, is_issuer: bool = False) -> None:
        self.paths = paths
        self.issuers: list[Session] = []
        self.notices: list[str] = []  # what was repaired, for the user to hear of
        self._is_issuer = is_issuer
        self._lock = Lock(paths.lock)
        self._depth = 0
        self._was_just_read = False

    @classmethod
    def for_one_event(cls, paths: SessionPaths) -> Self:
        """Reads it for a hook. The first `with` reads again only if someone has written."""
        session = cls(paths).read()
        session._was_just_read = True
        return session

    def read(self) -> Self:
        """Loads it without the lock, and without writing to the journal."""
        self._load()
        self.issuers = [issuer.read() for issuer in self._local_issuers()]
        return self

    def __enter__(self) -> Self:
        """Locks are taken from worker to issuer, always upwards, so they cannot deadlock."""
        if not self._depth:
            self._lock.__enter__()
            self.issuers = []
            try:
                self._load(reuse=self._was_just_read and self.tail.is_current)
                self._was_just_read = False
                self._repair()
                for issuer in self._local_issuers():
                    self.issuers.append(issuer.__enter__())
            except BaseException:
                self._release()
                raise
        self._depth += 1
        return self

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if not self._depth:
            self._release()

    def _release(self) -> None:
        for issuer in self.issuers:
            issuer.__exit__()
        self._lock.__exit__()

    def _local_issuers(self) -> list[Session]:
        """An issuer that ran on another machine has no journal here to be charged."""
        names = () if self._is_issuer else dict.fromkeys(self.policy.issuers)
        found = (SessionPaths(self.paths.anchor, n) for n in names if n != self.paths.session_id)
        return [Session(paths, is_issuer=True) for paths in found if os.path.exists(paths.journal)]

    def _load(self, *, reuse: bool = False) -> None:
        if not reuse:
            self.tail = Tail(self.paths.journal)  # first: a line is written after what it tells of
            self.policy = load_policy(self.paths, self._was_during_a_call)
        self.totals = self.tail.totals or Totals(hand_checkpoint=self.policy.hand_checkpoint)
        if not self.tail.totals and (self.policy.is_recorded or self.tail.size):
            self.totals = self.after("lose_journal")
        if self.paths.is_archived:
            self.totals = self.after("find_archived")
        self.totals = self.totals.with_clock_checked()
        self.now, self._uptime = self.totals.now, uptime()

    def _was_during_a_call(self, file_times: Sequence[float]) -> bool:
        """Tells whether its own or a worker's call may have changed a file unseen just then."""
        workers = (SessionPaths(self.paths.anchor, n) for n in list_names(self.paths.descendants))
        for tail in (self.tail, *(Tail(worker.journal) for worker in workers)):
            moments = [at + (tail.totals or Totals()).clock_skew for at in file_times]
            for call in calls_in(read_events(tail.path, max(0, tail.size - _RECENT_BYTES))):
                is_unseen = call.asked.opaque or (call.asked.kind == "shell" and call.asked.writes)
                if is_unseen and any(call.start - TICK_SECONDS <= at <= call.end for at in moments):
                    return True
        return False

    def _repair(self) -> None:
        totals = self.totals
        behind = totals.clock_skew - (self.tail.totals or totals).clock_skew
        if self.tail.totals is None:
            make_tmp_dir(self.paths.anchor)
            self.record("start", totals.replace(started_at=self.now))
            if not totals.halted:  # a folder made by hand, which from now on must have a journal
                write_record(self.paths.record, self.paths.session_id, self.now)
        if damaged := self.tail.damaged_lines if totals.lines else 0:
            calls = totals.tool_calls + damaged
            self.notice(
                f"{damaged} damaged journal lines were each charged as a call.", tool_calls=calls
            )
        if behind:
            self.notice(f"The clock went back {behind:.0f} seconds; the lease's time did not.")
        if self.policy.hand_checkpoint not in ("", self.totals.hand_checkpoint):
            noticed = self.after_checkpoint().replace(hand_checkpoint=self.policy.hand_checkpoint)
            name = os.path.basename(self.policy.latest_checkpoint).rpartition(".")[0]
            self.record("checkpoint", noticed, checkpoint_id=name, saved_by="hand")
            remove(self.paths.private_mark)

    def notice(self, text: str, **changes: Any) -> None:
        self.notices.append(text)
        self.record("notice", self.totals.replace(**changes), text=text)

    def record(self, event: str, totals: Totals | None = None, **fields: Any) -> None:
        """Appends one line. `fields` are those of `JournalEvent`."""
        self.append(JournalEvent(event=event, **fields), totals)

    def append(self, event: JournalEvent, totals: Totals | None = None) -> None:
        before, after = self.tail.totals or Totals(), totals or self.totals
        added = {name: getattr(after, name) - getattr(before, name) for name in _SHARED_COUNTS}
        for issuer in self.issuers if any(added.values()) else ():
            sums = {name: max(0, getattr(issuer.totals, name) + n) for name, n in added.items()}
            issuer.record("worker_use", issuer.totals.replace(**sums), worker=self.paths.session_id)
        at = round(self.now, 3)
        after = after.replace(lines=before.lines + 1, at=at, uptime=self._uptime)
        if event.event in _EDGES:
            after = after.replace(order_skew=_order_skew(after.now))
        self.tail.append(event.replace(at=at), after)
        self.totals = after

    def after(self, transition: str) -> Totals:
        return transitions.after(self.totals, transition)

    def after_checkpoint(self) -> Totals:
        """Returns the totals once the work is saved. In wrap-up, saving closes the lease."""
        totals = transitions.after(self.totals, "checkpoint", has_ended=self.state == "wrap_up")
        return totals.replace(
            unsaved=0,
            stop_blocks=0,
            saved_offset=self.tail.size,
            saved_calls=totals.tool_calls,
            told=tuple(key for key in totals.told if key != "checkpoint_stale"),
        )

    @property
    def holder(self) -> Holder:
        terms = self.policy.terms
        if tighter := self.totals.tighter_than(terms.limits):
            terms = terms.replace(limits=terms.limits.replace(**tighter))
        return Holder(name=self.paths.session_id, terms=terms, usage=self.totals)

    @property
    def holders(self) -> tuple[Holder, ...]:
        """This lease, then its issuers'."""
        return (self.holder, *(issuer.holder for issuer in self.issuers))

    @property
    def state(self) -> str:
        timed = self.policy.guard.enforce_lease
        return budgets.lease_state(self.holder, self.holders[1:], self.now, timed=timed)

    @property
    def ending(self) -> str:
        """Why the lease allows no more work, as a sentence; empty while it does."""
        timed = self.policy.guard.enforce_lease
        found = budgets.first_ending(self.holder, self.holders[1:], self.now, timed=timed)
        if not found:
            return ""
        own = found[0].name == self.paths.session_id
        subject = "The lease" if own else f"The lease of its issuer, {found[0].name},"
        return f"{subject} {budgets.describe_ending(*found, self.now)}."

    @property
    def is_scoped(self) -> bool:
        """Whether any change to a file could be out of scope."""
        scopes = (holder.terms.scope for holder in self.holders)
        return any(
            s.allowed_paths or s.forbidden_paths or s.mutation_policy == "read_only" for s in scopes
        )

    @property
    def is_sandboxed(self) -> bool:
        return any(holder.terms.scope.sandbox for holder in self.holders)

    @property
    def has_running_client(self) -> bool:
        return self.totals.has_running_client

    @property
    def checkout(self) -> str:
        """The checkout that the session works in."""
        anchor = self.paths.anchor
        return self.totals.checkout or checkout_of(anchor) or anchor

    def portable(self) -> Portable:
        """Returns what makes the session's text fit for a file that other machines read."""
        from context_lifecycle.config.portable import Portable

        places = self.places()
        return Portable(places.checkout, places.anchor, *places.other_checkouts)

    def places(self, cwd: str = "") -> Places:
        """A `cwd` in another worktree of the session's repository moves the checkout there."""
        env, real, home = os.environ, os.path.realpath, self.checkout
        source = source_of(home)  # the person's checkout, which a run's copy may not change
        main = home if source else main_checkout(home)
        current = checkout_of(real(cwd)) if cwd else None
        if not current or (current != home and common_git_dir(current) != common_git_dir(home)):
            current = home
        store = store_dir(self.paths.anchor, self.policy.memory_store, env)
        places = Places(
            anchor=self.paths.anchor,
            checkout=current,
            source=source,
            other_checkouts=tuple(c for c in dict.fromkeys((home, main)) if c != current),
            home=real(os.path.expanduser("~")),
            temp_dirs=tuple({real(d): 0 for d in ("/tmp", "/var/tmp", env.get("TMPDIR")) if d}),
            session_dir=self.paths.root,
            user_state_dir=real(user_state_dir(env)),
            memory_store=real(store),
            own_program=(f"{os.path.dirname(sys.executable)}/cl", sys.executable),
            **self.policy.host_places,
        )
        if not (self.is_scoped or self.policy.guard.path_rules):
            return places

        return with_entry_links(places, self.holders, self.policy.guard)


def with_entry_links(places: Places, holders: Sequence[Holder], guard: GuardSettings) -> Places:
    """Resolves the path entries that are symlinks or lie below one, since the rules see no links.

    A link that was made during a lease counts for what it forbids, not for what it allows.
    """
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
    """Tells when the newest link on the way to a path was made."""
    newest = 0.0
    while path.strip("/"):
        if os.path.islink(path):
            newest = max(newest, os.lstat(path).st_ctime)
        path = os.path.dirname(path)
    return newest


def write_record(path: str, session_id: str, now: float) -> None:
    """Writes the record of a session with no lineage, without loading a YAML library."""
    lines = {"session_id": session_id, "schema_version": "0.1", "created_at": timestamp(now)}
    write_atomic(path, "".join(f"{key}: {dumps(value)}\n" for key, value in lines.items()))


def open_journal(paths: SessionPaths, now: float, *, clock_runs: bool = True) -> None:
    """Writes a new session's first line."""
    make_tmp_dir(paths.anchor)
    os.makedirs(paths.tmp, exist_ok=True)
    follow_move(paths.anchor, has_state=True)
    at = round(now, 3)
    totals = Totals(lines=1, at=at, started_at=at if clock_runs else 0.0)
    totals = totals.replace(uptime=uptime(), order_skew=_order_skew(now))
    Tail(paths.journal).append(JournalEvent(at=at, event="start"), totals)


def _order_skew(now: float) -> float:
    skew = steady_time(UserPaths(os.environ).clock) - max(now, time.time())
    return round(skew, 3) if skew > TOLERANCE_SECONDS else 0.0
