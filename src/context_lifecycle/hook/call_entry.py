"""What the journal keeps about a tool call."""

from __future__ import annotations

import zlib

from context_lifecycle.changes.writes import is_own_state
from context_lifecycle.guard.action import UNKNOWN
from context_lifecycle.guard.safety.scope import is_scratch
from context_lifecycle.hosts.events import text_at
from context_lifecycle.io import compact_json
from context_lifecycle.secrets import redact
from context_lifecycle.session.events import JournalEvent
from context_lifecycle.session.journal import kept

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.guard.action import Action, Effect
    from context_lifecycle.guard.facts import Places
    from context_lifecycle.hosts.events import ToolCall

MAX_WRITES = 500
_REWRITING = ("pre-commit", "run lint", "make lint")
_COMMENTARY = ("description", "timeout")  # the same call again may be described differently


def digest(call: ToolCall) -> str:
    values = (call.input[key] for key in sorted(call.input) if key not in _COMMENTARY)
    texts = (v if isinstance(v, str) else compact_json.dumps(v, sort_keys=True) for v in values)
    essence = "\0".join([call.tool, *texts])  # quoting a large text as JSON would be slow
    return f"{zlib.crc32(essence.encode(errors='surrogatepass')):08x}"


def edited_files(action: Action, places: Places) -> list[str]:
    """The files of the work that a call writes or deletes."""
    effects = (e for e in action.effects if e.kind in ("write", "delete"))
    real = (e.target for e in effects if UNKNOWN not in e.target and not is_scratch(e, places))
    store = f"{places.memory_store}/"
    return [p for p in dict.fromkeys(real) if not is_own_state(p) and not p.startswith(store)]


def _readable_json(value: object) -> str:
    from json import dumps

    return dumps(value, ensure_ascii=False)


def _is_a_test_run(effect: Effect, action: Action) -> bool:
    """A linter counts as a test, but one that a script names may well rewrite the sources."""
    runs = (" ".join(program.argv) for program in action.programs if program.runs_tests)
    return any(effect.target in run and not any(map(run.count, _REWRITING)) for run in runs)


def describe_call(call: ToolCall, action: Action, places: Places) -> JournalEvent:
    paths = (e.target.removeprefix(f"{places.checkout}/") for e in action.effects)
    subject = ", ".join(dict.fromkeys(p for p in paths if UNKNOWN not in p))
    if action.kind != "file" or "pattern" in call.input:
        named = text_at(call.input, "command", "url", "prompt", "message", "query", "skill")
        subject = named or _readable_json(call.input)
    is_background = call.input.get("run_in_background") is True
    runs_tests = any(program.runs_tests for program in action.programs)
    unseen = [e for e in action.effects if e.kind in ("unknown", "state") or UNKNOWN in e.target]
    written = edited_files(action, places)
    return JournalEvent(
        event="call",
        call=call.call_id,
        digest=digest(call),
        tool=call.tool[:200],
        kind=action.kind,
        input=kept(subject),
        writes=[redact(path) for path in written[:MAX_WRITES]],
        worktrees=action.new_worktrees,
        tests="unknown" if runs_tests else "",
        hides_exit=action.hides_test_exit or (runs_tests and is_background),
        ends_in_search=action.ends_in_search,
        background=is_background or action.leaves_running,
        opaque=bool(unseen or written[MAX_WRITES:]),
        only_tests=bool(unseen) and all(_is_a_test_run(effect, action) for effect in unseen),
    )
