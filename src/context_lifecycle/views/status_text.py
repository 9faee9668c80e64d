"""Summaries as text: `cl status`, a run's closing lines, and the lists of runs and sessions."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from context_lifecycle.guard.pre_tool_use import FLAGS
from context_lifecycle.io.files import from_home
from context_lifecycle.secrets import redact
from context_lifecycle.session.standing import Standing
from context_lifecycle.session.state import Session
from context_lifecycle.text import count, inert, one_line
from context_lifecycle.views.cost import copy_bytes
from context_lifecycle.views.gauges import Gauge, duration, size, standing_gauges
from context_lifecycle.views.summary import STATES, Fact, Summary, cycle_cells, run_summary
from context_lifecycle.views.terminal import Terminal
from context_lifecycle.views.workers import Worker, short_id

if TYPE_CHECKING:
    from context_lifecycle.models.run import RunRecord

_TONES = {"active": "good", "wrap-up": "warning", "passed": "good", "failed": "bad"}
_TONES |= {state: tone for state, (_, tone) in STATES.items()}
_LEVEL_TONES = {"fine": "good", "low": "warning", "spent": "bad"}
_OBJECTING = ("objection", "finding")
_LABEL_WIDTH = 12
_BAR_WIDTH = 24
_ROOM_BESIDE_BAR = 40
_RESTING_WORKERS = 10
_SHELL_WORD = r"""(?:'[^']*'|"[^"]*"|\\.|\S)+"""


def closing_lines(run: RunRecord, session: Session | None) -> list[str]:
    """Returns what `cl run` prints once the run has ended."""
    summary = run_summary(run, session.paths if session else None)

    def lines(facts: Iterable[Fact]) -> Iterator[str]:
        for label, text, _ in facts:
            yield text if label in ("outcome", "checks") else f"{label.capitalize()}: {text}"

    cycles = _cycle_lines(Terminal(is_plain=True), run)
    return [*lines(summary.facts), *cycles, *lines(summary.commands)]


def summary_lines(out: Terminal, summary: Summary, lease_state: str) -> Iterator[str]:
    run = summary.run
    state = lease_state.replace("_", "-") if summary.has_lease else "finished"
    if run and summary.state and (run.branch or run.task_list or summary.ending == "running"):
        state = summary.state
    session = summary.session_id if summary.session_id != summary.name else ""
    names = [out.paint(summary.name, "strong"), out.paint(state, _TONES.get(state, "strong"))]
    yield "  ".join([*names, out.paint(session, "quiet")]).rstrip()
    copy = (
        f"{from_home(run.worktree)}, {size(taken)}"
        if run and run.worktree and (taken := copy_bytes(run))
        else ""
    )
    yield from _labelled(
        out, [Fact("task", _plain(summary.task)), *summary.facts, Fact("copy", inert(copy))]
    )
    for label, command, _ in summary.commands:
        yield from _command_lines(out, label, command)
    if run and (cycles := _cycle_lines(out, run)):
        yield from ("", *cycles)


def _cycle_lines(out: Terminal, run: RunRecord) -> list[str]:
    """Gives nothing for a lone cycle, of which the summary says everything."""
    is_eventful = any(cycle.waits or not cycle.kept for cycle in run.cycles)
    if not run.cycles or (len(run.cycles) == run.max_cycles == 1 and not is_eventful):
        return []
    rows = [cycle_cells(run, cycle) for cycle in run.cycles]
    rows = [row | {"summary": one_line(row["summary"], 160)} for row in rows]
    return out.table(rows, _TONES, ("tokens", "time", "validation", "tests", "ended", "client"))


def runs_table(runs: Sequence[RunRecord]) -> list[str]:
    """Returns a table with a line for each run, such as the closing table of a task list."""
    return run_lines(Terminal(is_plain=True), [run_summary(run) for run in runs])


def run_lines(out: Terminal, summaries: Sequence[Summary]) -> list[str]:
    rows = [
        {
            "run": summary.name,
            "state": summary.state or "",
            "cost": summary.cost.in_dollars,
            "disk": size(taken) if summary.run and (taken := copy_bytes(summary.run)) else "",
            "outcome": one_line(needs_of(summary), 300),
        }
        for summary in summaries
    ]
    return out.table(rows, _TONES, ("disk", "cost")) if rows else []


