"""`cl status`, and a session's lease as plain data, which other commands show too."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from context_lifecycle.changes.snapshot_log import expire_discarded, store_bytes
from context_lifecycle.config.exports import drop_disowned_variables
from context_lifecycle.config.manifests import resolve_anchor
from context_lifecycle.errors import CLError
from context_lifecycle.guard import transitions
from context_lifecycle.guard.pre_tool_use import measured_flags
from context_lifecycle.memory.learning import distilling_status
from context_lifecycle.session.lineage import SessionIndex
from context_lifecycle.session.standing import Standing
from context_lifecycle.session.state import Session
from context_lifecycle.text import inert, timestamp
from context_lifecycle.views import status_text
from context_lifecycle.views.document_facts import description_of
from context_lifecycle.views.gauges import standing_gauges
from context_lifecycle.views.summary import Summary, run_json, run_summary, summary_of
from context_lifecycle.views.terminal import Terminal
from context_lifecycle.views.workers import Worker, worker_tree
from context_lifecycle.workspace.branch_state import branch_head, is_open, state_of
from context_lifecycle.workspace.choosing import Chosen, choose, runs_at

if TYPE_CHECKING:
    from context_lifecycle.models.run import RunRecord


def show_bare_status(*, as_json: bool) -> bool:
    """Runs before Typer loads. Returns False for the full command to explain what is amiss."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        drop_disowned_variables()
        anchor = resolve_anchor()
        show_status(anchor, choose(anchor, os.environ), as_json=as_json)
        sys.stdout.flush()
    except (CLError, OSError):
        return False
    return True


def show_status(anchor: str, chosen: Chosen, *, as_json: bool) -> None:
    summary = summary_of(chosen.run, chosen.paths)
    others = open_runs(anchor, shown=summary)
    standing = Standing.of(Session(chosen.paths).read()) if chosen.paths else None
    status: dict[str, Any] = {"session_id": None, "anchor": anchor, "state": "closed"}
    workers = []
    if standing:
        index = SessionIndex(anchor)
        status, workers = status_of(standing.session, index), worker_tree(standing, index)
        status["state"] = status["state"] if summary.has_lease else "closed"
        status["distill"] = distilling_status(standing.session)
        status["snapshot_bytes"] = store_bytes(anchor)
    if as_json:
        status |= {
            "verdict": summary.as_json(),
            "run": chosen.run and run_json(chosen.run, summary),
            "runs": [_listed(other) for other in others],
            "workers": [worker.as_json() for worker in workers],
        }
    parts = (
        [[json.dumps(status)]] if as_json else _parts(summary, standing, status, workers, others)
    )
    text = "\n\n".join(filter(None, map("\n".join, parts)))
    if chosen.remark and not (chosen.run and summary.run):  # a run is named on the first line
        print(inert(chosen.remark), file=sys.stderr)
    print(text)


def _parts(
    summary: Summary,
    standing: Standing | None,
    status: dict[str, Any],
    workers: list[Worker],
    others: list[Summary],
) -> Iterator[Iterator[str] | list[str]]:
    out = Terminal()
    yield status_text.summary_lines(out, summary, status["state"])
    if standing and summary.has_lease:
        yield status_text.lease_lines(out, standing, status)
    if workers:
        yield [out.paint("workers", "quiet"), *status_text.worker_lines(out, workers)]
    if standing:
        yield status_text.saved_lines(out, status, summary.has_lease)
    if others:
        yield [out.paint("also open here", "quiet"), *status_text.run_lines(out, others)]


def show_all_runs(*, as_json: bool) -> None:
    summaries = open_runs(None)
    if as_json:
        print(json.dumps({"runs": [_listed(summary) for summary in summaries]}))
    else:
        lines = status_text.machine_lines(Terminal(), summaries)
        print("\n".join(lines) or "No run is open on this machine.")


def open_runs(anchor: str | None, shown: Summary | None = None) -> list[Summary]:
    """Summarises the anchor's open runs, or with None this machine's, but for the one `shown`."""
    known = {shown.run.run_id: shown.state} if shown and shown.run else {}
    states = [(run, known.get(run.run_id) or state_of(run)) for run in runs_at(anchor)]
    _clean_up([run for run, state in states if run.branch and state in ("merged", "discarded")])
    others = (pair for pair in states if pair[0].run_id not in known)
    return [run_summary(run, state=state) for run, state in others if is_open(run, state)]


def _clean_up(closed: list[RunRecord]) -> None:
    """Removes what is left of runs that were merged or discarded by hand."""
    expire_discarded()
    for run in closed:
        if os.path.isdir(run.worktree or "") or not (run.cleared_as or branch_head(run)):
            from context_lifecycle.workspace.clearing import clean_up  # it loads Pydantic

            for line in clean_up(run):
                print(inert(line), file=sys.stderr)


def _listed(summary: Summary) -> dict[str, Any]:
    assert summary.run
    keys = ("name", "repo", "branch", "task", "state", "ended", "usd", "concerns", "disk_bytes")
    fields = run_json(summary.run, summary)
    return {key: fields[key] for key in keys} | {"next": summary.as_json()["next"]}


def _rounded(amount: float | None) -> float | None:
    return None if amount is None else round(amount, 6)


def status_of(session: Session, index: SessionIndex | None = None) -> dict[str, Any]:
    """Describes a session that has been read. An amount that is unknown is None, never zero."""
    paths, standing, described = session.paths, Standing.of(session), description_of(session)
    index = index or SessionIndex(paths.anchor)
    if not standing.has_journal and index.successors(paths.session_id):
        session.totals = transitions.after(session.totals, "resume")  # in another clone
    totals, gauges = session.totals, standing_gauges(standing)
    closing = transitions.CLOSINGS.get(totals.closed, totals.closed)
    ending = session.ending if standing.has_journal or not closing else ""
    until = totals.at if totals.closed else session.now
    flags = [
        *session.policy.risk_flags,
        *measured_flags(session.holder, session.policy.risk, until),
    ]
    problems = (
        session.policy.problem,
        totals.usage_problem and f"Tokens cannot be counted: {totals.usage_problem}.",
        *session.policy.cautions,
    )
    has_had_client = "idle" if totals.idle or totals.client else "none"
    return {
        "session_id": paths.session_id,
        "anchor": paths.anchor,
        "state": session.state,
        "reason": " ".join(filter(None, [ending, closing and f"Closed: {closing}."])),
        "usage": {name: _rounded(gauge.used) for name, gauge in gauges.items()},
        "limits": {name: _rounded(gauge.limit) for name, gauge in gauges.items()},
        "cache_read_tokens": totals.cache_read_tokens if standing.has_journal else None,
        "task": described.task,
        "worker": described.worker,
        "mode": session.policy.guard.mode,
        "runtime": totals.runtime,
        "client": "running" if standing.has_running_client else has_had_client,
        "archived": paths.is_archived,
        "resumed_from": described.resumed_from,
        "issuers": described.issuers,
        "last_active": timestamp(standing.last_active) if standing.last_active else "",
        "unsaved_calls": totals.unsaved,
        "context_risk": list(dict.fromkeys(flags)),
        "checkpoint_id": described.checkpoint_id,
        "summary": described.summary,
        "done": standing.is_done,
        "problems": [problem for problem in problems if problem],
    }
