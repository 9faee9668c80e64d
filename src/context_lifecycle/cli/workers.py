"""`cl handoff` and `cl watch`, which hand work to workers."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import asdict
from typing import Annotated, Any

import typer

from context_lifecycle.cli.current import SessionFlag, announce, current_paths
from context_lifecycle.cli.lease import with_lease
from context_lifecycle.cli.output import JsonFlag, emit_json, note, report, say, text_option
from context_lifecycle.config import documents, trust
from context_lifecycle.config.documents import load_config
from context_lifecycle.config.manifests import resolve_anchor
from context_lifecycle.config.paths import SessionPaths, context_dir
from context_lifecycle.config.portable import Portable
from context_lifecycle.errors import CLError, InvalidFile, LockTimeout, UsageError
from context_lifecycle.io.files import Lock
from context_lifecycle.io.yaml_text import to_yaml
from context_lifecycle.lifecycle import completion, opening
from context_lifecycle.lifecycle.requests import LeaseRequest, overlaid, worker_terms
from context_lifecycle.models.config import CLConfig
from context_lifecycle.secrets import redact
from context_lifecycle.session import directory
from context_lifecycle.session.bindings import exported_session_id, in_agent_shell
from context_lifecycle.session.state import Session
from context_lifecycle.text import one_line
from context_lifecycle.watch.dispatch import Dispatch, Watch, is_waiting, watched_root

handoff_app = typer.Typer(help="Hand a task to a worker, inside your own bounds.")

# Also looks this often unprompted, for a folder that is new or that sends no events.
_LOOK_AGAIN_MS = 2_000


@handoff_app.command()
@with_lease
def issue(
    lease: LeaseRequest,
    output: Annotated[str | None, text_option("What to deliver.", "--expected-output")] = None,
    criteria: Annotated[
        str | None, text_option("When it is done.", "--completion-criteria")
    ] = None,
    inputs: Annotated[
        list[str] | None,
        text_option("A file to read. Repeatable.", "--input-artifact", metavar="PATH"),
    ] = None,
    condition: Annotated[
        str | None, text_option("When to hand back.", "--escalation-condition")
    ] = None,
    escalate_after: Annotated[str | None, text_option("Such as `20m` or `3 failures`.")] = None,
    validate: Annotated[
        str | None, text_option("Must pass for `cl checkpoint --done`.", metavar="COMMAND")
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
    """Tells whether a person is asking, from outside any session."""
    is_named = session_id is not None or exported_session_id(os.environ)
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


@handoff_app.command()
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


@handoff_app.command("list")
def list_handoffs(as_json: JsonFlag = False) -> None:
    """List each session's newest handoff, the most recently active first."""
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


# `cl watch`.


def watch_command(
    worker_command: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- COMMAND...]", help="Runs each worker, through `cl run`."),
    ] = None,
    once: Annotated[bool, typer.Option("--once", help="Look once, then exit.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Issue a handoff for each new result that one of the config's watchers matches."""
    anchor = resolve_anchor()
    config = load_config(anchor)
    if not config.watchers:
        raise CLError(
            "The config has no watchers.",
            "add one under `watchers:`; `cl preset show ci-investigator` has an example.",
        )
    is_in_session = exported_session_id(os.environ) or in_agent_shell(os.environ)
    issuer = current_paths(may_begin=True) if is_in_session else None
    rounds = _Rounds(
        Watch(anchor, issuer, note, with_command=bool(worker_command)), worker_command, as_json
    )
    for watcher in config.watchers:
        if not os.path.exists(watched_root(anchor, watcher)):
            note(f"{watcher.id}: {watcher.watch_path} does not exist yet.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if once:
        raise typer.Exit(rounds.play(config, even_if_quiet=True))
    note(f"Watching {', '.join(w.watch_path for w in config.watchers)}. Stop with Ctrl-C.")
    with contextlib.suppress(KeyboardInterrupt):
        for current in _on_each_change(anchor, config):
            rounds.play(current)


def _on_each_change(anchor: str, config: CLConfig) -> Iterator[CLConfig]:
    """Yields the config as it changes. A broken one dispatches nothing, and loses nothing."""
    import watchfiles

    def roots() -> list[str]:
        wanted = (watched_root(anchor, watcher) for watcher in config.watchers)
        return list(filter(os.path.exists, wanted)) or [context_dir(anchor)]

    yield config
    problem = ""
    while True:
        watched = roots()
        with contextlib.suppress(FileNotFoundError):  # it went before the watch began
            for _ in watchfiles.watch(
                *watched,
                rust_timeout=_LOOK_AGAIN_MS,
                yield_on_timeout=True,
                ignore_permission_denied=True,
            ):
                try:
                    config, problem = load_config(anchor), ""
                except InvalidFile as error:
                    if problem != str(error):
                        note(f"Paused until the config is mended. {error}")
                    problem = str(error)
                else:
                    yield config
                if roots() != watched:
                    break
        if not os.path.isdir(context_dir(anchor)):
            raise CLError(f"{context_dir(anchor)} is gone.")


class _Rounds:
    def __init__(self, watch: Watch, command: list[str] | None, as_json: bool) -> None:
        self._watch, self._command, self._as_json = watch, command, as_json
        self._is_first = True  # then workers may be left over from before a crash

    def play(self, config: CLConfig, *, even_if_quiet: bool = False) -> int:
        """Dispatches, then runs the workers one at a time. Returns the first failing exit code."""
        dispatched, runs = [], []
        for dispatch in self._watch.look(config):
            dispatched.append(asdict(dispatch))
            self._tell(f"{dispatch.watcher}: {dispatch.evidence} goes to {dispatch.worker}.")
            if not self._command:
                self._tell(f"  Run it with: cl run --handoff {dispatch.handoff_id} -- COMMAND")
        if self._command and (dispatched or self._is_first):
            self._is_first = False
            runs = [run for owed in self._watch.owed_runs() if (run := self._run(owed))]
        if self._as_json and (dispatched or runs or even_if_quiet):
            emit_json({"dispatched": dispatched, "runs": runs})
            sys.stdout.flush()
        elif even_if_quiet and not dispatched and not runs:
            say("Nothing new.")
        return next((run["exit_code"] for run in runs if run["exit_code"]), 0)

    def _tell(self, text: str) -> None:
        if not self._as_json:
            say(text)
            sys.stdout.flush()

    def _run(self, owed: Dispatch) -> dict[str, Any] | None:
        paths = SessionPaths(self._watch.anchor, owed.session_id)
        with contextlib.suppress(LockTimeout), Lock(paths.watch_lock, seconds=0):
            if is_waiting(paths):  # another watcher may have run it meanwhile
                exit_code = self._wait_for(owed)
                self._tell(f"{owed.worker} exited with {exit_code}, in session {owed.session_id}.")
                return {**asdict(owed), "exit_code": exit_code}
        return None

    def _wait_for(self, owed: Dispatch) -> int:
        cl = [sys.executable, "-P", "-m", "context_lifecycle"]
        with subprocess.Popen(
            [*cl, "run", "--handoff", owed.handoff_id, "--", *(self._command or ())],
            stdout=sys.stderr if self._as_json else None,
        ) as run:
            try:
                return run.wait()
            except KeyboardInterrupt:
                run.terminate()  # it saves the worker's checkpoint before it exits
                run.wait()
                raise