def needs_of(summary: Summary) -> str:
    """Says in a line how a run stands, with the first of its concerns."""
    objections = [fact.text for fact in summary.details if fact.tone and fact.label in _OBJECTING]
    concerns, headline = [*objections, *summary.concerns], summary.headline
    if concerns and not summary.is_cleared:
        why = summary.why if summary.ending != "done" else ""
        return " ".join(
            f"{headline}. {why} {count(len(concerns), 'concern')}: {concerns[0]}".split()
        )
    return (
        f"{headline}. {summary.tests.sentence if summary.ending == 'done' else summary.why}".strip()
    )


def machine_lines(out: Terminal, summaries: Sequence[Summary]) -> Iterator[str]:
    """Yields each repository's runs, each with a command that works from any folder."""
    repos: dict[str, list[Summary]] = {}
    for summary in summaries:
        repos.setdefault(summary.run.repo if summary.run else "", []).append(summary)
    for number, (repo, runs) in enumerate(repos.items()):
        yield "\n" * bool(number) + out.paint(inert(from_home(repo)), "strong")
        for summary in runs:
            taken = copy_bytes(summary.run) if summary.run else 0
            spent = summary.cost.in_dollars if summary.cost.usd else ""
            figures = ", ".join(filter(None, [spent, f"{size(taken)} on disk" if taken else ""]))
            state = out.paint(summary.state or "", _TONES.get(summary.state or "", ""))
            yield f"{out.paint(summary.name, 'strong')}  {state}  {out.paint(figures, 'quiet')}"
            task = out.fit(_plain(summary.task, 100), _LABEL_WIDTH)
            needs = Fact("  outcome", one_line(needs_of(summary), 240), summary.tone)
            yield from _labelled(out, [Fact("  task", task), needs])
            for _, command, _ in summary.commands[:1]:
                yield from _command_lines(out, "  next", f"cd {shlex.quote(repo)} && {command}")


def _labelled(out: Terminal, facts: Iterable[Fact]) -> Iterator[str]:
    for label, text, tone in facts:
        for number, line in enumerate(out.wrap(text, _LABEL_WIDTH) if text else ()):
            yield _label(out, "" if number else label) + out.paint(line, tone)


def _label(out: Terminal, label: str) -> str:
    return out.paint(label, "quiet") + " " * (_LABEL_WIDTH - len(label))


def _command_lines(out: Terminal, label: str, command: str) -> Iterator[str]:
    """Breaks a command only between words, with backslashes, so that it can still be pasted."""
    line = ""
    for word in re.findall(_SHELL_WORD, inert(command)):
        if line and len(f"{line} {word} \\") > out.width - _LABEL_WIDTH:
            yield f"{_label(out, label)}{line} \\"
            label = line = ""
        line = f"{line} {word}".lstrip()
    yield _label(out, label) + line


def _plain(text: str, characters: int = 400) -> str:
    return one_line(redact(text[:4_000]), characters)


def lease_lines(out: Terminal, standing: Standing, status: dict[str, Any]) -> Iterator[str]:
    client = "" if status["client"] == "none" else f"{status['runtime']} {status['client']}, "
    session, active = standing.session, standing.last_active
    since = f"last active {duration(session.now - active)} ago" if active else ""
    lease = status["reason"]
    if not standing.has_journal:
        lease = "Its journal is not on this machine, so the amounts are its last checkpoint's."
    elif session.ending and not standing.lease_ending and not standing.has_ended:
        lease = f"Since the work stopped: {lease}"
    about = {
        "lease": lease,
        "worker": status["worker"] if status["worker"] != "default" else "",
        "client": (client or "none yet, ") + since if standing.has_journal else "",
        "resumes": status["resumed_from"],
        "issued by": ", ".join(status["issuers"][:1]),
        "mode": "observe: nothing is blocked" if status["mode"] == "observe" else "",
    }
    yield from _labelled(out, (Fact(label, _plain(text)) for label, text in about.items()))
    for gauge in standing_gauges(standing).values():
        yield from _gauge_lines(out, gauge, status["cache_read_tokens"])


