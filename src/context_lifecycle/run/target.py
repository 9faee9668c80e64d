"""Which session a run works in. Choosing changes nothing, so that a refusal leaves no trace."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from context_lifecycle.config import documents
from context_lifecycle.config.binding_documents import read_binding_documents
from context_lifecycle.config.manifests import resolve_anchor
from context_lifecycle.config.paths import SessionPaths, config_file, context_dir
from context_lifecycle.errors import AnchorMissing, InvalidFile, Refused, UsageError
from context_lifecycle.hosts.registry import conversation_id
from context_lifecycle.io.checkouts import checkout_of, main_checkout
from context_lifecycle.io.files import write_atomic
from context_lifecycle.lifecycle import opening
from context_lifecycle.lifecycle.requests import LeaseRequest, overlaid, worker_terms
from context_lifecycle.models.base import parse_time
from context_lifecycle.models.config import CLConfig
from context_lifecycle.models.handoff import WorkerHandoff
from context_lifecycle.models.reading import parse_document
from context_lifecycle.presets import preset_text
from context_lifecycle.session import directory
from context_lifecycle.session.bindings import in_agent_shell
from context_lifecycle.session.runs import run_of
from context_lifecycle.session.state import Session
from context_lifecycle.text import one_line
from context_lifecycle.views.status import status_of

_DELEGATE = "issue one with `cl handoff issue`, then use `cl run --handoff ID -- COMMAND`."


@dataclass(frozen=True)
class Choice:
    """The flags that name existing work."""

    resume: bool = False
    session: str | None = None
    handoff: str | None = None


@dataclass(frozen=True)
class Target:
    anchor: str
    config: CLConfig
    request: LeaseRequest
    session: Session | None = None  # one that exists already
    resumes: bool = False
    handoff: WorkerHandoff | None = None  # from a file that belongs to no session

    @property
    def terms(self) -> WorkerHandoff:
        if self.handoff:
            return self.handoff
        base = worker_terms(self.config, self.request.worker or self.config.default_worker)
        if self.session and not self.request.worker:
            base = read_binding_documents(self.session.paths).handoff
        return overlaid(base, self.request, self.anchor)

    @property
    def is_sandboxed(self) -> bool:
        return self.terms.worker_scope.sandbox or bool(self.session and self.session.is_sandboxed)

    def open(self, tell: Callable[[str], None]) -> Session:
        if self.session and self.resumes:
            task = one_line(status_of(self.session)["task"], 80)
            tell(f"Resuming {self.session.paths.session_id}{task and ': '}{task}")
            return opening.resume(self.session, self.request)
        if self.session:
            return self.session
        if not config_file(self.anchor):
            path = f"{context_dir(self.anchor)}/config.yaml"
            write_atomic(path, _default_preset())
            tell(f"Created {os.path.relpath(path, self.anchor)} from the default preset.")
        if self.handoff:
            return opening.issue_handoff(self.anchor, None, self.handoff)
        return opening.start(self.anchor, self.request)


def _default_preset() -> str:
    return preset_text("default", "standard")


def default_config() -> CLConfig:
    return parse_document(_default_preset().encode(), CLConfig, "the default preset")


def choose(request: LeaseRequest, choice: Choice, flags: Mapping[str, Any]) -> Target:
    resume, handoff = choice.resume, choice.handoff
    if choice.session is not None and (handoff is not None or not resume):
        raise UsageError("--session names what to resume.", "give it with --resume alone.")
    anchor = _anchor()
    config = documents.load_config(anchor) if config_file(anchor) else default_config()
    is_agent = in_agent_shell(os.environ)
    is_needed = is_agent or not (request or resume or handoff)
    own = directory.named_session(anchor, os.environ) if is_needed else None
    named = None if handoff is None else _find(anchor, handoff)
    has_host = conversation_id(os.environ)
    if is_agent and (own or (has_host and named is not None)):
        _check_delegation(
            own, named, asks_for_more=bool(request or resume or flags.keys() - {"grace"})
        )
    if named is not None and request and not resume:
        fix = "drop them, or add --resume for a fresh lease."
        raise UsageError("A handoff has its own terms, so it takes no lease flags.", fix)
    if isinstance(named, WorkerHandoff):
        if resume:
            raise UsageError("That handoff has no session to resume yet.", "drop --resume.")
        return Target(anchor, config, request, handoff=named)
    if resume:
        name = choice.session or _last_in_worktree(anchor, flags.get("worktree"))
        session = named or opening.session_to_resume(anchor, name)
        return Target(anchor, config, request, _free(session.read()), resumes=True)
    if joined := named or (own and Session(own)):
        return Target(anchor, config, request, _open_for_work(_free(joined.read())))
    return Target(anchor, config, request)


def _last_in_worktree(anchor: str, name: str | None) -> str | None:
    for listed in directory.list_sessions(anchor) if name else ():
        run = run_of(listed.paths)
        if run and run.cycles and run.kept_flags.get("worktree") == name:
            return run.cycles[-1].session_id
    return None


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
