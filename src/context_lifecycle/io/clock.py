"""Time that does not go back when the machine's clock does, and files' times in terms of it."""

from __future__ import annotations

import os
import time

from context_lifecycle.io.files import read_state, write_atomic, write_state
from context_lifecycle.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    Span = tuple[float, float]

# The kernel stamps a file with the time of its last tick, so a file's times lag by up to this.
TICK_SECONDS = 0.011
DAY_SECONDS = 86_400
TOLERANCE_SECONDS = 2.5  # clocks that differ by less count as one
_COARSEST_SECONDS = 2.0  # FAT keeps a file's times to two seconds; HFS+ and exFAT to one
_LONGEST_PAUSE_SECONDS = 3600.0  # two uptimes that differ by more may be two machines'


def uptime() -> float:
    """Returns a count of seconds that setting the clock does not change."""
    return round(abs(os.times().elapsed), 2)


def set_back_by(then: float, uptime_then: float, now: float) -> float:
    """Returns how far a clock was set back between two readings, or 0."""
    if then - now <= TOLERANCE_SECONDS:
        return 0.0
    passed = uptime() - uptime_then if uptime_then else 0.0
    return then - now + (passed if 0 < passed < _LONGEST_PAUSE_SECONDS else 0.0)


def steady_time(file: str) -> float:
    """Returns the time, plus all that the clock was seen to be set back. It is for ordering."""
    last, now = read_state(file), time.time()
    lead = float(last.get("lead", 0))
    lead += set_back_by(last.get("at", 0), last.get("uptime", 0), now + lead)
    try:
        write_state(file, {"at": now + lead, "lead": lead, "uptime": uptime()})
    except OSError:
        pass  # as in a sandbox; the next process notices the same
    return now + lead


def measure_lead(probe: str, skew: float) -> float:
    """Returns how far a clock that adds `skew` is ahead of the one that stamps the file `probe`.

    The two differ on a network's disk, for example.
    """
    try:
        write_atomic(probe, "", sync=False)
        measured = time.time() + skew - os.stat(probe).st_mtime
    except OSError:
        return skew
    return measured if abs(measured - skew) > TOLERANCE_SECONDS else skew


class FileClock(Record):
    """Turns a file's time into a session's time."""

    now: float
    # How far the session's time was ahead of the files'. There are several if a clock was set.
    leads: Sequence[float]

    def spans(self, file_time: float) -> list[Span]:
        """Returns each stretch of the past that a file's time can stand for."""
        width = 0.0 if file_time % 1 else _COARSEST_SECONDS
        starts = (file_time + lead for lead in self.leads)
        return [(start, start + width) for start in starts if start <= self.now + 1]

    def may_be_since(self, file_time: float, moment: float) -> bool:
        spans = self.spans(file_time)
        return not spans or any(end >= moment - TICK_SECONDS for _, end in spans)
