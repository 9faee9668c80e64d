"""A cycle that was cut off before its gate ran. The cycle that resumes it answers for both."""

from __future__ import annotations

import contextlib

from context_lifecycle.changes import account
from context_lifecycle.errors import CLError
from context_lifecycle.models.run import CycleRecord
from context_lifecycle.session.lineage import ancestry
from context_lifecycle.session.runs import run_of
from context_lifecycle.session.state import Session


def unchecked_cycle(session: Session, gate_command: str) -> CycleRecord | None:
    """The first since that gate last passed, if its work is still there and can be undone."""
    for earlier in reversed(ancestry(session.paths)[:-1]):
        run = run_of(earlier)
        if not (run and run.cycles and run.gate_command == gate_command):
            break
        *before, last = run.cycles
        if last.gate or not last.start_point or last.session_id != earlier.session_id:
            break
        if run.before.gate == "passed" or any(c.gate == "passed" or not c.kept for c in before):
            with contextlib.suppress(CLError):  # its snapshots are on another machine
                return last if account.changed_files(session, last.start_point) else None
    return None
