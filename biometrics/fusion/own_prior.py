"""Fits, from a user's labelled samples, the calibration that a built-in matcher ships with."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Owners, Templates
from ..errors import TooLittleDataError
from ..matchers.base import Matcher, score_matrix
from ..matchers.embeddings import EmbeddingMatcher
from ..matchers.registry import load_matcher
from ..modalities import DEFAULT_MATCHERS
from .calibration import Calibration, shipped
from .fitting import CALIBRATION_SAMPLES, FEWEST_MATES, fit_calibration
from .mates import Mates
from .scores import from_chance
from .tail import SUPPORT, Tail

MARGIN = 0.87  # the share of the measured evidence that the shipped face tail grants
USUAL = 0.3  # two tails are made to agree at this chance, and at the rarest that is well seen
UNCERTAINTY = 0.5  # of the distance between the pins, times the root of the number of people


def fit_prior(
    matcher: Matcher, templates: Templates, people: Sequence[str]
) -> tuple[Calibration, int, int]:
    """Also gives how many people there are, and how many of them have two different samples."""
    owners = np.unique(people, return_inverse=True)[1].astype(np.int32)
    rows = np.unique(templates, axis=0, return_index=True)[1]  # a file given twice is no mate
    rows = rows[np.argsort(owners[rows], kind="stable")][:CALIBRATION_SAMPLES]
    templates, owners = templates[rows], owners[rows]
    count, returning = len(set(owners)), int((np.bincount(owners) > 1).sum())
    if returning < FEWEST_MATES:
        raise TooLittleDataError(
            f"calibrating needs two or more samples each of {FEWEST_MATES} people, and {returning} "
            f"of these {count} have them; put each person's samples in a folder of their own"
        )
    fitted, _ = fit_calibration(matcher, templates, owners, normalise=False)
    if not fitted.trusted:
        raise TooLittleDataError("the matcher tells too few of these people apart to be calibrated")
    if not shipped(matcher).trusted:
        later = np.flatnonzero(owners[1:] == owners[:-1]) + 1
        scores = [matcher.compare(templates[n], templates, np.array([n - 1]))[0] for n in later]
        tail = _like_the_default(matcher, templates, owners) or fitted.tail
        mates = Mates.from_evidence(tail.evidence(np.array(scores)))
        # The trait's other settings, such as how many mates it may lose, hold for any matcher.
        usual = shipped(_default(matcher) or matcher)
        fitted = replace(usual, tail=tail, mates=mates, trusted=True, qualities=fitted.qualities)
    return fitted, count, returning


def _default(matcher: Matcher) -> Matcher | None:
    spec = DEFAULT_MATCHERS.get(matcher.modality)
    return load_matcher(spec) if spec else None


def _like_the_default(matcher: Matcher, templates: Templates, owners: Owners) -> Tail | None:
    """The default matcher's tail, moved and stretched onto these strangers' scores.

    A few people show the bulk of a model's scores and none of the rare ones, and the cosines of one
    trait's embeddings have much the same shape. The fewer the people, the more it is widened.
    """
    usual = _default(matcher)
    if not (isinstance(matcher, EmbeddingMatcher) and isinstance(usual, EmbeddingMatcher)):
        return None
    scores = score_matrix(matcher.compare, templates, templates)[owners[:, None] < owners]
    tail, widening = shipped(usual).tail, 1 + UNCERTAINTY / np.sqrt(len(set(owners)))
    pins = np.array([USUAL, max(2 * SUPPORT / len(scores), 0.001)])
    own, theirs = np.quantile(scores, 1 - pins), tail.score_at(MARGIN * from_chance(pins))
    stretch = float(widening * np.ptp(own) / np.ptp(theirs))
    moved = own[0] + stretch * (tail.scores - theirs[0])
    return Tail(moved, tail.levels, tail.slope / stretch, float(from_chance(SUPPORT / len(scores))))
