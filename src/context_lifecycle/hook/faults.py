"""When the hook itself fails: work is blocked, with the reason, and the way out stays open."""

from __future__ import annotations

import contextlib
import os
import sys
import tempfile
import time
import zlib

from context_lifecycle.errors import CLError, InvalidPayload
from context_lifecycle.guard.facts import Places
from context_lifecycle.guard.pre_tool_use import MAX_REFUSALS_IN_WRAP_UP
from context_lifecycle.guard.verdict import PREFIX
from context_lifecycle.guard.wrap_up import CHECKPOINT, cl_arguments, wrap_up_kind
from context_lifecycle.hook.locating import anchor_for, locate
from context_lifecycle.hosts.events import GATES, Answer, Event
from context_lifecycle.hosts.tools import action_for
from context_lifecycle.io.files import append_line, read_json_lines
from context_lifecycle.secrets import redact
from context_lifecycle.session.state import Session
from context_lifecycle.text import inert

_ONE_OUTAGE_SECONDS = 600


def answer_fault(event: Event, installed_at: str, error: Exception) -> Answer:
    if os.environ.get("CL_DEBUG") and not isinstance(error, CLError | OSError):
        sys.excepthook(type(error), error, error.__traceback__)
    with contextlib.suppress(CLError, OSError):
        if isinstance(error, InvalidPayload) and not anchor_for(event, installed_at):
            return Answer()
    cause = inert(redact(_describe(error)))
    if event.name not in GATES:
        return Answer(to_user=[f"{PREFIX}The {event.name} hook failed. {cause}"])
    with contextlib.suppress(Exception):  # whatever broke the call may break this too
        if way_out := _wrap_up(event, installed_at):
            return way_out
    reason = (
        f"{PREFIX}This call could not be judged, so it is blocked. {cause}\n"
        f"Tell the user that. Run {CHECKPOINT} as a command of its own, then stop. [guard-fault]"
    )
    return Answer(block=reason, to_user=[f"{PREFIX}{cause}"], ends_turn=_keeps_failing(event))


def _describe(error: Exception) -> str:
    if isinstance(error, CLError):
        return str(error)
    if isinstance(error, OSError):
        fix = "free some disk space, or make `.context/` writable."
        return str(CLError(f"{error.filename or 'A write failed'}: {error.strerror}.", fix))
    return str(CLError(f"This is a bug in cl: {error!r}.", "report it."))


def _wrap_up(event: Event, installed_at: str) -> Answer | None:
    assert event.call
    cwd, scripts = event.cwd or os.getcwd(), os.path.dirname(sys.executable)
    places = Places(anchor=cwd, checkout=cwd, own_program=(f"{scripts}/cl", sys.executable))
    action = action_for(event.call, cwd, places, event.runtime)
    kind = wrap_up_kind(action, places)
    if not kind:
        return None
    context = []
    with contextlib.suppress(Exception):
        if kind == "checkpoint" and (paths := locate(event, installed_at)):
            from context_lifecycle.hook.checkpointing import save_for_agent

            context = save_for_agent(event, Session(paths), cl_arguments(action, places)[1:])
    return Answer(context=context, ends_turn=_keeps_failing(event))


def _keeps_failing(event: Event) -> bool:
    """Counts the failures outside the journal, which may be the very thing that is broken."""
    if not event.host_id:
        return False
    name = f"cl-faults-{os.getuid()}-{zlib.crc32(ascii(event.host_id).encode()):08x}"
    try:
        file, now = os.path.join(tempfile.gettempdir(), name), time.time()
        if os.path.lexists(file) and os.lstat(file).st_uid != os.getuid():
            return False
        append_line(file, repr(now))
        recent = [at for at in read_json_lines(file) if now - at < _ONE_OUTAGE_SECONDS]
    except (OSError, TypeError):
        return False
    return len(recent) > MAX_REFUSALS_IN_WRAP_UP
