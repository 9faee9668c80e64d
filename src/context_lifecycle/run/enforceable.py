"""Refusing a limit that a host cannot keep, or that needs hooks which a program lacks."""

from __future__ import annotations

import os

from context_lifecycle.config.binding_documents import read_binding_documents
from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.errors import Refused
from context_lifecycle.guard import budgets
from context_lifecycle.guard.budgets import BUDGETS
from context_lifecycle.hosts.command_line import CommandLine
from context_lifecycle.hosts.host import expand
from context_lifecycle.hosts.registry import client_hosts, host_for
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.io.files import list_names
from context_lifecycle.lifecycle.requests import worker_terms
from context_lifecycle.models.config import CLConfig
from context_lifecycle.models.handoff import WorkerHandoff, terms_of
from context_lifecycle.models.loop import RunOptions, flag_of
from context_lifecycle.run.target import Target, default_config
from context_lifecycle.session.state import Session

_SCOPE_FIELDS = ("allowed_tools", "restrict_reads")
_WITHOUT_HOOKS = dict.fromkeys([*BUDGETS.keys() - {"minutes"}, *_SCOPE_FIELDS], "")
_RUN_TOTALS = {"total_tokens": "tokens", "total_usd": "usd"}


def check_enforceable(command: CommandLine, target: Target, options: RunOptions) -> str:
    """Refuse a limit that would not bind. Returns a remark on any backstop that lapses."""
    name, terms, asked = command.name, target.terms, target.lease.budgets
    cannot = host_for(command.runtime).cannot if command.runtime else _WITHOUT_HOOKS
    limits = {b: n for b in BUDGETS if b in cannot and (n := _limit(terms, b)) is not None}
    session = None if target.lease.worker else target.session
    lapsed = [
        b for b in limits if b not in asked and _is_backstop(b, terms, session, target.config)
    ]
    refused = {
        **{b: BUDGETS[b].flag if b in asked else BUDGETS[b].field for b in limits},
        **{field: field for field in _SCOPE_FIELDS if getattr(terms.worker_scope, field)},
    }
    refused = {key: word for key, word in refused.items() if key in cannot and key not in lapsed}
    refused |= {
        b: flag_of(k) for k, b in _RUN_TOTALS.items() if b in cannot and getattr(options, k)
    }
    if refused and command.runtime:
        reasons = " ".join(dict.fromkeys(cannot[key] for key in refused))
        problem = f"`cl` cannot enforce {', '.join(refused.values())} on {name}. {reasons}"
        raise Refused(problem, "drop that limit, or use another client.")
    if refused:
        raise Refused(
            f"{name} has no hooks, so `cl` cannot enforce {', '.join(refused.values())} on it.",
            "bound it with --minutes and paths alone, or name a client as the program: "
            + ", ".join(host.program for host in client_hosts())
            + ".",
        )
    if not command.runtime:
        _require_git_for_scope(name, terms)
    _check_subagent_terms(command.runtime, target)
    backstops = " and ".join(BUDGETS[b].spell(limits[b]) for b in lapsed)
    why = "cannot keep them" if command.runtime else "has no hooks"
    return backstops and f"{name} {why}, so the default limits of {backstops} do not apply."


def _check_subagent_terms(runtime: str, target: Target) -> None:
    """Refuses a run in which a subagent would slip the terms of the worker that is named for it."""
    host, cannot = host_for(runtime), host_for(runtime).cannot
    if not host.subagent_kinds or target.terms.amounts.get("subagents") == 0:
        return
    folders = (os.path.join(target.anchor, expand(f, os.environ)) for f in host.subagent_folders)
    kinds = {*host.subagent_kinds, *(n.partition(".")[0] for f in folders for n in list_names(f))}
    for name in (worker.id for worker in target.config.workers if worker.id in kinds):
        amounts = worker_terms(target.config, name).amounts
        is_metered = any(BUDGETS[budget].from_transcript and n for budget, n in amounts.items())
        why = cannot.get("subagent-terms") or (is_metered and cannot.get("subagent-tokens"))
        if why:
            problem = f"`cl` cannot hold {runtime}'s subagent {name} to that worker's terms. {why}"
            raise Refused(problem, "add --subagents 0, or rename the worker.")


def _require_git_for_scope(name: str, terms: WorkerHandoff) -> None:
    scope = terms.worker_scope
    is_scoped = scope.allowed_paths or scope.forbidden_paths or scope.mutation_policy == "read_only"
    if is_scoped and not checkout_of(os.getcwd()):
        raise Refused(
            f"{name} has no hooks, so its scope is checked from Git, and this is no repository.",
            "run `git init`, or drop the scope.",
        )


def _limit(terms: WorkerHandoff, budget: str) -> float | None:
    limit: float | None = terms_of(terms)["limits"].get(budget)
    return limit


def _default_limit(config: CLConfig, budget: str) -> float | None:
    return _limit(worker_terms(config, config.default_worker), budget)


def _is_backstop(
    budget: str, terms: WorkerHandoff, session: Session | None, config: CLConfig
) -> bool:
    """Whether a limit is only the default worker's guard against runaways, or what is left of it.

    One that is tighter than the default preset's was chosen by somebody.
    """
    limit, shipped = _limit(terms, budget) or 0, _default_limit(default_config(), budget)
    if shipped is None:
        return False
    if session and session.issuers:
        issuer = session.issuers[0]
        left = budgets.least_left(session.holders[1:], budget, session.now)
        above = Session(issuer.paths).read()
        is_inherited = left is not None and limit >= left
        return is_inherited and _is_backstop(budget, _terms(above), above, config)
    if session and (earlier := read_binding_documents(session.paths).record.resumed_from):
        before = Session(SessionPaths(session.paths.anchor, earlier)).read()
        if before.issuers and _limit(_terms(before), budget) == limit:
            return _is_backstop(budget, terms, before, config)
    return limit == _default_limit(config, budget) and limit >= shipped


def _terms(session: Session) -> WorkerHandoff:
    return read_binding_documents(session.paths).handoff
