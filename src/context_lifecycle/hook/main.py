"""From a payload on standard input to an answer on standard output."""

from __future__ import annotations

import os
import sys

from context_lifecycle.errors import InvalidPayload
from context_lifecycle.hook.locating import config_gone, locate
from context_lifecycle.hosts.events import Answer, Event, Reply
from context_lifecycle.hosts.registry import RUNTIMES, adapter_for, caller
from context_lifecycle.io import compact_json
from context_lifecycle.session.state import Session

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from context_lifecycle.config.paths import SessionPaths
    from context_lifecycle.hosts.events import Payload

MAX_PAYLOAD_BYTES = 64 << 20
SUMMARY_EVERY_LINES = 50
# Each event's module in this package, and its function there.
HANDLERS = {
    "pre_tool_use": ("calls", "judge_call"),
    "pre_skill_shell_command": ("calls", "judge_call"),
    "post_tool_use": ("results", "note_result"),
    "post_tool_use_failure": ("results", "note_result"),
    "post_tool_batch": ("results", "end_batch"),
    "session_start": ("turns", "start_session"),
    "user_prompt_submit": ("turns", "note_prompt"),
    "pre_compact": ("turns", "before_compaction"),
    "stop": ("turns", "judge_stop"),
    "session_end": ("turns", "end_session"),
    "subagent_start": ("subagents", "start_subagent"),
    "subagent_stop": ("subagents", "stop_subagent"),
    "config_change": ("turns", "judge_change"),
}
# The events at which the agent hears what `cl tell` has left for it.
_HEARS = ("pre_tool_use", "post_tool_use", "post_tool_use_failure", "stop")


def run(args: list[str]) -> NoReturn:
    reply = respond(args, sys.stdin.buffer.read(MAX_PAYLOAD_BYTES + 1) if sys.stdin else b"")
    for stream, text in ((sys.stdout, reply.stdout), (sys.stderr, reply.stderr)):
        if text:
            stream.buffer.write(text.encode(errors="backslashreplace") + b"\n")
            stream.buffer.flush()
    os._exit(reply.exit_code)  # everything is written, and tearing Python down takes milliseconds


def respond(args: list[str], raw: bytes) -> Reply:
    words = [part for word in args for part in (word.split("=", 1) if word[:2] == "--" else [word])]
    options = {word: words[at + 1] for at, word in enumerate(words[:-1]) if word[:2] == "--"}
    name = next((word for word in words if word in HANDLERS), "")
    runtime = options.pop("--runtime", "plain")
    installed_at = options.pop("--anchor", "")
    if not name or runtime not in RUNTIMES or options:
        usage = f"Usage: cl hook {'|'.join(HANDLERS)} [--runtime {'|'.join(RUNTIMES)}]"
        return Reply(stderr=usage, exit_code=0 if name == "stop" else 2)  # 2 would trap a Stop
    event = Event(name=name, runtime=runtime)
    try:
        payload = _payload(raw)
        runtime = caller(runtime, payload, os.environ)
        event = event.replace(runtime=runtime)
        event = adapter_for(runtime).read_event(name, payload, os.environ).replace(runtime=runtime)
        answer = _answer(event, installed_at, args) if event.name else Answer()
    except Exception as error:
        from context_lifecycle.hook.faults import answer_fault

        answer = answer_fault(event, installed_at, error)
    return adapter_for(runtime).render(name, answer)


def _payload(raw: bytes) -> Payload:
    if len(raw) > MAX_PAYLOAD_BYTES:
        raise InvalidPayload(f"The hook's payload is larger than {MAX_PAYLOAD_BYTES >> 20} MB.")
    try:
        payload = compact_json.loads(raw if raw.strip() else b"{}")
    except ValueError:
        raise InvalidPayload("The hook's payload is not readable JSON.") from None
    if not isinstance(payload, dict):
        raise InvalidPayload("The hook's payload is not a JSON object.")
    return payload


def _answer(event: Event, installed_at: str, args: list[str]) -> Answer:
    """One payload may stand for several events. Their answers are joined, up to the first block."""
    paths = locate(event, installed_at)
    if paths is None:
        return config_gone(event, installed_at)
    if event.occasion:
        from context_lifecycle.hook.delivery import is_first_copy

        if not is_first_copy(event, paths, args):
            return Answer()
    answer = Answer()
    for one in (event, *event.also):
        one = _with_transcript(one.replace(runtime=event.runtime), paths)
        latest = _handle(one, paths)
        answer = latest.replace(
            context=[*answer.context, *latest.context], to_user=[*answer.to_user, *latest.to_user]
        )
        if answer.block:
            break
    return answer


def _with_transcript(event: Event, paths: SessionPaths) -> Event:
    """For a host that reports its usage and keeps no transcript, `cl` keeps one."""
    if event.transcript or not adapter_for(event.runtime).reports_usage:
        return event
    from context_lifecycle.hook.delivery import with_kept_transcript

    return with_kept_transcript(event, paths)


def _handle(event: Event, paths: SessionPaths) -> Answer:
    module, function = HANDLERS[event.name]
    handler = getattr(__import__(f"{__package__}.{module}", fromlist=[function]), function)
    session = Session.for_one_event(paths)
    summaries = session.totals.lines // SUMMARY_EVERY_LINES
    if event.caution and session.totals.runtime != event.runtime:
        session.notices.append(event.caution)
    answer: Answer = handler(event, session)
    if event.name in _HEARS and not event.agent_id and os.path.exists(paths.unheard):
        from context_lifecycle.hook.delivery import with_messages

        answer = with_messages(event, session, answer)
    if event.delivery:
        from context_lifecycle.hook.delivery import deliver

        answer = deliver(event, paths, answer)
    if session.totals.lines // SUMMARY_EVERY_LINES > summaries:
        from context_lifecycle.session.summary import refresh_summary

        refresh_summary(session)
    if event.is_in_daemon or session.policy.cautions:
        from context_lifecycle.hook.delivery import give_notices

        give_notices(event, session)
    notices = [f"ContextGuard: {notice}" for notice in session.notices]
    return answer.replace(to_user=[*answer.to_user, *notices]) if notices else answer
