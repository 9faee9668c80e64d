"""The one account of what a session changed: its ledger's steps, added up file by file."""

from __future__ import annotations

from context_lifecycle.changes.writes import (
    is_own_state,
    is_work,
    note_writes,
    predicted_writes,
)
from context_lifecycle.errors import CLError, UsageError
from context_lifecycle.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable, Sequence

    from context_lifecycle.changes.ledger import Change, Ledger, Step
    from context_lifecycle.changes.snapshots import Look
    from context_lifecycle.changes.versions import Version
    from context_lifecycle.journal.session import Session
    from context_lifecycle.store.paths import SessionPaths

__all__ = ["is_own_state", "is_work", "note_writes", "predicted_writes"]


class FileChange(Record):
    """One file, from before the session's first change to it until after its last."""

    path: str
    before: Version
    after: Version
    is_shared: bool = False  # someone else changed it too, or may have
    holds_others_work: bool = False  # not all of its uncommitted changes are the session's

    @property
    def status(self) -> str:
        return "added" if not self.before.mode else "modified" if self.after.mode else "deleted"

    @property
    def unkept(self) -> str:
        """Why it can be neither shown nor undone; empty if it can."""
        return self.before.unkept or self.after.unkept

    @property
    def is_in_a_checkout(self) -> bool:
        from context_lifecycle.changes.versions import IGNORED, OUTSIDE

        return self.unkept not in (IGNORED, OUTSIDE) or bool(self.after.blob)


class Account:
    """A session's steps up to this moment, after those of the sessions that it continues."""

    def __init__(self, session: Session, *, own_only: bool = False, look: Look | None = None):
        """`look` has just been recorded by a caller who still holds the ledger's lock."""
        self.session = session
        self.ledgers = lineage(session.paths, own_only=own_only)
        self.problems: list[CLError | OSError] = []
        self.steps: list[tuple[Ledger, Step]] = []
        if self.ledgers:
            self.blobs = self.ledgers[-1].blobs(keeps=False, earlier=self.ledgers[:-1])
        for ledger in self.ledgers:
            is_own = ledger.session_id == session.paths.session_id
            unsaved = [] if is_own and look else self._catch_up(ledger, is_own)
            self.steps += [(ledger, step) for step in (*ledger.steps(), *unsaved)]

    def _catch_up(self, ledger: Ledger, is_own: bool) -> list[Step]:
        """Record what has happened since its last step; or return that, if nothing can be written,
        as in an agent's sandbox."""
        from context_lifecycle.changes.snapshots import Look, is_behind
        from context_lifecycle.journal.session import Session
        from context_lifecycle.store.paths import SessionPaths

        paths = SessionPaths(ledger.anchor, ledger.session_id)
        if not is_behind(paths, ledger):
            return []
        session = self.session if is_own else Session(paths).read()
        try:
            with ledger.lock():
                look = Look(session, ledger)
                look.record()
        except (OSError, CLError):
            look = Look(session, ledger, blobs=self.blobs)
        self.problems += look.problems
        return [look.step]

    def files(self, since: str = "", until: str = "", cycle: int | None = None) -> list[FileChange]:
        """What the session changed, those that no snapshot could hold among them."""
        return _still_changed(self.touched(since, until, cycle))

    def touched(
        self, since: str = "", until: str = "", cycle: int | None = None
    ) -> list[FileChange]:
        """With those that it has since put back as they were."""
        changes = self._changes(since, until, cycle)
        return _added_up(change for change in changes if change.author != "unknown")

    def unclaimed(self, since: str = "", cycle: int | None = None) -> list[FileChange]:
        """What changed while the session was at work, but during none of its calls."""
        changes = self._changes(since, "", cycle)
        claimed = {change.path for change in changes if change.author in ("session", "shared")}
        unknown = {change.path for change in changes if change.author == "unknown"} - claimed
        return _still_changed(_added_up(change for change in changes if change.path in unknown))

    def gaps(self) -> list[str]:
        problems = map(str, self.problems)
        return list(dict.fromkeys((*(g for _, step in self.steps for g in step.gaps), *problems)))

    def _changes(self, since: str, until: str, cycle: int | None) -> list[Change]:
        start = self._index(since) + 1 if since else 0
        steps = self.steps[start : self._index(until) + 1 if until else None]
        if cycle is None:
            return [change for _, step in steps for change in step.changes]
        name = self._session_of(cycle)
        changes = (c for ledger, step in steps if ledger.session_id == name for c in step.changes)
        return [change for change in changes if change.author != "undo"]

    def _index(self, point: str) -> int:
        for index, (_, step) in enumerate(self.steps):
            if point in (step.point, step.checkpoint_id):
                return index
        raise UsageError(
            f"{self.session.paths.session_id} has no snapshot named {point} on this machine.",
            "see `cl snapshots`.",
        )

    def _session_of(self, cycle: int) -> str:
        """Cycles are numbered as the last run did, or else from the first session on."""
        from context_lifecycle.journal.runs import read_run

        run = read_run(self.session.paths)
        names = {s.cycle: one.session_id for one in self.ledgers if (s := one.state())}
        if run and run.max_cycles > 1:
            names = {entry.number: entry.session_id for entry in run.cycles}
        if names.get(cycle) not in [ledger.session_id for ledger in self.ledgers]:
            known = ", ".join(map(str, sorted(names))) or "none"
            raise UsageError(
                f"There are no snapshots of cycle {cycle}. The cycles are: {known}.",
                "see `cl snapshots`.",
            )
        return names[cycle]


