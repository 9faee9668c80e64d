"""Which session a run works in, and which earlier run it continues. Choosing changes nothing."""

from __future__ import annotations

import os
import shlex
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from context_lifecycle.config import documents
from context_lifecycle.config.binding_documents import read_binding_documents
from context_lifecycle.config.documents import parse_document
from context_lifecycle.config.manifests import resolve_anchor
from context_lifecycle.config.paths import SessionPaths, config_file, context_dir, is_safe_id
from context_lifecycle.errors import AnchorMissing, InvalidFile, Refused, UsageError
from context_lifecycle.hosts.registry import conversation_id
from context_lifecycle.io.checkouts import checkout_of, main_checkout
from context_lifecycle.io.git import ask_git
from context_lifecycle.lifecycle import opening
from context_lifecycle.lifecycle.requests import LeaseRequest, overlaid, worker_terms
from context_lifecycle.models.base import parse_time
from context_lifecycle.models.config import CLConfig
from context_lifecycle.models.handoff import WorkerHandoff
from context_lifecycle.models.run import RunRecord
from context_lifecycle.presets import preset_text
from context_lifecycle.secrets import redact
from context_lifecycle.session import directory
from context_lifecycle.session.bindings import in_agent_shell
from context_lifecycle.session.lineage import SessionIndex
from context_lifecycle.session.runs import is_under_way, load_run, run_busy, run_of
from context_lifecycle.session.state import Session
from context_lifecycle.text import one_line
from context_lifecycle.workspace import choosing
from context_lifecycle.workspace.branch_state import state_of

Flags = Mapping[str, Any]  # by their keys in RunOptions

_DELEGATE = "issue one with `cl handoff issue`, then use `cl run --handoff ID -- COMMAND`."


class Listed(NamedTuple):
    """The task list that starts a run."""

    file: str
    process: str
    after: list[str]  # the runs whose work it starts from


@dataclass(frozen=True)
class RunRequest:
    """The command line of `cl run` or `cl night`."""

    words: Sequence[str] = ()  # the command, or for a night the first client's own arguments
    lease: LeaseRequest = field(default_factory=LeaseRequest)
    flags: Flags = field(default_factory=dict)
    resume: bool = False
    session: str | None = None
    handoff: str | None = None
    is_night: bool = False
    no_sandbox: bool = False
    listed: Listed | None = None

    @property
    def stored_lease(self) -> dict[str, Any]:
        """Gives the lease flags as a run's record keeps them."""
        given = {k: v for k, v in asdict(self.lease).items() if v}
        given = {k: list(v) if isinstance(v, tuple) else v for k, v in given.items()}
        return given | ({"task": redact(self.lease.task)} if self.lease.task else {})


@dataclass(frozen=True)
class Target:
    anchor: str
    config: CLConfig
    lease: LeaseRequest
    session: Session | None = None  # one that exists already
    resumes: bool = False  # that session gets a successor, with a fresh lease
    handoff: WorkerHandoff | None = None  # from a file that belongs to no session
    earlier: RunRecord | None = None  # the run whose flags are kept

    @cached_property
    def terms(self) -> WorkerHandoff:
        if self.handoff:
            return self.handoff
        base = worker_terms(self.config, self.lease.worker or self.config.default_worker)
        if self.session and not self.lease.worker:
            base = read_binding_documents(self.session.paths).handoff
        return overlaid(base, self.lease, self.anchor)

    @property
    def is_sandboxed(self) -> bool:
        return self.terms.worker_scope.sandbox or bool(self.session and self.session.is_sandboxed)

    def open(self, cycle: int | None) -> Session:
        if self.session:
            return opening.resume(self.session, self.lease, cycle) if self.resumes else self.session
        if self.handoff:
            return opening.issue_handoff(self.anchor, None, self.handoff)
        return opening.start(self.anchor, self.lease, cycle or 1)


def default_config() -> CLConfig:
    return parse_document(preset_text("default").encode(), CLConfig, "the default preset")


