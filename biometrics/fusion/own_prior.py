"""Fits, from a user's labelled samples, the calibration that a built-in matcher ships with."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Templates
from ..errors import TooLittleDataError
from ..matchers.base import Matcher
from ..matchers.registry import load_matcher
from ..modalities import DEFAULT_MATCHERS
from .calibration import Calibration, shipped
from .fitting import CALIBRATION_SAMPLES, FEWEST_MATES, fit_calibration
from .mates import Mates

MARGIN = 0.87  # the share of the measured evidence that is granted, as for the shipped ones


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
        tail = fitted.tail
        tail = replace(tail, levels=MARGIN * tail.levels, slope=MARGIN * tail.slope)
        later = np.flatnonzero(owners[1:] == owners[:-1]) + 1
        scores = [
            matcher.compare(templates[row], templates, np.array([row - 1]))[0] for row in later
        ]
        mates = Mates.from_evidence(tail.evidence(np.array(scores)))
        fitted = replace(fitted, tail=tail, mates=mates, slack=MARGIN * fitted.slack)
        if usual := DEFAULT_MATCHERS.get(matcher.modality):  # what a trait may lose, by any matcher
            fitted = replace(fitted, tolerance=shipped(load_matcher(usual)).tolerance)
    return fitted, count, returning
