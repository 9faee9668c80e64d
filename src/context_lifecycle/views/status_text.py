"""`cl status` for a person."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from rich.console import Console
from rich.text import Text

from context_lifecycle.guard.risk import FLAGS
from context_lifecycle.journal.session import Session
from context_lifecycle.models.times import parse_time
from context_lifecycle.secrets import redact
from context_lifecycle.text import count, inert, one_line
from context_lifecycle.views.gauges import Gauge, duration, gauges_of
from context_lifecycle.views.wording import short_id
from context_lifecycle.views.workers import Worker

STATE_STYLES = {"active": "bold green", "wrap_up": "bold yellow", "closed": "bold"}
_LEVEL_STYLES = {"fine": "green", "low": "yellow", "spent": "red"}
_LABEL_WIDTH = 12
_BAR_WIDTH = 24
_ROOM_BESIDE_BAR = 40
_RESTING_WORKERS = 10


def print_status(
    console: Console, session: Session, status: dict[str, Any], workers: list[Worker]
) -> None:
    state = Text(status["state"].replace("_", "-"), STATE_STYLES[status["state"]])
    console.print(Text.assemble((status["session_id"], "bold"), "  ", state))
    if status["reason"]:
        console.print(inert(status["reason"]))
    _print_facts(console, _about(session, status))
    console.print()
    for gauge in gauges_of(session):
        _print_facts(console, [(gauge.label, _gauge(console, gauge, status["cache_read_tokens"]))])
    if workers:
        console.print("\nworkers", style="dim")
        for line in _tree(workers, "", console.options.ascii_only):
            console.print(line, no_wrap=True, overflow="crop")
    if closing := [fact for fact in _standing(session, status) if fact[1]]:
        console.print()
        _print_facts(console, closing)


def _print_facts(console: Console, facts: list[tuple[str, Text]]) -> None:
    for label, text in facts:
        lines = text.wrap(console, max(8, console.width - _LABEL_WIDTH)) if text else ()
        for number, line in enumerate(lines):
            line.rstrip()
            console.print(
                Text.assemble((("" if number else label).ljust(_LABEL_WIDTH), "dim"), line)
            )


def _plain(text: str, style: str = "") -> Text:
    return Text(one_line(redact(text[:4_000]), 400), style)


def _about(session: Session, status: dict[str, Any]) -> list[tuple[str, Text]]:
    client = "" if status["client"] == "none" else f"{status['runtime']} {status['client']}, "
    active = parse_time(status["last_active"])
    since = f"last active {duration(max(0, session.now - active))} ago" if active else ""
    facts = {
        "task": status["task"],
        "worker": status["worker"] if status["worker"] != "default" else "",
        "client": (client or "none yet, ") + since if session.tail.size else "",
        "resumes": status["resumed_from"],
        "issued by": ", ".join(status["issuers"][:1]),
        "mode": "observe: nothing is blocked" if status["mode"] == "observe" else "",
    }
    return [(label, _plain(text)) for label, text in facts.items()]


def _gauge(console: Console, gauge: Gauge, cache_reads: int) -> Text:
    width = min(_BAR_WIDTH, max(5, console.width - _ROOM_BESIDE_BAR))
    full, empty = "#-" if console.options.ascii_only else "█░"
    figures = gauge.spell(gauge.used)
    if gauge.limit is None:
        bar = Text("no limit".ljust(width), "dim")
    else:
        share = gauge.share or 0
        filled = width if share == 1 else min(width - 1, max(share > 0, round(share * width)))
        bar = Text.assemble(
            (full * filled, _LEVEL_STYLES[gauge.level]), (empty * (width - filled), "dim")
        )
        figures += f" of {gauge.spell(gauge.limit)}"
    if gauge.budget == "tokens" and gauge.used and cache_reads:
        figures += f" ({cache_reads:,} are cache reads)"
    return Text.assemble(bar, "  ", figures)


def _tree(workers: list[Worker], indent: str, ascii_only: bool) -> Iterator[Text]:
    branch, last, trunk = ("|- ", "`- ", "|  ") if ascii_only else ("├─ ", "└─ ", "│  ")
    resting = [worker.id for worker in workers if worker.state != "running"]
    hidden = set(resting[:-_RESTING_WORKERS])
    shown = [worker for worker in workers if worker.id not in hidden]
    if hidden:
        yield Text(f"{indent}{branch}{len(hidden):,} earlier; --json lists all", "dim")
    for worker in shown:
        is_last = worker is shown[-1]
        name = worker.id if worker.kind == "handoff" else short_id(worker.id)
        yield Text.assemble(
            (indent + (last if is_last else branch), "dim"),
            one_line(worker.name, 40) + " ",
            (worker.state, "green" if worker.state == "running" else "bold"),
            "".join(f"  {part}" for part in (worker.use, one_line(name)) if part),
            (f"  {one_line(worker.task, 80)}".rstrip(), "dim"),
        )
        yield from _tree(worker.workers, indent + ("   " if is_last else trunk), ascii_only)


def _standing(session: Session, status: dict[str, Any]) -> list[tuple[str, Text]]:
    unworded = f"{status['checkpoint_id']}, with no summary" if status["checkpoint_id"] else ""
    saved = status["summary"] or unworded or "none yet"
    unsaved = status["unsaved_calls"]
    risks = (f"{FLAGS[flag][2]} ({flag})." for flag in status["context_risk"])
    return [
        ("checkpoint", _plain(f"(done) {saved}" if status["done"] else saved)),
        ("unsaved", _plain(f"{count(unsaved, 'call')} since then" if unsaved else "")),
        *(("risk", Text(risk, "yellow")) for risk in risks),
        *(("problem", Text(inert(problem), "red")) for problem in status["problems"]),
        ("distill", _plain(status["distill"]["advice"] if "distill" in status else "")),
        ("next", Text(_way_on(session, status))),
    ]


def _way_on(session: Session, status: dict[str, Any]) -> str:
    if session.totals.closed == "resumed":
        return "`cl session list` shows the session that continues it."
    if status["state"] == "active" or status["done"]:
        return ""
    return f"`cl session resume {status['session_id']}` continues the work under a fresh lease."
