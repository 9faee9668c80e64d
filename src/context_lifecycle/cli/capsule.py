"""`cl capsule`."""

from __future__ import annotations

from typing import Annotated, Any, Literal

import typer

from context_lifecycle.cli.current import SessionFlag, current_session
from context_lifecycle.cli.output import JsonFlag, note, report
from context_lifecycle.config import documents
from context_lifecycle.config.paths import SessionPaths, check_id
from context_lifecycle.errors import CLError
from context_lifecycle.io.yaml_text import to_yaml
from context_lifecycle.lifecycle import capsules
from context_lifecycle.lifecycle.writing import make_durable
from context_lifecycle.models.capsule import InvestigationCapsule, capsule_file
from context_lifecycle.text import one_line, timestamp

app = typer.Typer(help="What is known about the problem in hand.")

IdArgument = Annotated[
    str | None, typer.Argument(metavar="ID", help="Default: the active capsule; for new, any.")
]
Status = Literal["active", "blocked", "resolved", "archived", "superseded", "abandoned"]


def _option(text: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar="TEXT", help=text)


@app.command("update", help="Change a capsule. Lists grow, except --next, which replaces its own.")
@app.command("new", help="Open a capsule; it becomes the active one.")
def write(
    context: typer.Context,
    capsule_id: IdArgument = None,
    status: Annotated[Status | None, typer.Option(help="Where it stands.")] = None,
    blocker: Annotated[str | None, _option("The main obstacle.")] = None,
    phase: Annotated[str | None, _option("The present phase.")] = None,
    invariant: Annotated[str | None, _option("The check whose failure began this.")] = None,
    notes: Annotated[str | None, _option("For the successor.")] = None,
    next_actions: Annotated[list[str] | None, _option("What to do next.", "--next")] = None,
    hypothesis: Annotated[list[str] | None, _option("A possible cause.")] = None,
    evidence: Annotated[list[str] | None, _option("A file that bears on it.")] = None,
    tried: Annotated[list[str] | None, _option("What was attempted.")] = None,
    avoid: Annotated[list[str] | None, _option("What not to retry.")] = None,
    constraint: Annotated[list[str] | None, _option("A limit to keep to.")] = None,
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


@app.command()
def show(
    capsule_id: IdArgument = None, session: SessionFlag = None, as_json: JsonFlag = False
) -> None:
    """Print a capsule."""
    data = documents.plain(_find(current_session(session).paths, capsule_id)[1])
    report(data, to_yaml(data).rstrip(), as_json)


@app.command("list")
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
