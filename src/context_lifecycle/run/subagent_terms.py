"""Refusing a run in which a subagent would slip the terms of the worker that is named for it."""

from __future__ import annotations

import os

from context_lifecycle.errors import Refused
from context_lifecycle.guard.budgets import BUDGETS
from context_lifecycle.hosts.host import expand
from context_lifecycle.hosts.registry import part, record
from context_lifecycle.io.files import list_names
from context_lifecycle.lifecycle.requests import worker_terms
from context_lifecycle.run.target import Target


def check_subagent_terms(runtime: str, target: Target) -> None:
    """A host that falls short here lists its kinds of subagent, in its `subagents.py`."""
    listed, cannot = part(runtime, "subagents"), record(runtime).cannot
    if not listed or target.terms.amounts.get("subagents") == 0:
        return
    folders = (os.path.join(target.anchor, expand(each, os.environ)) for each in listed.FOLDERS)
    kinds = {*listed.BUILT_IN, *(n.partition(".")[0] for f in folders for n in list_names(f))}
    for name in (worker.id for worker in target.config.workers if worker.id in kinds):
        amounts = worker_terms(target.config, name).amounts
        is_metered = any(BUDGETS[budget].from_transcript and n for budget, n in amounts.items())
        why = cannot.get("subagent-terms") or (is_metered and cannot.get("subagent-tokens"))
        if why:
            problem = f"`cl` cannot hold {runtime}'s subagent {name} to that worker's terms. {why}"
            raise Refused(problem, "add --subagents 0, or rename the worker.")
