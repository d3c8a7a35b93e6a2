"""Lays out a bar chart of days, in percent of its width and height."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

FILL = 0.7  # of a day's width


@dataclass(frozen=True)
class Bar:
    day: int
    series: int
    count: int
    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class Chart:
    top: int
    bars: list[Bar]


def bars(days: Sequence[object], columns: Sequence[str], stacked: bool) -> Chart:
    counts = [[getattr(day, column) for column in columns] for day in days]
    top = _round_up(max(sum(own) if stacked else max(own) for own in counts))
    step, drawn = 100 / len(days), []
    width = step * FILL / (1 if stacked else len(columns))
    for day, own in enumerate(counts):
        for series, count in enumerate(own):
            x = step * (day + (1 - FILL) / 2) + (0 if stacked else series * width)
            reach = sum(own[: series + 1]) if stacked else count
            box = x, 100 - 100 * reach / top, width, 100 * count / top
            drawn += [Bar(day, series, count, *(round(v, 2) for v in box))] if count else []
    return Chart(top, drawn)


def _round_up(count: int) -> int:
    """To a round number whose half is whole."""
    unit = 2 * 10 ** max(len(str(count // 2)) - 1, 0)
    return max(math.ceil(count / unit), 1) * unit
