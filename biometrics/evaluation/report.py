"""An evaluation as JSON, and as one HTML page."""

from collections.abc import Mapping

import msgspec

from . import plots
from .accuracy import STRICT_FMR, Point
from .evaluate import Evaluation
from .groups import compare_groups
from .index_study import HIT_RATES
from .metrics import percent
from .pages import render


def to_json(evaluation: Evaluation) -> str:
    """A threshold that no score reaches is null."""
    return msgspec.json.encode(evaluation, enc_hook=lambda array: array.tolist()).decode()


def to_html(evaluation: Evaluation) -> str:
    return render(
        "report.html",
        title="idsieve evaluation",
        evaluation=evaluation,
        plots=plots,
        percent=percent,
        pick=_pick,
        compare_groups=compare_groups,
        hit_rates=[percent(share) for share in HIT_RATES],
        strict_fmr=STRICT_FMR,
        promised=lambda risks: {
            name: [Point(risk.fpir, risk.observed) for risk in row] for name, row in risks.items()
        },
    )


def _pick(results: Mapping[str, object], path: str) -> dict[str, object]:
    """The part at `path`, such as `open_set.misses`, of each result that has it."""
    for name in path.split("."):
        results = {key: part for key, whole in results.items() if (part := getattr(whole, name))}
    return dict(results)
