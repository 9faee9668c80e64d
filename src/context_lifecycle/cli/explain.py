"""`cl explain`, and the help of `cl hook`."""

from __future__ import annotations

import os
import shlex
from typing import Annotated

import typer

from context_lifecycle.cli.current import SessionFlag
from context_lifecycle.cli.output import JsonFlag, note, report
from context_lifecycle.config.manifests import resolve_anchor
from context_lifecycle.config.paths import SessionPaths, config_file
from context_lifecycle.config.policy import terms_from
from context_lifecycle.errors import AnchorMissing, UsageError
from context_lifecycle.guard.action import UNKNOWN, Effect
from context_lifecycle.guard.pre_tool_use import evaluate_pre_tool_use
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.secrets import redact
from context_lifecycle.session import directory
from context_lifecycle.session.judging import command_facts, unstarted_session
from context_lifecycle.session.state import Session
from context_lifecycle.text import is_under, one_line

EXPLAIN_SETTINGS = {"ignore_unknown_options": True}


def explain_command(
    words: Annotated[
        list[str] | None, typer.Argument(metavar="COMMAND", help="A shell command, in quotes.")
    ] = None,
    sandbox: Annotated[
        bool,
        typer.Option("--sandbox", help="Show the sandbox's plan instead. Lease flags may follow."),
    ] = False,
    session: SessionFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Show what a shell command would do and what the guard would say. Nothing is run."""
    if words and sandbox and not words[0].startswith("-"):  # as in `codex --sandbox MODE`
        raise UsageError("--sandbox takes no command.", "drop one, or put the command in quotes.")
    if not words and not sandbox:
        raise UsageError("There is nothing to explain.", "give a command in quotes, or --sandbox.")
    judging = Session(_judging_session(session)).read()
    if words and not sandbox:
        _explain_command(judging, words[0] if len(words) == 1 else shlex.join(words), as_json)
    else:
        _explain_sandbox(_as_asked(judging.paths.anchor, words) if words else judging, as_json)


def _as_asked(anchor: str, flags: list[str]) -> Session:
    """Returns an unopened session with the terms that `cl run --sandbox FLAGS` would have."""
    from context_lifecycle.cli.lease import with_lease
    from context_lifecycle.config.documents import load_config
    from context_lifecycle.lifecycle.requests import LeaseRequest, overlaid, worker_terms
    from context_lifecycle.models.handoff import terms_of
    from context_lifecycle.run.target import default_config

    asked: list[LeaseRequest] = []
    parser = typer.Typer(add_completion=False)
    parser.command()(with_lease(lambda lease: asked.append(lease), approves=False))
    try:
        parser(["--sandbox", *flags], standalone_mode=False)
    except typer.TyperException as error:
        raise UsageError(error.format_message(), "give lease flags, such as --allow.") from None
    config = load_config(anchor) if config_file(anchor) else default_config()
    handoff = overlaid(
        worker_terms(config, asked[0].worker or config.default_worker), asked[0], anchor
    )
    session = Session(unstarted_session(anchor)).read()
    session.policy = session.policy.replace(terms=terms_from(terms_of(handoff)))
    return session


def _explain_sandbox(session: Session, as_json: bool) -> None:
    from context_lifecycle.sandbox.building import preview

    plan, places = preview(session, os.getcwd()), session.places(os.getcwd())

    def shown(path: str) -> str:
        for folder, short in ((places.checkout, "."), (places.home, "~")):
            if is_under(path, folder):
                return short + path[len(folder) :]
        return path

    lines = [
        "The deepest entry wins, and all else is read-only.",
        *(f"  {access:<7}{one_line(shown(path), 500)}" for path, access in plan.items()),
    ]
    if not session.is_sandboxed:
        lines.append("This lease has no sandbox. `cl run --sandbox` would enforce this plan.")
    entries = [{"path": path, "access": access} for path, access in plan.items()]
    report({"sandbox": session.is_sandboxed, "plan": entries}, "\n".join(lines), as_json)


def _explain_command(session: Session, text: str, as_json: bool) -> None:
    facts = command_facts(session, text, os.getcwd())
    verdict = evaluate_pre_tool_use(facts)
    effects = [_describe(effect, facts.places.checkout) for effect in facts.action.effects]
    findings = (*verdict.findings, *verdict.would_block)
    observed = " (observe mode; it would be blocked)" if verdict.would_block else ""
    lines = [
        "Effects:" if effects else "Effects: none",
        *(f"  {e['kind']:<8}{e['target']}{' (recursive)' * bool(e['recursive'])}" for e in effects),
        f"Verdict: {verdict.decision}{observed}",
        *(f"  {redact(finding.text)}" for finding in findings),
    ]
    data = {
        "verdict": verdict.decision,
        "rules": list(dict.fromkeys(finding.rule for finding in findings)),
        "reason": redact(verdict.reason),
        "warnings": list(map(redact, verdict.warnings)),
        "would_block": bool(verdict.would_block),
        "effects": effects,
    }
    report(data, "\n".join(lines), as_json)


def _judging_session(session_id: str | None) -> SessionPaths:
    """Returns the session at work here; failing that, the terms that a new one would get."""
    try:
        anchor = resolve_anchor()
    except AnchorMissing:
        anchor = checkout_of(os.getcwd()) or os.getcwd()
    if named := directory.named_session(anchor, os.environ, session_id):
        return named
    live = [entry.paths for entry in directory.list_sessions(anchor) if entry.is_live]
    if len(live) > 1:
        note("Several sessions are live, so this is for a new one. --session ID chooses.")
    return live[0] if len(live) == 1 else unstarted_session(anchor)


def _describe(effect: Effect, checkout: str) -> dict[str, str | bool]:
    target = effect.target.removeprefix(f"{checkout}/").replace(UNKNOWN, "<unknown>")
    return {"kind": effect.kind, "target": redact(target), "recursive": effect.recursive}


# Only help and completion see this. `__main__` answers a real call before Typer loads.
def hook_command(
    event: Annotated[str, typer.Argument(help="Such as pre_tool_use, stop or session_start.")],
    runtime: Annotated[
        str, typer.Option(help="claude or codex. With plain, exit 0 allows and exit 2 blocks.")
    ] = "plain",
) -> None:
    """Answer one hook event, read as JSON from standard input."""
