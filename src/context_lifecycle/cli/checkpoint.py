"""`cl checkpoint`."""

from __future__ import annotations

import os
from inspect import Parameter, Signature
from typing import Annotated, Any

import typer

from context_lifecycle.cli.current import current_session
from context_lifecycle.cli.output import report
from context_lifecycle.lifecycle import completion, latest, saving
from context_lifecycle.lifecycle.progress import FLAGS, ProgressFlag, progress_from
from context_lifecycle.views.document_facts import keep_ready

_TYPES_AND_DEFAULTS: dict[str, tuple[Any, Any]] = {
    "required": (str, Parameter.empty),
    "optional": (str | None, None),
    "repeatable": (list[str] | None, None),
    "switch": (bool, False),
}


def command(**given: Any) -> None:
    """Save where the work stands, so that a fresh session can take it up."""
    progress = progress_from(given)
    current = current_session(given["session"], may_begin=True)
    awaits_validation = progress.done and completion.needs_validation(current)
    saved = saving.saved_by_hook(current, progress) or saving.save_progress(
        current, progress, done=progress.done and not awaits_validation
    )
    if awaits_validation and saved.saved_by != "subagent":
        saved = completion.validate_and_complete(current, saved)
    keep_ready(current)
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
    if saved.done and os.path.isdir(current.paths.run):
        text += " The task is done, if the run's checks agree. Stop now, so that they can run."
    elif saved.done:
        text += " The task is done."
    elif current.totals.closed:
        text += " The lease has ended; `cl session resume` continues the work."
    report(data, text, given["as_json"])


def _parameter(name: str, flag: ProgressFlag) -> Parameter:
    kind, default = _TYPES_AND_DEFAULTS[flag.kind]
    option = typer.Option(
        name,
        metavar=None if flag.kind == "switch" else flag.metavar,
        help=f"{flag.help} Repeatable." if flag.kind == "repeatable" else flag.help,
    )
    annotation = Annotated[kind, option]  # type: ignore[valid-type]
    return Parameter(flag.parameter, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


# Typer reads a command's options from its signature.
vars(command)["__signature__"] = Signature([_parameter(*row) for row in FLAGS.items()])
