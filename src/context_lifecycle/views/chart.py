"""The geometry of the report's charts, in percent of their width and height."""

from __future__ import annotations

import bisect
import functools
import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from context_lifecycle.guard.budgets import Budget
from context_lifecycle.views.gauges import figure

Point = tuple[float, float]  # a time and an amount

PAUSE_SECONDS = 1_800  # a longer silence is drawn no wider than `_PAUSE_SHARE` of the rest
_PAUSE_SHARE = 0.04
_COLUMNS = 400
_FAR_LIMIT = 10  # a limit this many times the peak would flatten the line, so it is only named


class TimeAxis:
    """Work that is resumed days later would otherwise be two slivers."""

    def __init__(self, times: Iterable[float]) -> None:
        self._times = sorted(set(times)) or [0.0]
        gaps = [later - earlier for earlier, later in itertools.pairwise(self._times)]
        busy = sum(gap for gap in gaps if gap <= PAUSE_SECONDS)
        pause = min(PAUSE_SECONDS, busy * _PAUSE_SHARE) or 1
        widths = (gap if gap <= PAUSE_SECONDS else pause for gap in gaps)
        self._places = list(itertools.accumulate(widths, initial=0.0))
        self._length = self._places[-1] or 1
        self.has_pauses = any(gap > PAUSE_SECONDS for gap in gaps)
        self.seconds = self._times[-1] - self._times[0]

    def x(self, at: float) -> float:
        """`at` is one of the times that the axis was made from."""
        return round(100 * self._places[bisect.bisect_left(self._times, at)] / self._length, 2)

    def time_at(self, x: float) -> float:
        place = self._places[-1] * x / 100
        index = max(0, bisect.bisect_right(self._places, place) - 1)
        return self._times[index] + place - self._places[index]


@dataclass(frozen=True)
class Series:
    """One session's part of a chart."""

    points: Sequence[Point]
    limit: float | None


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    grid: list[tuple[float, str]]  # y and its label
    lines: list[tuple[str, str]]  # the `points` of a line, and of the area under it
    dots: list[Point]  # x and y of each line's end
    limits: list[tuple[float, float, float]]  # from x, to x, at y


def draw(budget: Budget, sessions: Sequence[Series], axis: TimeAxis) -> Chart | None:
    """None when nothing was measured."""
    drawn = [series for series in sessions if series.points]
    peak = max((amount for series in drawn for _, amount in series.points), default=0)
    if not peak:
        return None
    near = [(s.points, s.limit) for s in drawn if s.limit and s.limit <= peak * _FAR_LIMIT]
    top = _round_up(max([peak, *(limit for _, limit in near)]) * 1.04)

    def y(amount: float) -> float:
        return round(100 - 100 * amount / top, 2)

    spell = functools.partial(figure, budget, short=True)
    placed = [[(x, y(amount)) for x, amount in _thinned(s.points, axis)] for s in drawn]
    limit = drawn[-1].limit
    return Chart(
        title=budget.label.capitalize(),
        caption=f"peak {spell(peak)}, " + (f"limit {spell(limit)}" if limit else "no limit"),
        grid=[(y(top * share), spell(top * share)) for share in (0, 0.5, 1)],
        lines=[(_path(p), _path([(p[0][0], 100), *p, (p[-1][0], 100)])) for p in placed],
        dots=[points[-1] for points in placed],
        limits=[(axis.x(p[0][0]), axis.x(p[-1][0]), y(limit)) for p, limit in near],
    )


def _round_up(amount: float) -> float:
    unit = 10 ** math.floor(math.log10(amount))
    return float(next(n * unit for n in (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10) if n * unit >= amount))


def _thinned(points: Sequence[Point], axis: TimeAxis) -> list[Point]:
    """Each column keeps its ends and its extremes, so no peak and no compaction is lost."""
    placed = ((axis.x(at), amount) for at, amount in points)
    kept: list[Point] = []
    for _, group in itertools.groupby(placed, key=lambda point: int(point[0] * _COLUMNS / 100)):
        column = list(group)
        amounts = [amount for _, amount in column]
        picks = {0, amounts.index(min(amounts)), amounts.index(max(amounts)), len(column) - 1}
        kept += (column[index] for index in sorted(picks))
    return kept


def _path(points: Iterable[Point]) -> str:
    return " ".join(f"{x:g},{y:g}" for x, y in points)
