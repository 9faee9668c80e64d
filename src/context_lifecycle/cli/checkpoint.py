"""`cl checkpoint`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import typer

from context_lifecycle.checkpoint import completion, latest, saving
from context_lifecycle.checkpoint.saving import Progress
from context_lifecycle.cli.current import SessionFlag, current_session
from context_lifecycle.cli.output import JsonFlag, report
from context_lifecycle.errors import UsageError

_LISTS = ("next_actions", "tried", "avoid", "blockers", "evidence")


def _repeatable(flag: str, text: str, metavar: str = "TEXT") -> Any:
    return typer.Option(flag, metavar=metavar, help=f"{text} Repeatable.")


def command(
    summary: Annotated[str, typer.Option(metavar="TEXT", help="What is done so far.")],
    next_actions: Annotated[list[str] | None, _repeatable("--next", "What to do next.")] = None,
    tried: Annotated[list[str] | None, _repeatable("--tried", "What was attempted.")] = None,
    avoid: Annotated[list[str] | None, _repeatable("--avoid", "What not to retry.")] = None,
    blockers: Annotated[list[str] | None, _repeatable("--blocker", "An obstacle.")] = None,
    evidence: Annotated[
        list[str] | None, _repeatable("--evidence", "A file, from the checkout's root.", "PATH")
    ] = None,
    done: Annotated[
        bool, typer.Option("--done", help="The task is finished; runs its validation, if any.")
    ] = False,
    session: SessionFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Save where the work stands, so that a fresh session can take it up."""
    progress = _progress(locals())
    current = current_session(session, may_begin=True)
    awaits_validation = done and completion.needs_validation(current)
    saved = saving.saved_by_hook(current, progress) or saving.save_progress(
        current, progress, done=done and not awaits_validation
    )
    if awaits_validation and saved.saved_by != "subagent":
        saved = completion.validate_and_complete(current, saved)
    paths = current.paths
    file = latest.checkpoint_file(paths, saved.checkpoint_id)
    data = {
        "checkpoint_id": saved.checkpoint_id,
        "session_id": paths.session_id,
        "path": file,
        "done": saved.done,
        "state": current.state,
    }
    text = f"Saved checkpoint {saved.checkpoint_id}."
    if saved.done:
        text += " The task is done."
    elif current.totals.closed:
        text += " The lease has ended; `cl session resume` continues the work."
    report(data, text, as_json)


def _progress(given: Mapping[str, Any]) -> Progress:
    if not given["summary"].strip():
        raise UsageError("--summary is empty.", "say what is done so far.")
    lists = {name: tuple(given[name] or ()) for name in _LISTS}
    return Progress(summary=given["summary"], done=given["done"], **lists)


def parse_arguments(args: Sequence[str]) -> Progress | None:
    """What the command would save, for the hook to save it first. None if it asks for help."""
    app = typer.Typer(add_completion=False)
    app.command(add_help_option=False)(command)
    try:
        context = typer.main.get_command(app).make_context("cl checkpoint", list(args))
    except typer.TyperException as error:
        if "--help" in args:
            return None
        raise UsageError(error.format_message(), "see `cl checkpoint --help`.") from None
    return _progress(context.params)
