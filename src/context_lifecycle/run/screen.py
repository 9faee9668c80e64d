"""What a run shows: its remarks, and on a terminal a few live lines below them."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from context_lifecycle.io.process_tree import write_all
from context_lifecycle.text import inert, one_line

if TYPE_CHECKING:
    from rich.live import Live

_REFRESH_SECONDS = 0.5


def tell(text: str) -> None:
    with contextlib.suppress(OSError):  # a closed terminal must not cost the checkpoint
        print(inert(f"cl: {text}"), file=sys.stderr)


class Screen:
    def __init__(self, *, is_live: bool) -> None:
        self._is_live = is_live and os.isatty(2) and os.environ.get("TERM") != "dumb"
        self._live: Live | None = None
        self._partial_line = b""

    @contextlib.contextmanager
    def showing(self, lines: Callable[[], list[str]]) -> Iterator[Callable[[], None]]:
        """Keep those lines at the bottom. Gives a function to call often, which renews them."""
        if not self._is_live:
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
                write_all(2, rest and rest + b"\n")

    def write(self, descriptor: int, data: bytes) -> None:
        """A program's own output. On the terminal it goes above the live lines."""
        if not (live := self._live) or not os.path.sameopenfile(descriptor, 2):
            write_all(descriptor, data)
            return
        from rich.text import Text

        whole, found, self._partial_line = (self._partial_line + data).rpartition(b"\n")
        if found:
            live.console.print(Text.from_ansi(whole.decode(errors="replace")), soft_wrap=True)
