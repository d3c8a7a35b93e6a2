"""The palm matcher on Tongji, between visits."""

from collections.abc import Iterator

import numpy as np

from idsieve.biometrics.evaluation.decisions import identified_at, leading_mates
from idsieve.biometrics.matchers.base import score_rows
from tests.support import datasets

from .identification import closed_set, percent, subject_scores
from .results import Result, median_seconds


def run() -> Iterator[Result]:
    palms = datasets.load("palm/tongji")
    scores = subject_scores(palms, "a0.png", "b0.png")
    yield from closed_set("palm", scores, 99)

    mates = leading_mates(scores, np.arange(len(scores)))
    np.fill_diagonal(scores, -np.inf)  # without its mate, each probe is a stranger
    identified = identified_at(mates, scores.max(axis=1), 0.01)
    yield percent("palm-identified", identified, 98, "raw scores, at an observed FPIR of 0.01")

    matcher, templates = palms.matcher, palms.templates
    rows = np.tile(np.arange(len(templates)), 100)
    [seconds] = median_seconds(
        lambda: score_rows(matcher.compare, templates[0], templates, rows, matcher.grain)
    )
    print(f"palm: {len(palms.rejected)} refused, {len(rows) / seconds:,.0f} comparisons a second")
