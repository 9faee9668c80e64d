"""`cl handoff`."""

from __future__ import annotations

import os
from typing import Annotated, Any

import typer

from context_lifecycle.cli.current import SessionFlag, announce, current_paths
from context_lifecycle.cli.lease_options import with_lease
from context_lifecycle.cli.output import JsonFlag, note, report
from context_lifecycle.config import documents, trust
from context_lifecycle.config.manifests import resolve_anchor
from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.config.portable import Portable
from context_lifecycle.errors import CLError, UsageError
from context_lifecycle.io.yaml_text import to_yaml
from context_lifecycle.lifecycle import completion, opening
from context_lifecycle.lifecycle.requests import LeaseRequest, overlaid, worker_terms
from context_lifecycle.secrets import redact
from context_lifecycle.session import directory
from context_lifecycle.session.bindings import in_agent_shell
from context_lifecycle.session.state import Session
from context_lifecycle.text import one_line

app = typer.Typer(help="Hand a task to a worker, inside your own bounds.")


def _option(text: str, *flags: str, metavar: str = "TEXT") -> Any:
    return typer.Option(*flags, metavar=metavar, help=text)


@app.command()
@with_lease
def issue(
    lease: LeaseRequest,
    output: Annotated[str | None, _option("What to deliver.", "--expected-output")] = None,
    criteria: Annotated[str | None, _option("When it is done.", "--completion-criteria")] = None,
    inputs: Annotated[
        list[str] | None,
        _option("A file to read. Repeatable.", "--input-artifact", metavar="PATH"),
    ] = None,
    condition: Annotated[
        str | None, _option("When to hand back.", "--escalation-condition")
    ] = None,
    escalate_after: Annotated[str | None, _option("Such as `20m` or `3 failures`.")] = None,
    validate: Annotated[
        str | None, _option("Must pass for `cl checkpoint --done`.", metavar="COMMAND")
    ] = None,
    session: SessionFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a handoff and open the worker's session. Run it with `cl run --handoff ID`."""
    anchor = resolve_anchor()
    issuer, config = _issuer(anchor, session), documents.load_config(anchor)
    finding = None
    if issuer and _is_unnamed(session) and opening.has_handed_back(issuer):
        note(f"Taking up what {issuer.paths.session_id} found.")
        finding, issuer = opening.finding_of(issuer), next(iter(issuer.issuers), None)
        issuer = issuer and Session(issuer.paths).read()
    base = worker_terms(config, lease.worker or ("" if issuer else config.default_worker))
    base.lease.starts_on_first_use = True
    if escalate_after:
        base.lease.escalation_required_after = escalate_after
    if validate:
        base.validation_command = _checked_validation(validate, anchor, issuer)
    handoff = overlaid(
        base,
        lease,
        anchor,
        expected_output=output,
        completion_criteria=criteria,
        input_artifacts=inputs,
        escalation_condition=condition,
    )
    if not handoff.task_description.strip():
        raise UsageError("A handoff needs a task.", "add --task TEXT.")
    worker = opening.issue_handoff(anchor, issuer, handoff, finding).paths
    if validate:
        by: trust.Approver = "agent" if in_agent_shell(os.environ) else "person"
        trust.approve(anchor, handoff.validation_command, by)
    handoff_id = _row(worker)["handoff_id"]
    announce(worker, as_json, handoff_id=handoff_id)
    if not as_json:
        note(f"Run it with: cl run --handoff {handoff_id} -- COMMAND")


def _is_unnamed(session_id: str | None) -> bool:
    """A person asks, from outside any session."""
    is_named = session_id is not None or os.environ.get("CL_SESSION_ID", "").strip()
    return not is_named and not in_agent_shell(os.environ)


def _issuer(anchor: str, session_id: str | None) -> Session | None:
    """A person who is in no session hands down on their own authority."""
    if _is_unnamed(session_id):
        listings = directory.list_sessions(anchor)
        if all(entry.is_waiting_worker or entry.has_ended for entry in listings):
            return None
    return Session(current_paths(session_id, may_begin=True)).read()


def _checked_validation(command: str, anchor: str, issuer: Session | None) -> str:
    if redact(command) != command:
        raise UsageError("--validate holds a secret.", "pass it in an environment variable.")
    if issuer and in_agent_shell(os.environ):
        completion.refuse_unsafe(issuer, command)
    return (issuer.portable() if issuer else Portable(anchor)).command(command)


def _row(paths: SessionPaths) -> dict[str, Any]:
    newest = documents.newest_handoff(paths)
    if newest is None:
        raise CLError(f"{paths.session_id} has no handoff.", "see `cl handoff list`.")
    return {**documents.plain(newest[1]), "session_id": paths.session_id}


@app.command()
def show(
    handoff_id: Annotated[
        str | None, typer.Argument(metavar="ID", help="Default: the current session's.")
    ] = None,
    session: SessionFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Print a handoff."""
    if handoff_id is None:
        data = _row(current_paths(session))
    else:
        paths, handoff = directory.find_handoff(resolve_anchor(), handoff_id)
        data = {**documents.plain(handoff), "session_id": paths.session_id}
    report(data, to_yaml(data).rstrip(), as_json)


@app.command("list")
def list_handoffs(as_json: JsonFlag = False) -> None:
    """List the handoff that binds each session, the most recently active first."""
    rows = [
        {**_row(entry.paths), "state": Session(entry.paths).read().state}
        for entry in directory.list_sessions(resolve_anchor())
        if documents.newest_handoff(entry.paths)
    ]
    lines = [
        f"{row['handoff_id']}  {row['session_id']}  {row['state']:<7}  "
        + one_line(row["task_description"], 80)
        for row in rows
    ]
    report(rows, "\n".join(lines) or "There are no handoffs.", as_json)
