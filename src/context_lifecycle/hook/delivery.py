"""What `cl` makes up for in a host: repeated events, dropped context, no transcript, no notices."""

from __future__ import annotations

import os
import sys
import zlib

from context_lifecycle.config.paths import file_name
from context_lifecycle.hook.activity import digest
from context_lifecycle.hosts.events import GATES
from context_lifecycle.hosts.registry import host_for
from context_lifecycle.io import compact_json
from context_lifecycle.io.files import append_line, read_json_lines, remove

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from context_lifecycle.config.paths import SessionPaths
    from context_lifecycle.hosts.events import Answer, Event
    from context_lifecycle.session.state import Session


_RECENT_BYTES = 1 << 16  # about a thousand claims

_FROM_THE_USER = (
    "The user has just sent you this message, with `cl tell`. Your limits stay as they are."
)

_IN_DAEMON = (
    "This conversation runs in {title}'s shared daemon, which cannot see this terminal's session, "
    "so it has a lease of its own from the config. `cl run -- {program}` applies one of yours."
)


# Answering an event once, where a host fires every copy of the hook and gives no ids.


def is_first_copy(event: Event, paths: SessionPaths, args: Sequence[str]) -> bool:
    """Each copy appends a claim, and the earliest wins, so no lock is needed.

    Two equal calls of one batch look like one occasion. The same copy wins both, and judges both.
    """
    subject = (event.name, event.agent_id, event.call and digest(event.call))
    claim = f"\n{event.occasion!a} {_checksum(subject)} ".encode()
    copy = _checksum((sys.executable, os.getcwd(), *args)).encode()
    os.makedirs(paths.tmp, exist_ok=True)
    with open(paths.copies, "a+b", buffering=0) as file:
        file.write(claim + copy)
        file.seek(max(0, file.tell() - _RECENT_BYTES))
        return file.read().partition(claim)[2].startswith(copy)


def _checksum(values: tuple[object, ...]) -> str:
    return f"{zlib.crc32(ascii(values).encode()):08x}"


# Context that a host would drop at one event, kept for the next that reaches the model.


def deliver(event: Event, paths: SessionPaths, answer: Answer) -> Answer:
    """What is said before a call waits for that tool's result, so that its caller hears it."""
    tool = event.call.tool if event.call else ""
    if event.delivery == "release":
        files = (_file(event, paths, key) for key in dict.fromkeys(("", tool)))
        held = [text for file in files for text in _take(file)]
        return answer.replace(context=[*held, *answer.context]) if held else answer
    if answer.block or not answer.context:
        return answer
    file = _file(event, paths, tool if event.name in GATES else "")
    if event.name == "session_start":
        remove(file)  # a brief that was never delivered is out of date
    os.makedirs(paths.held, exist_ok=True)
    for text in answer.context:
        append_line(file, compact_json.dumps(text))
    return answer.replace(context=())


def with_messages(event: Event, session: Session, answer: Answer) -> Answer:
    """Adds what the user has said with `cl tell`. An agent that wants to stop hears it first."""
    from context_lifecycle.lifecycle.task import take_unheard

    if session.state != "active" or answer.ends_turn:
        return answer  # it can do nothing about it now, and the next brief has it
    if event.name in GATES and event.delivery == "hold" and not answer.block:
        return answer  # the call's result will carry it
    said = [f"{_FROM_THE_USER}\n{text}" for text in take_unheard(session.paths)]
    if answer.block or event.name == "stop":
        return answer.replace(block="\n".join(filter(None, [answer.block, *said])))
    return answer.replace(context=[*answer.context, *said])


def _file(event: Event, paths: SessionPaths, tool: str) -> str:
    return f"{paths.held}/{zlib.crc32(ascii((event.host_id, event.agent_id, tool)).encode()):08x}"


def _take(file: str) -> list[str]:
    """Takes the held context. It renames the file first, so only one of two results gets it."""
    taken = f"{file}.{os.getpid()}"
    try:
        os.rename(file, taken)
    except FileNotFoundError:
        return []
    texts = [text for text in read_json_lines(taken) if isinstance(text, str)]
    remove(taken)
    return texts


# The transcripts that `cl` keeps for a host that only reports its usage.


def with_kept_transcript(event: Event, paths: SessionPaths) -> Event:
    os.makedirs(paths.reported, exist_ok=True)
    main, agent = (
        f"{paths.reported}/{event.runtime}-{file_name(name)}.jsonl"
        for name in (event.host_id, event.agent_id)
    )
    if not os.path.exists(main):
        append_line(main, "{}")
    if event.usage:
        append_line(agent if event.agent_id else main, event.usage)
    return event.replace(transcript=main, agent_transcript=agent if event.agent_id else "")


# Telling the person what binds this session, where that is not what they would expect.


def give_notices(event: Event, session: Session) -> None:
    """Tells the user at a conversation's start and when work begins, but not in a subagent."""
    cautions = {f"caution:{zlib.crc32(ascii(c).encode()):08x}": c for c in session.policy.cautions}
    if event.name == "session_start" and event.source != "compact":
        host = host_for(event.runtime)
        session.notices += cautions.values()
        if event.is_in_daemon:
            session.notices.append(_IN_DAEMON.format(title=host.title, program=host.program))
    elif event.name in (*GATES, "stop") and not event.agent_id:
        for key in set(cautions).difference(session.totals.told):
            with session:
                session.notice(cautions[key], told=(*session.totals.told, key))