def choose(request: RunRequest) -> Target:
    lease, resume, handoff = request.lease, request.resume, request.handoff
    if request.session is not None and (handoff is not None or not resume):
        raise UsageError("--session and --run name what to resume.", "give --resume with it.")
    anchor = _anchor()
    config = documents.load_config(anchor) if config_file(anchor) else default_config()
    target, is_agent = Target(anchor, config, lease), in_agent_shell(os.environ)
    is_needed = is_agent or not (lease or resume or handoff)
    own = directory.named_session(anchor, os.environ) if is_needed else None
    named = None if handoff is None else _find(anchor, handoff)
    if is_agent and (own or (conversation_id(os.environ) and named is not None)):
        asks_for_more = bool(lease or resume or request.flags.keys() - {"grace"})
        _check_delegation(own, named, asks_for_more=asks_for_more)
    if named is not None and lease and not resume:
        fix = "drop them, or add --resume for a fresh lease."
        raise UsageError("A handoff has its own terms, so it takes no lease flags.", fix)
    if isinstance(named, WorkerHandoff):
        if resume:
            raise UsageError("That handoff has no session to resume yet.", "drop --resume.")
        return replace(target, handoff=named)
    if resume:
        return _resuming(target, *_to_resume(anchor, request, named))
    if joined := named or (own and Session(own)):
        return replace(target, session=_open_for_work(_free(joined.read())))
    return target


def _to_resume(
    anchor: str, request: RunRequest, named: Session | None
) -> tuple[RunRecord | None, Session | None]:
    """Finds the run that `--resume` means, or else a session that no run may have worked in."""
    if named:
        return run_of(named.paths), named
    if not request.session and (run := run_in_worktree(anchor, request.flags.get("worktree"))):
        return run, None
    if chosen := choosing.named_choice(anchor, os.environ, request.session):
        is_by_name = chosen.paths is None or str(request.session).startswith(choosing.RUN_PREFIX)
        return _whole(chosen), None if is_by_name else Session(chosen.session_paths)
    run = _whole(choosing.choose(anchor, os.environ)) if choosing.runs_at(anchor) else None
    if run and request.is_night and run.ended == "done" and not request.lease.task:
        fix = 'say what else to do, as in `cl night --resume "Also …"`, or choose one with --run.'
        raise Refused(f"The latest run, {run.name}, is done.", fix)
    if run and (
        request.is_night or (run.ended != "done" and (run.branch or run.ended in (None, "signal")))
    ):
        return run, None
    session = opening.session_to_resume(anchor)
    return run_of(session.paths), session


def _whole(chosen: choosing.Chosen) -> RunRecord | None:
    """The chooser reads a record in its quick form, which cannot be saved again."""
    run = chosen.run
    return run if run is None or isinstance(run, RunRecord) else load_run(run.anchor, run.name)


def _resuming(target: Target, run: RunRecord | None, session: Session | None) -> Target:
    if run and is_under_way(run):
        raise run_busy(run.name)
    if run and run.task_list and not run.process:
        raise Refused(f"The task {run.name} has not started.", f"run `{run.resume_command}`.")
    if run and run.session_id and not session:
        newest = SessionIndex(run.anchor).newest_successor(run.session_id)
        paths = SessionPaths(run.anchor, newest)
        session = Session(paths) if paths.exists() else None
    if session:
        anchor, session = session.paths.anchor, _free(session.read())
        return replace(target, anchor=anchor, session=session, resumes=True, earlier=run)
    assert run  # it was killed before it had a session, or that has been pruned
    typed = RunRequest(lease=target.lease).stored_lease
    given: dict[str, Any] = {
        k: tuple(v) if isinstance(v, list) else v for k, v in (run.lease | typed).items()
    }
    return replace(target, lease=LeaseRequest(**given), earlier=run)


def run_in_worktree(anchor: str, name: str | None) -> RunRecord | None:
    """Finds the open run of that name. Only its sessions know one that has no record here."""
    if not (name and is_safe_id(name)):
        return None
    run = load_run(anchor, name)
    if not run and ask_git(anchor, "rev-parse", "-q", "--verify", f"refs/heads/cl/{name}"):
        shared = (run_of(listed.paths) for listed in directory.list_sessions(anchor))
        run = next((run for run in shared if run and run.name == name), None)
    return run if run and run.process and state_of(run) not in ("merged", "discarded") else None