def _gauge_lines(out: Terminal, gauge: Gauge, cache_reads: int | None) -> Iterator[str]:
    width = min(_BAR_WIDTH, max(5, out.width - _ROOM_BESIDE_BAR))
    full, empty = "#-" if out.is_ascii else "█░"
    figures, bar = gauge.spell_used(), out.paint("no limit"[:width].ljust(width), "quiet")
    if gauge.limit is not None:
        share = gauge.share or 0
        filled = width if share == 1 else min(width - 1, max(share > 0, round(share * width)))
        bar = out.paint(full * filled, _LEVEL_TONES[gauge.level])
        bar += out.paint(empty * (width - filled), "quiet")
        figures += f" of {gauge.spell(gauge.limit)}"
    if gauge.budget.name == "tokens" and gauge.used and cache_reads:
        figures += f" ({cache_reads:,} are cache reads)"
    first, *rest = out.wrap(figures, _LABEL_WIDTH + width + 2)
    yield f"{_label(out, gauge.label)}{bar}  {first}"
    yield from (" " * (_LABEL_WIDTH + width + 2) + line for line in rest)


def worker_lines(out: Terminal, workers: list[Worker], indent: str = "") -> Iterator[str]:
    branch, last, trunk = ("|- ", "`- ", "|  ") if out.is_ascii else ("├─ ", "└─ ", "│  ")
    resting = [worker.id for worker in workers if worker.state != "running"]
    hidden = set(resting[:-_RESTING_WORKERS])
    shown = [worker for worker in workers if worker.id not in hidden]
    if hidden:
        yield out.paint(f"{indent}{branch}{len(hidden):,} earlier; --json lists all", "quiet")
    for worker in shown:
        twig, below = (last, f"{indent}   ") if worker is shown[-1] else (branch, indent + trunk)
        name = worker.id if worker.kind == "handoff" else short_id(worker.id)
        title = f"{one_line(worker.name, 40)} {worker.state}"
        words = "  ".join(
            filter(None, [title, worker.use, one_line(name), _plain(worker.task, 80)])
        )
        tone = "good" if worker.state == "running" else ""
        yield out.paint(indent + twig, "quiet") + out.paint(out.fit(words, len(below)), tone)
        if worker.result:
            yield out.paint(below, "quiet") + out.fit(_plain(worker.result, 160), len(below))
        yield from worker_lines(out, worker.workers, below)


def saved_lines(out: Terminal, status: dict[str, Any], has_lease: bool) -> Iterator[str]:
    unworded = f"{status['checkpoint_id']}, with no summary" if status["checkpoint_id"] else ""
    saved = status["summary"] or unworded or "none yet"
    unsaved, taken = status["unsaved_calls"], status["snapshot_bytes"]
    risks = status["context_risk"] if has_lease else ()
    facts = [
        Fact("checkpoint", _plain(f"(done) {saved}" if status["done"] else saved)),
        Fact("unsaved", f"{count(unsaved, 'call')} since then" if unsaved else ""),
        *(Fact("risk", f"{FLAGS[flag][2]} ({flag}).", "warning") for flag in risks),
        *(
            Fact("problem", line, "bad")
            for p in status["problems"]
            for line in inert(p).split("\n")
        ),
        Fact("snapshots", f"{size(taken)} on disk, for all sessions here" if taken else ""),
        Fact("distill", _plain(status["distill"]["advice"])),
    ]
    return _labelled(out, facts)


def print_sessions(sessions: list[tuple[Session, dict[str, Any]]]) -> None:
    """A narrow terminal loses columns, and never part of an id: ids get copied."""
    rows = [_session_cells(*pair) for pair in sessions]
    print("\n".join(Terminal().table(rows, _TONES, ("TOKENS", "CALLS", "COST", "ACTIVE", "NOTE"))))


def _session_cells(session: Session, status: dict[str, Any]) -> dict[str, str]:
    standing = Standing.of(session)
    gauges, active = standing_gauges(standing), standing.last_active
    used = {name: gauge.spell_used(short=True, unknown="?") for name, gauge in gauges.items()}
    notes = {
        "problem": status["problems"],
        "resumed": status["resumed_as"],
        "done": status["done"],
        "running": status["client"] == "running",
        "blocked": standing.phase == "blocked",
        "archived": status["archived"],
        "no journal": not standing.has_journal,
        "interrupted": standing.was_interrupted,
        "worker": status["issuers"],
        "idle": status["client"] == "idle",
    }
    return {
        "SESSION": status["session_id"],
        "STATE": status["state"].replace("_", "-"),
        "NOTE": next((note for note, holds in notes.items() if holds), ""),
        "ACTIVE": f"{duration(session.now - active).split()[0]} ago" if active else "",
        "CALLS": used["tool_calls"],
        "TOKENS": used["tokens"],
        "COST": used["usd"],
        "TASK": _plain(status["task"] or status["summary"], 100),
    }
