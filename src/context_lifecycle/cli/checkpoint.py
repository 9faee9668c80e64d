"""`cl checkpoint`, `cl brief` and `cl capsule`."""

from __future__ import annotations

import os
from inspect import Parameter, Signature
from typing import Annotated, Any, Literal

import typer

from context_lifecycle.cli.current import SessionFlag, current_session
from context_lifecycle.cli.output import JsonFlag, note, report, text_option
from context_lifecycle.config import documents
from context_lifecycle.config.paths import SessionPaths, check_id
from context_lifecycle.errors import CLError
from context_lifecycle.io.yaml_text import to_yaml
from context_lifecycle.lifecycle import capsules, completion, saving, writing
from context_lifecycle.lifecycle.brief import build_brief
from context_lifecycle.lifecycle.saving import FLAGS, ProgressFlag, progress_from
from context_lifecycle.lifecycle.writing import make_durable
from context_lifecycle.models.capsule import InvestigationCapsule, capsule_file
from context_lifecycle.text import one_line, timestamp
from context_lifecycle.views.document_facts import fill_status_caches

_TYPES_AND_DEFAULTS: dict[str, tuple[Any, Any]] = {
    "required": (str, Parameter.empty),
    "optional": (str | None, None),
    "repeatable": (list[str] | None, None),
    "switch": (bool, False),
}

IdArgument = Annotated[
    str | None, typer.Argument(metavar="ID", help="Default: the active capsule; for new, any.")
]
Status = Literal["active", "blocked", "resolved", "archived", "superseded", "abandoned"]


def checkpoint_command(**given: Any) -> None:
    """Save where the work stands, so that a fresh session can take it up."""
    progress = progress_from(given)
    current = current_session(given["session"], may_begin=True)
    awaits_validation = progress.done and completion.needs_validation(current)
    saved = saving.saved_by_hook(current, progress) or saving.save_progress(
        current, progress, done=progress.done and not awaits_validation
    )
    if awaits_validation and saved.saved_by != "subagent":
        saved = completion.validate_and_complete(current, saved)
    fill_status_caches(current)
    paths = current.paths
    file = writing.checkpoint_file(paths, saved.checkpoint_id)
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
vars(checkpoint_command)["__signature__"] = Signature([_parameter(*row) for row in FLAGS.items()])


def brief_command(
    full: Annotated[bool, typer.Option("--full", help="Leave nothing out.")] = False,
    session: SessionFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Print what a fresh context is told."""
    current = current_session(session)
    brief = build_brief(current, full=full)
    report({"session_id": current.paths.session_id, "brief": brief}, brief, as_json)


# `cl capsule`.

capsule_app = typer.Typer(help="Running notes on the problem in hand.")


@capsule_app.command(
    "update", help="Change a capsule. Lists grow, except --next, which replaces its own."
)
@capsule_app.command("new", help="Open a capsule; it becomes the active one.")
def write(
    context: typer.Context,
    capsule_id: IdArgument = None,
    status: Annotated[Status | None, typer.Option(help="Where it stands.")] = None,
    blocker: Annotated[str | None, text_option("The main obstacle.")] = None,
    phase: Annotated[str | None, text_option("The present phase.")] = None,
    invariant: Annotated[str | None, text_option("The check whose failure began this.")] = None,
    notes: Annotated[str | None, text_option("For the successor.")] = None,
    next_actions: Annotated[list[str] | None, text_option("What to do next.", "--next")] = None,
    hypothesis: Annotated[list[str] | None, text_option("A possible cause.")] = None,
    evidence: Annotated[list[str] | None, text_option("A file that bears on it.")] = None,
    tried: Annotated[list[str] | None, text_option("What was attempted.")] = None,
    avoid: Annotated[list[str] | None, text_option("What not to retry.")] = None,
    constraint: Annotated[list[str] | None, text_option("A limit to keep to.")] = None,
    session: SessionFlag = None,
    as_json: JsonFlag = False,
) -> None:
    with current_session(session, may_begin=True) as current:
        paths, now = current.paths, current.now
        is_new = context.info_name == "new"
        path, capsule = _new(paths, now, capsule_id) if is_new else _find(paths, capsule_id)
        attempts = [{"action": action, "timestamp": timestamp(now)} for action in tried or ()]
        capsule = capsules.revised(
            capsule,
            now,
            replace={
                "status": status,
                "current_blocker": blocker,
                "current_phase": phase,
                "failing_invariant": invariant,
                "handoff_notes": notes,
                "next_actions": next_actions or None,
            },
            add={
                "active_hypotheses": hypothesis or (),
                "evidence_paths": evidence or (),
                "attempted_remediations": attempts,
                "exclusions.retry_forbidden": avoid or (),
                "safety_constraints": constraint or (),
            },
        )
        data = current.portable().data(documents.plain(capsule))
        capsule = InvestigationCapsule.model_validate(data)
        make_durable(current)
        path = capsules.save_version(path, capsule)
    text = f"Saved capsule {capsule.capsule_id}."
    report({**documents.plain(capsule), "path": path}, text, as_json)


def _new(paths: SessionPaths, now: float, name: str | None) -> tuple[str, InvestigationCapsule]:
    path, capsule = capsules.new_capsule(paths, now, name)
    taken = documents.capsules(paths)[0]
    if any(name in (capsule_file(other).name, known.capsule_id) for other, known in taken):
        raise CLError(f"A capsule named {name} exists.", f"run `cl capsule update {name}`.")
    return path, capsule


def _find(paths: SessionPaths, name: str | None) -> tuple[str, InvestigationCapsule]:
    found, problems = documents.capsules(paths)
    for path, capsule in found:
        if name is None or capsule.capsule_id == check_id(name, "capsule id"):
            return path, capsule
    if problems:
        raise CLError(problems[0])
    lack = "no capsule" if name is None else f"no capsule named {check_id(name, 'capsule id')}"
    raise CLError(f"{paths.session_id} has {lack}.", "open one with `cl capsule new`.")


@capsule_app.command()
def show(
    capsule_id: IdArgument = None, session: SessionFlag = None, as_json: JsonFlag = False
) -> None:
    """Print a capsule."""
    data = documents.plain(_find(current_session(session).paths, capsule_id)[1])
    report(data, to_yaml(data).rstrip(), as_json)


@capsule_app.command("list")
def list_capsules(session: SessionFlag = None, as_json: JsonFlag = False) -> None:
    """List the session's capsules, the active one first."""
    found, problems = documents.capsules(current_session(session).paths)
    for problem in problems:
        note(problem)
    lines = [
        one_line(f"{c.capsule_id} ({c.status}) {c.current_blocker or c.failing_invariant}")
        for _, c in found
    ]
    data = [documents.plain(capsule) for _, capsule in found]
    report(data, "\n".join(lines) or "This session has no capsule.", as_json)
