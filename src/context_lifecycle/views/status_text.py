"""`cl status` for a person."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from rich.console import Console
from rich.filesize import decimal
from rich.text import Text

from context_lifecycle.guard.pre_tool_use import FLAGS
from context_lifecycle.secrets import redact
from context_lifecycle.session.standing import Standing
from context_lifecycle.text import count, inert, one_line
from context_lifecycle.views.conclusion import Conclusion
from context_lifecycle.views.cycle_table import cycle_lines
from context_lifecycle.views.gauges import Gauge, duration, standing_gauges
from context_lifecycle.views.terminal import open_console
from context_lifecycle.views.wording import short_id
from context_lifecycle.views.workers import Worker

STATE_STYLES = {"active": "bold green", "wrap_up": "bold yellow", "closed": "bold"}
_LEVEL_STYLES = {"fine": "green", "low": "yellow", "spent": "red"}
_TONE_STYLES = {"checkpoint": "bold green", "warning": "bold yellow", "block": "bold red"}
_TEST_STYLES = {"passed": "green", "failed": "red", "unknown": ""}
_LABEL_WIDTH = 12
_BAR_WIDTH = 24
_ROOM_BESIDE_BAR = 40
_RESTING_WORKERS = 10
_SHELL_WORD = re.compile(r"""(?:'[^']*'|"[^"]*"|\\.|\S)+""")


def print_status(
    standing: Standing, status: dict[str, Any], verdict: Conclusion, workers: list[Worker]
) -> None:
    console = open_console()
    state = Text(status["state"].replace("_", "-"), STATE_STYLES[status["state"]])
    console.print(Text.assemble((status["session_id"], "bold"), "  ", state))
    _print_facts(console, [("task", _plain(status["task"]))])
    _print_verdict(console, verdict)
    console.print()
    _print_facts(console, _about(standing, status))
    for gauge in standing_gauges(standing).values():
        _print_facts(console, [(gauge.label, _gauge(console, gauge, status["cache_read_tokens"]))])
    if workers:
        console.print("\nworkers", style="dim")
        for line in _tree(workers, "", console.options.ascii_only):
            console.print(line, no_wrap=True, overflow="crop")
    console.print()
    _print_facts(console, _saved_work(status))


def _print_verdict(console: Console, verdict: Conclusion) -> None:
    headline = Text(f"{verdict.headline}.", _TONE_STYLES.get(verdict.tone, "bold"))
    facts = [("outcome", Text.assemble(headline, " ", verdict.why))]
    if verdict.ending != "waiting":
        facts.append(("tests", _plain(str(verdict.tests), _TEST_STYLES[verdict.tests.result])))
        facts.append(("spent", Text(verdict.cost_sentence)))
    _print_facts(console, [*facts, *(("note", Text(note, "yellow")) for note in verdict.notes)])
    lines = _shell_lines(inert(verdict.next_command), console.width - _LABEL_WIDTH)
    command = f"\n{' ' * _LABEL_WIDTH}".join(lines)
    console.print(Text.assemble(("next".ljust(_LABEL_WIDTH), "dim"), command), soft_wrap=True)
    for number, line in enumerate(cycle_lines(verdict.run) if verdict.run else ()):
        console.print(
            Text(line) if number else Text(f"\n{line}", "dim"), no_wrap=True, overflow="crop"
        )


def _shell_lines(command: str, width: int) -> list[str]:
    """Broken only between words, with backslashes, so that it can still be pasted."""
    lines: list[str] = []
    for word in _SHELL_WORD.findall(command):
        if lines and len(f"{lines[-1]} {word} \\") <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return [*(f"{line} \\" for line in lines[:-1]), *lines[-1:]]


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


def _about(standing: Standing, status: dict[str, Any]) -> list[tuple[str, Text]]:
    client = "" if status["client"] == "none" else f"{status['runtime']} {status['client']}, "
    session, active = standing.session, standing.last_active
    since = f"last active {duration(max(0, session.now - active))} ago" if active else ""
    facts = {
        "lease": _lease(standing, status),
        "worker": status["worker"] if status["worker"] != "default" else "",
        "client": (client or "none yet, ") + since if standing.has_journal else "",
        "resumes": status["resumed_from"],
        "issued by": ", ".join(status["issuers"][:1]),
        "mode": "observe: nothing is blocked" if status["mode"] == "observe" else "",
    }
    return [(label, _plain(text)) for label, text in facts.items()]


def _gauge(console: Console, gauge: Gauge, cache_reads: int | None) -> Text:
    width = min(_BAR_WIDTH, max(5, console.width - _ROOM_BESIDE_BAR))
    full, empty = "#-" if console.options.ascii_only else "█░"
    figures = gauge.spell_used()
    if gauge.limit is None:
        bar = Text("no limit".ljust(width), "dim")
    else:
        share = gauge.share or 0
        filled = width if share == 1 else min(width - 1, max(share > 0, round(share * width)))
        bar = Text.assemble(
            (full * filled, _LEVEL_STYLES[gauge.level]), (empty * (width - filled), "dim")
        )
        figures += f" of {gauge.spell(gauge.limit)}"
    if gauge.budget.name == "tokens" and gauge.used and cache_reads:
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
            (f"  {one_line(redact(worker.task[:4_000]), 80)}".rstrip(), "dim"),
        )
        below = indent + ("   " if is_last else trunk)
        if worker.result:
            yield Text(below, "dim") + Text(one_line(redact(worker.result[:4_000]), 160))
        yield from _tree(worker.workers, below, ascii_only)


def _saved_work(status: dict[str, Any]) -> list[tuple[str, Text]]:
    unworded = f"{status['checkpoint_id']}, with no summary" if status["checkpoint_id"] else ""
    saved = status["summary"] or unworded or "none yet"
    unsaved, size = status["unsaved_calls"], status["snapshot_bytes"]
    risks = (f"{FLAGS[flag][2]} ({flag})." for flag in status["context_risk"])
    return [
        ("checkpoint", _plain(f"(done) {saved}" if status["done"] else saved)),
        ("unsaved", _plain(f"{count(unsaved, 'call')} since then" if unsaved else "")),
        *(("risk", Text(risk, "yellow")) for risk in risks),
        *(("problem", Text(inert(problem), "red")) for problem in status["problems"]),
        ("snapshots", _plain(f"{decimal(size)} on disk, for all sessions here" if size else "")),
        ("distill", _plain(status["distill"]["advice"])),
    ]


def _lease(standing: Standing, status: dict[str, Any]) -> str:
    if not standing.has_journal:
        return "Its journal is not on this machine, so the amounts are its last checkpoint's."
    if standing.session.ending and not standing.lease_ending and not standing.has_ended:
        return f"Since the work stopped: {status['reason']}"
    return str(status["reason"])
