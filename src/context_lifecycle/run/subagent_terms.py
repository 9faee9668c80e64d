"""Refusing a run in which a subagent would slip the terms of the worker that is named for it."""

from __future__ import annotations

import os

from context_lifecycle.errors import Refused
from context_lifecycle.guard.budgets import BUDGETS
from context_lifecycle.hosts.host import expand
from context_lifecycle.hosts.registry import record
from context_lifecycle.io.files import list_names
from context_lifecycle.lifecycle.requests import worker_terms
from context_lifecycle.run.target import Target


def check_subagent_terms(runtime: str, target: Target) -> None:
    host, cannot = record(runtime), record(runtime).cannot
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
