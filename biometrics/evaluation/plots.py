"""Charts as inline SVG. Legends are HTML, so no text of a user's ever reaches matplotlib."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from io import StringIO

import numpy as np
from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from ..arrays import Floats
from .accuracy import Point, Verification
from .index_study import Timing

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MARKERS = {"o": "●", "s": "■", "^": "▲", "D": "◆", "v": "▼"}
PERCENT = FuncFormatter(lambda share, _: f"{100 * share:g}%")


@dataclass(frozen=True)
class Chart:
    svg: Markup
    legend: list[tuple[str, str, str]]  # label, colour, symbol


def curves(series: Mapping[str, Sequence[Point]], x: str, y: str, ranks: bool = False) -> Chart:
    """Rates with their intervals as bands, against ranks or against a share on a log scale."""
    axes = _axes(x, y)
    for number, points in enumerate(series.values()):
        at, value, low, high = np.array([(p.x, p.y.value, p.y.low, p.y.high) for p in points]).T
        axes.plot(at, value, markevery=0.15 if len(at) > 1 else 1, **_style(number))
        axes.fill_between(at, low, high, color=_style(number)["color"], alpha=0.1, linewidth=0)
    if ranks:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    else:
        _log_shares(axes)
    axes.yaxis.set_major_formatter(PERCENT)
    return _chart(axes, list(series))


def promises(series: Mapping[str, Sequence[Point]]) -> Chart:
    """Observed against promised FPIR. A rate of zero is drawn at the foot of the chart."""
    axes, foot = _axes("promised FPIR", "observed FPIR"), 1e-4
    axes.plot([5e-4, 0.2], [5e-4, 0.2], color="grey", linestyle="--", linewidth=1)
    for number, points in enumerate(series.values()):
        at, *rates = np.array([(p.x, p.y.value, p.y.low, p.y.high) for p in points]).T
        value, low, high = np.maximum(rates, foot)
        beside = at * 1.1 ** (number - (len(series) - 1) / 2)
        axes.errorbar(beside, value, [value - low, high - value], linestyle="", **_style(number))
    _log_shares(axes)
    axes.set_yscale("log")
    axes.set_yticks([foot, 1e-3, 1e-2, 0.1, 1], ["0", "0.1%", "1%", "10%", "100%"])
    axes.yaxis.set_minor_locator(NullLocator())
    return _chart(axes, list(series))


def distributions(verification: Verification) -> Chart:
    axes = _axes(verification.unit, "share of comparisons")
    for counts, colour in zip((verification.genuine, verification.impostor), COLOURS, strict=False):
        axes.stairs(counts / counts.sum(), verification.edges, fill=True, color=colour, alpha=0.6)
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter(PERCENT)
    axes.yaxis.set_minor_locator(NullLocator())
    genuine, impostor = verification.genuine_count, verification.impostor_count
    return _chart(axes, [f"{genuine:,} genuine", f"{impostor:,} impostor"])


def code_scatter(codes: Floats) -> Chart:
    """`codes` is (2, length): the index codes of two samples of one person."""
    axes = _axes("the probe's code", "the enrolled sample's code")
    axes.plot(*codes, linestyle="", alpha=0.6, **_style(0))
    return _chart(axes, ["one point for each reference"])


def timings(measured: Sequence[Timing]) -> Chart:
    axes = _axes("penetration", "milliseconds")
    *shortlisted, exhaustive = measured
    axes.plot([t.penetration for t in shortlisted], [t.ms for t in shortlisted], **_style(0))
    axes.plot([0, 1], [exhaustive.ms] * 2, linestyle="--", markevery=[1], **_style(1))
    axes.set_ylim(0, 1.1 * max(timing.ms for timing in measured))
    axes.xaxis.set_major_formatter(PERCENT)
    return _chart(axes, ["with a shortlist", "exhaustive"])


def _axes(x: str, y: str) -> Axes:
    axes = Figure((5.2, 3.4)).add_axes((0.16, 0.15, 0.79, 0.82), xlabel=x, ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e4e8ed")
    axes.set_axisbelow(True)
    return axes


def _log_shares(axes: Axes) -> None:
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(PERCENT)
    axes.xaxis.set_minor_locator(NullLocator())


def _style(number: int) -> dict:
    colour, marker = COLOURS[number % len(COLOURS)], list(MARKERS)[number % len(MARKERS)]
    return {"color": colour, "marker": marker, "markersize": 4}


def _chart(axes: Axes, labels: list[str]) -> Chart:
    file, figure = StringIO(), axes.figure
    assert isinstance(figure, Figure)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        figure.savefig(file, format="svg")
    # Inline SVG needs no prologue or namespaces, and group ids would repeat from chart to chart.
    surplus = r'\A.*?(?=<svg)|<metadata>.*?</metadata>| xmlns\S*?="[^"]*"|(?<=<g) id="[^"]*"'
    svg = re.sub(surplus, "", file.getvalue(), flags=re.DOTALL)
    styles = map(_style, range(len(labels)))
    legend = [(n, s["color"], MARKERS[s["marker"]]) for n, s in zip(labels, styles, strict=True)]
    return Chart(Markup(svg), legend)
