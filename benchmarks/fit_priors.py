"""Writes biometrics/fusion/priors.json: `python -m benchmarks.fit_priors`.

Run it whenever a default matcher's version changes. It fits on half of the people of the face and
palm sets and on the FVC sets; `benchmarks.decisions` reports on the other half and on CrossMatch.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from idsieve.biometrics.arrays import Floats, Rows
from idsieve.biometrics.fusion.calibration import LOST_SHARE, MATE_SHARES, PRIORS, Calibration
from idsieve.biometrics.fusion.fitting import normalise_pairs
from idsieve.biometrics.fusion.tail import fit_tail, strictest
from idsieve.biometrics.matchers.base import score_matrix
from tests.support import datasets

LEVELS = np.array([0, 0.1, 0.5, 1.5, *range(3, 60, 3)])
COHORT = 160  # a small one, as its tail is wider than a large one's
NORMALISED_MARGIN = 0.9  # normalised scores are only used once the gallery has refined their tail


@dataclass(frozen=True)
class Recipe:
    sets: Sequence[str]
    samples: int  # a subject, at most, so that a few much-photographed people don't decide
    impostor_margin: float  # the share of the measured evidence that is granted
    mate_margin: float  # the share of their evidence that the weakest mates are expected to keep
    lost_share: float = LOST_SHARE
    cohort: bool = False


# Margins allow for other sensors and people. They cost little where mates score far above
# impostors. One face photo in a hundred shows someone else or hardly shows the face.
RECIPES = (
    Recipe(["face/lfw"], 2, 0.87, 0.9, lost_share=0.015, cohort=True),
    Recipe(datasets.FVC, 8, 0.9, 0.7),
    Recipe(["palm/tongji"], 4, 0.82, 0.5),
)


@dataclass(frozen=True)
class Scores:
    mates: Floats
    impostors: Floats


def for_fitting(name: str, owners: np.ndarray) -> np.ndarray:
    """Which subjects belong to the fitting part. Two folders in a row may be one person's palms."""
    if name.startswith("finger/"):
        return np.full(len(owners), name in datasets.FVC)
    return owners // 2 % 2 == 0


def _rows(name: str, owners: np.ndarray, samples: int) -> Rows:
    """Each fitting subject's first and last samples, which span the visits."""
    subjects = np.unique(owners[for_fitting(name, owners)])
    ends = np.r_[: samples // 2, -(samples // 2) : 0]
    each = [np.flatnonzero(owners == subject).take(ends, mode="wrap") for subject in subjects]
    return np.unique(each)


def _scores(name: str, samples: int, normalised: bool) -> Scores:
    data = datasets.load(name)
    rows = _rows(name, data.owners, samples)
    templates, owners = data.templates[rows], data.owners[rows]
    scores = score_matrix(data.matcher.compare, templates, templates)
    if normalised:
        members = np.unique(owners, return_index=True)[1][-COHORT:]
        _, scores = normalise_pairs(templates[members], scores, members)
    same, once = owners[:, None] == owners, np.tri(len(rows), k=-1, dtype=bool)
    return Scores(scores[same & once], scores[~same & once])


def _fit(recipe: Recipe, normalised: bool) -> Calibration:
    """At every level, the set whose impostors score highest and the set whose mates score least."""
    sets = [_scores(name, recipe.samples, normalised) for name in recipe.sets]
    tail = strictest([fit_tail(scores.impostors) for scores in sets])
    levels = LEVELS[tail.seen >= LEVELS]
    margin = NORMALISED_MARGIN if normalised else recipe.impostor_margin
    tail = replace(tail, scores=tail.score_at(levels), levels=levels * margin)
    mates = np.min([np.quantile(scores.mates, MATE_SHARES) for scores in sets], axis=0)
    kept = np.interp(MATE_SHARES, [0.02, 0.5], [recipe.mate_margin, 1])
    return Calibration(tail, tail.evidence(mates) * kept, lost_share=recipe.lost_share)


def main() -> None:
    priors = {}
    for recipe in RECIPES:
        kinds = ["raw", "normalised"] if recipe.cohort else ["raw"]
        fitted = {kind: _fit(recipe, kind == "normalised").arrays() for kind in kinds}
        priors[datasets.load(recipe.sets[0]).matcher.stamp] = {
            kind: {name: np.round(value.astype(float), 4).tolist() for name, value in it.items()}
            for kind, it in fitted.items()
        }
    lines = (f"{json.dumps(stamp)}: {json.dumps(entry)}" for stamp, entry in priors.items())
    PRIORS.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
