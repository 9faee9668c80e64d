"""The live view of a run: a few lines made from its record and its journal, and their place at
the bottom of a terminal."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.errors import CLError
from context_lifecycle.guard import budgets
from context_lifecycle.session.standing import Standing
from context_lifecycle.text import dollars, one_line
from context_lifecycle.views.cost import run_cost
from context_lifecycle.views.gauges import abbreviated, clock_time, duration, moment, windows_use

if TYPE_CHECKING:
    from rich.live import Live

    from context_lifecycle.models.run import RunRecord

_REFRESH_SECONDS = 0.5


def live_lines(run: RunRecord) -> list[str]:
    """Returns a heading with the totals, then what the run is doing. The last line says most."""
    with contextlib.suppress(CLError, OSError):  # its session may be half opened, or removed
        return [_heading(run), *filter(None, [windows_use(run)]), *activity_lines(run)]
    return [run.name]


def live_row(run: RunRecord) -> str:
    heading, *rest = live_lines(run)
    return " · ".join([run.name, heading, *rest[-1:]])


def _heading(run: RunRecord) -> str:
    cost, cycle = run_cost(run), run.cycles[-1] if run.cycles else None
    if cost.usd is None or (run.max_tokens and not run.max_usd):
        most = f" of {abbreviated(run.max_tokens)}" if run.max_tokens else ""
        spent = f"{cost.in_tokens}{most} tokens used" if cost.tokens else ""
    else:
        spent = f"{cost.in_dollars}{f' of {dollars(run.max_usd)}' if run.max_usd else ''} used"
    parts = [
        f"Cycle {cycle.number} of {run.max_cycles}" if cycle else "Starting",
        cycle.runtime if cycle else "",
        spent,
        run.deadline and f"until {clock_time(moment(run.deadline))}",
    ]
    return " · ".join(filter(None, parts))


def activity_lines(run: RunRecord) -> list[str]:
    now = time.time()
    if run.waits_for:
        return [f"It waits for {', '.join(run.waits_for)}"]
    if run.waiting:
        until = moment(run.waiting.until)
        countdown = f"Waiting {duration(until - now)} more, until {clock_time(until)}"
        return [f"{countdown}: {one_line(run.waiting.detail or run.waiting.reason)}"]
    if run.doing_since:
        return [f"{one_line(run.detail).rstrip('.')} · {duration(now - moment(run.doing_since))}"]
    at_work = [part for part in (*run.cycles[-1:], *run.reviews[-1:]) if not part.ended_at]
    if not (at_work and at_work[-1].session_id):
        return [one_line(run.detail)] if run.detail else []
    standing = Standing(SessionPaths(run.anchor, at_work[-1].session_id))
    session = standing.session
    where = (
        f"the review by {run.reviews[-1].runtime}" if at_work[-1] in run.reviews else "this cycle"
    )
    left = budgets.describe_left(session.holders, session.now) or "no limit"
    lease = session.ending or f"Left in {where}: {left}"
    return [lease, _last_call(standing)] if at_work[-1].runtime else [lease]


def _last_call(standing: Standing) -> str:
    if not (call := next((e for e in reversed(standing.recent) if e.event == "call"), None)):
        return "No call yet"
    when = f"{duration(time.time() - call.at)} ago{' (blocked)' * call.is_blocked}"
    return f"Last call, {when}: {one_line(f'{call.tool} {call.input}')}"


class Screen:
    """Shows live lines on standard error, if that is a terminal."""

    def __init__(self, *, is_live: bool) -> None:
        self.is_live = is_live and os.isatty(2) and os.environ.get("TERM") != "dumb"
        self._live: Live | None = None
        self._partial_line = b""

    @contextlib.contextmanager
    def showing(self, lines: Callable[[], list[str]]) -> Iterator[Callable[[], None]]:
        """Keeps those lines at the bottom. Gives a function to call often, which renews them."""
        if not self.is_live:
            yield lambda: None
            return
        from rich.console import Console
        from rich.live import Live
        from rich.text import Text

        live = Live(console=Console(stderr=True), auto_refresh=False, transient=True)
        shown_at = 0.0

        def refresh() -> None:
            nonlocal shown_at
            if time.monotonic() - shown_at >= _REFRESH_SECONDS:
                shown_at = time.monotonic()
                # An echoed `^C` must fit after the last line, or that could not be wiped.
                shown = (one_line(line, live.console.width - 3) for line in lines())
                text = Text("\n".join(shown), "cyan", no_wrap=True)
                with contextlib.suppress(OSError):
                    live.update(text, refresh=True)

        with contextlib.suppress(OSError):
            live.start()
        self._live = live
        try:
            yield refresh
        finally:
            self._live, rest, self._partial_line = None, self._partial_line, b""
            with contextlib.suppress(OSError):
                live.stop()
                self.write(2, rest and rest + b"\n")

    def write(self, descriptor: int, data: bytes) -> None:
        """Passes a program's own output on. On the terminal it goes above the live lines."""
        from context_lifecycle.io.process_tree import write_all  # `cl status` can do without

        if not (live := self._live) or not os.path.sameopenfile(descriptor, 2):
            write_all(descriptor, data)
            return
        from rich.text import Text

        whole, found, self._partial_line = (self._partial_line + data).rpartition(b"\n")
        if found:
            live.console.print(Text.from_ansi(whole.decode(errors="replace")), soft_wrap=True)