def lineage(paths: SessionPaths, *, own_only: bool = False) -> list[Ledger]:
    """The ledgers of a session and of those that it continues, oldest first."""
    from context_lifecycle.changes.ledger import Ledger

    found: dict[str, Ledger] = {}
    name = paths.session_id
    while name and name not in found and (ledger := Ledger.find(paths.anchor, name)):
        found[name] = ledger
        name = "" if own_only or not (state := ledger.state()) else state.continues
    return list(found.values())[::-1]


def _added_up(changes: Iterable[Change]) -> list[FileChange]:
    files: dict[str, FileChange] = {}
    for change in changes:
        so_far = files.get(change.path)
        follows_on = bool(so_far and so_far.after.same_as(change.before))
        is_shared = change.author == "shared"
        was_foreign = not change.was_clean and (
            not so_far or not follows_on or so_far.holds_others_work
        )
        files[change.path] = FileChange(
            path=change.path,
            before=(so_far or change).before,
            after=change.after,
            is_shared=is_shared or bool(so_far and (so_far.is_shared or not follows_on)),
            holds_others_work=is_shared or was_foreign,
        )
    return [files[path] for path in sorted(files)]


def _still_changed(files: Iterable[FileChange]) -> list[FileChange]:
    return [file for file in files if not file.before.same_as(file.after)]


def is_within(path: str, paths: Collection[str]) -> bool:
    """No paths at all stand for every file."""
    return not paths or any(f"{path}/".startswith(f"{p.rstrip('/')}/") for p in paths)


def changed_files(
    session: Session, since: str = "", cycle: int | None = None, *, own_only: bool = False
) -> list[FileChange]:
    """The files in its checkouts that the session, and those that it continues, changed."""
    files = Account(session, own_only=own_only).files(since, cycle=cycle)
    return [file for file in files if file.is_in_a_checkout]


def out_of_scope(session: Session, changed: Sequence[str] | None = None) -> list[str]:
    """The files that the session itself changed and should not have."""
    from context_lifecycle.guard.safety.scope import change_is_out_of_scope

    if not session.is_scoped:
        return []
    if changed is None:
        account = Account(session, own_only=True)
        own = {c.path for _, step in account.steps for c in step.changes if c.author != "undo"}
        changed = [f.path for f in account.files() if f.is_in_a_checkout and f.path in own]
    scopes, places = tuple(holder.terms.scope for holder in session.holders), session.places()
    return [path for path in changed if change_is_out_of_scope(path, scopes, places)]


def fingerprint(session: Session) -> str:
    """Equal at two moments if the work, resumes included, has left its files the same."""
    from context_lifecycle.changes.blobs import name_of

    files = [(f.path, f.after.mode, f.after.blob or f.after.stamp) for f in changed_files(session)]
    return name_of(ascii(files).encode())


def take_baseline(paths: SessionPaths, checkout: str) -> None:
    import os

    if not os.path.exists(f"{paths.tmp}/covered/baseline"):
        from context_lifecycle.changes import snapshots
        from context_lifecycle.io.files import write_atomic
        from context_lifecycle.journal.session import Session

        write_atomic(f"{paths.tmp}/covered/baseline", "", sync=False)
        snapshots.take(Session(paths).read(), "before changes", roots=[checkout])


def changed_in_git(paths: SessionPaths) -> list[str]:
    from context_lifecycle.journal.session import Session

    return [file.path for file in changed_files(Session(paths).read(), own_only=True)]


def changed_by_calls(session: Session) -> list[str]:
    return []
