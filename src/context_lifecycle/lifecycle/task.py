"""What a session was asked to do, and what `cl tell` has added.

The hook comes here on each prompt, so this imports little.
"""

from __future__ import annotations

import os
import time

from context_lifecycle.config.paths import RunPaths, SessionPaths
from context_lifecycle.errors import UsageError
from context_lifecycle.io.compact_json import dumps
from context_lifecycle.io.files import (
    Lock,
    append_line,
    read_bytes,
    read_json_lines,
    remove,
    write_atomic,
)
from context_lifecycle.secrets import redact
from context_lifecycle.session.journal import Totals, journal_text
from context_lifecycle.text import inert, timestamp

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from context_lifecycle.config.binding_documents import BindingDocuments
    from context_lifecycle.config.portable import Portable
    from context_lifecycle.models.checkpoint import LoopCheckpoint
    from context_lifecycle.session.events import JournalEvent
    from context_lifecycle.session.state import Session


BRIEF_HEADING = "ContextGuard brief for session"
# What `cl night` says in order to start a client. They are not the user's words.
LAUNCH_PROMPT = "Work on the task in your brief. Nobody is here to ask. Checkpoint before you stop."
_PROMPT_CHARACTERS = 4_000
_LATER_PROMPTS = 10
# A prompt made of these words alone asks for more of the same.
_GOING_ON = """
    a ahead and brief carry checkpoint continue do finish from go going good it job keep last left
    next now off ok okay on pick please proceed resume task thanks that the this up we where with
    work working y yes you your
"""

MAX_MESSAGE_BYTES = 4_000


def only_goes_on(prompt: str) -> bool:
    return {word.strip(".,!?") for word in prompt.lower().split()} <= set(_GOING_ON.split())


def note_prompt(session: Session, prompt: str) -> bool:
    """Journals a prompt, under the caller's lock. True means a cleared context has a new task."""
    prompt = journal_text(prompt, _PROMPT_CHARACTERS)
    replaces = _is_first_since_clear(session) and not only_goes_on(prompt)
    is_new_task = replaces or session.totals.done
    if is_new_task or not os.path.exists(session.paths.prompt):
        write_atomic(session.paths.prompt, prompt.encode(errors="replace"))
    session.record("prompt", session.totals.replace(done=False), text=prompt, new_task=is_new_task)
    return replaces


def _is_first_since_clear(session: Session) -> bool:
    cleared = Totals.of(session.tail.last("source", "clear"))
    asked = Totals.of(session.tail.last("event", "prompt")) or Totals()
    return bool(cleared and cleared.lines > asked.lines)


def task_of(session: Session, found: BindingDocuments, earlier: LoopCheckpoint | None) -> str:
    """Returns a handoff's task, else the one carried forward, else what the user first asked."""
    stated = found.handoff.task_description
    if earlier and stated and earlier.replaced_task == stated:
        stated = ""
    carried = earlier.task if earlier and not earlier.done else ""
    return stated or carried or first_prompt(session)


def is_prompt(task: str, found: BindingDocuments, earlier: LoopCheckpoint | None) -> bool:
    """Tells whether the task is only what a person typed at the agent, which nobody shared."""
    if task in ("", found.handoff.task_description):
        return False
    if not earlier or task != earlier.task:
        return True
    return earlier.task_is_prompt or task in earlier.observed.prompts


def prompts_of(
    session: Session, earlier: LoopCheckpoint, events: Iterable[JournalEvent], portable: Portable
) -> list[str]:
    """Returns the task's first prompt and the latest ones, which may hold its conditions."""
    given = [*earlier.observed.prompts, first_prompt(session)]
    for event in (event for event in events if event.event == "prompt"):
        given = [*(() if event.new_task else given), event.text]
    prompts: list[str] = []
    for prompt in map(portable.text, given):
        is_known = any(known.startswith(prompt.removesuffix("…")) for known in prompts)
        is_own = BRIEF_HEADING in prompt or LAUNCH_PROMPT in prompt
        if not (is_known or is_own or only_goes_on(prompt)):
            prompts.append(prompt)
    return prompts[:1] + prompts[1:][-_LATER_PROMPTS:]


def first_prompt(session: Session) -> str:
    return (read_bytes(session.paths.prompt) or b"").decode(errors="replace")


# `cl tell`. The run keeps every message, for all later briefs. The session at work also gets a copy
# in its `unheard` file, which the next call or brief takes away, so it hears each once.


def tell(run: RunPaths, text: str) -> str:
    """Adds a message to the run, and returns the line that it wrote."""
    text = redact(text.strip()).encode(errors="replace").decode()
    if not text:
        raise UsageError("The message is empty.", 'give it in quotes: cl tell "Use Postgres".')
    if len(text.encode()) > MAX_MESSAGE_BYTES:
        problem = f"The message is longer than {MAX_MESSAGE_BYTES:,} bytes, too long for a brief."
        raise UsageError(problem, "put it in a file, and tell the agent to read that.")
    line = dumps({"at": timestamp(time.time()), "text": text})
    append_line(run.told, line)
    return line


def pass_on(session: SessionPaths, line: str) -> None:
    """Leaves what `tell` returned for the session's next call."""
    if os.path.isdir(session.tmp):
        with Lock(session.lock):
            append_line(session.unheard, line)


def messages(file: str) -> list[str]:
    """Returns the texts in a run's `told` file or a session's `unheard` file, oldest first."""
    lines = read_json_lines(file)
    return [inert(str(line["text"])) for line in lines if isinstance(line, dict) and "text" in line]


def take_unheard(session: SessionPaths) -> list[str]:
    """Returns the messages that the agent has not had yet. Nobody gets them a second time."""
    if not os.path.exists(session.unheard):
        return []
    with Lock(session.lock):
        texts = messages(session.unheard)
        remove(session.unheard)
    return texts