def with_earlier_run(target: Target, request: RunRequest, worktree: str | None) -> Target:
    """Without `--resume`, a run still goes on if its copy is named, or its command typed again."""
    if request.resume:
        return target
    run = run_in_worktree(target.anchor, worktree)
    if not worktree:
        runs = choosing.runs_at(target.anchor)
        again = (each for each in runs if _is_typed_again(each, request))
        run = next((load_run(each.anchor, each.name) for each in again), None)
    if run and run.lease == request.stored_lease and not (target.session or target.handoff):
        # The run's own task has whatever `--resume TEXT` has added since.
        return _resuming(replace(target, lease=replace(target.lease, task=None)), run, None)
    return replace(target, earlier=run)


def _is_typed_again(run: RunRecord, request: RunRequest) -> bool:
    """Tells whether a run that was cut off has left work that a new one would not answer for."""
    if run.ended not in (None, "signal") or run.is_night != request.is_night:
        return False
    if request.is_night:
        is_same = run.task == request.stored_lease.get("task")
    else:
        has_stake = "commit" in request.flags or "gate" in request.flags
        is_same = has_stake and not run.branch and run.command == shown_command(request.words)
    return is_same and state_of(run) == "attention"


def shown_command(words: Sequence[str]) -> str:
    return one_line(redact(shlex.join(words)), 500)


def _anchor() -> str:
    try:
        return resolve_anchor()
    except AnchorMissing:
        checkout = checkout_of(os.getcwd())
        return main_checkout(checkout) if checkout else os.getcwd()


def _find(anchor: str, name: str) -> Session | WorkerHandoff:
    """By id, or by path: a file in a session's `handoffs/` stands for that session."""
    stem = name.removesuffix(".yaml").removesuffix(".yml")
    if stem == name or ("/" not in name and not os.path.isfile(name)):
        return Session(directory.find_handoff(anchor, stem)[0])
    path = os.path.realpath(name)
    handoff = documents.load(path, WorkerHandoff, anchor)
    match os.path.relpath(path, context_dir(anchor)).split("/"):
        case ["sessions" | "archived", session_id, "handoffs", _]:
            return Session(SessionPaths(anchor, session_id))
    if not handoff.model_fields_set & {"task_description", "worker_scope", "lease"}:
        raise Refused(f"{name} states no task, scope or lease.", "check that it is a handoff.")
    if deadline := parse_time(handoff.effective_expires_at):
        minutes = (deadline - time.time()) / 60
        if minutes <= 0:
            raise Refused(f"{name} has expired.", "change or remove its `expires_at`.")
        handoff.lease.max_minutes = min(minutes, handoff.lease.max_minutes or minutes)
    return handoff


def _check_delegation(
    own: SessionPaths | None, named: Session | WorkerHandoff | None, *, asks_for_more: bool
) -> None:
    """The hook refuses what it can read; this also holds when a script makes the call."""
    if named is None or asks_for_more:
        raise Refused("An agent may use `cl run` only on a handoff's own terms.", _DELEGATE)
    issuers = named.read().policy.issuers if isinstance(named, Session) else ()
    if not own or own.session_id not in issuers:
        raise Refused("An agent may run only a handoff that its own session issued.", _DELEGATE)


def _free(session: Session) -> Session:
    if session.policy.problem:
        raise InvalidFile(session.policy.problem)
    if session.has_running_client:
        raise busy(session)
    return session


def busy(session: Session) -> Refused:
    name, pid = session.paths.session_id, session.totals.client.partition("@")[0]
    return Refused(f"Process {pid} is still working in {name}.", "wait for it, or end it.")


def _open_for_work(session: Session) -> Session:
    if session.state != "active":
        why = session.ending or "It is closed."
        raise Refused(
            f"{session.paths.session_id} allows no more work. {why}",
            "the user can add --resume, for a fresh lease.",
        )
    return session
