"""Whether some groups of people fare worse than others, in words."""

from collections.abc import Callable, Iterator, Mapping

from .accuracy import Accuracy, OpenSet
from .metrics import Rate, with_interval

SMALL_GAP = 0.1  # groups fare alike if no two can be further apart than this

_MEASURES: dict[str, Callable[[OpenSet], Rate]] = {
    "returning people were named": lambda found: found.named,
    "returning people were not found": lambda found: found.lost,
    "strangers went to review": lambda found: found.strangers_reviewed,
    "at the loosest setting, strangers were named": lambda found: found.risks[0].observed,
}


def describe_groups(result: Accuracy) -> Iterator[str]:
    for name, group in result.groups.items():
        if (found := group.open_set) and found.named.trials:
            yield (
                f"group {name}, {group.people:,} people: {with_interval(found.named)} of returning "
                f"people were named, and {with_interval(found.strangers_named)} of strangers."
            )


def compare_groups(result: Accuracy) -> list[str]:
    """The conclusion: that groups differ, that they are alike, or that the data cannot tell."""
    found = {name: group.open_set for name, group in result.groups.items() if group.open_set}
    if len(found) < 2:
        return []
    gaps: list[str] = []
    widest = 0.0
    for what, measure in _MEASURES.items():
        rates = {name: rate for name, own in found.items() if (rate := measure(own)).trials}
        if len(rates) > 1:
            gaps += _gap(what, rates)
            pairs = ((a, b) for a in rates.values() for b in rates.values() if a is not b)
            widest = max([widest, *(one.high - other.low for one, other in pairs)])
    if gaps:
        return gaps
    if widest <= SMALL_GAP:
        return [f"the groups fare alike, to within {100 * widest:.0f} points."]
    return [
        "no difference between groups was shown, but the people are too few to rule out one of "
        f"{100 * widest:.0f} points."
    ]


def _gap(what: str, rates: Mapping[str, Rate]) -> Iterator[str]:
    """A line if the intervals of two groups do not overlap."""
    low, high = min(rates, key=lambda g: rates[g].high), max(rates, key=lambda g: rates[g].low)
    if rates[low].high < rates[high].low:
        yield (
            f"groups differ: {what} in {with_interval(rates[high])} of searches in group {high}, "
            f"and in {with_interval(rates[low])} in group {low}."
        )
