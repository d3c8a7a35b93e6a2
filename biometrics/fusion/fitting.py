"""Refines a calibration from a gallery's own impostors."""

import numpy as np

from ..arrays import Owners, Rows, Templates
from ..errors import TooLittleDataError
from ..matchers.base import Matcher, score_matrix
from .calibration import Calibration, shipped
from .scores import from_chance
from .tail import fit_tail

CALIBRATION_SAMPLES = 2000
FEWEST_SUBJECTS = 16


def fit_calibration(
    matcher: Matcher, templates: Templates, owners: Owners
) -> tuple[Calibration, Rows]:
    """A calibration for this sample of a gallery, and the rows that it holds copies of."""
    prior, held = shipped(matcher), np.empty(0, np.int64)
    firsts = np.unique(owners, return_index=True)[1][:200]
    if len(firsts) < FEWEST_SUBJECTS or prior.trusted:
        return prior, held
    scores = score_matrix(matcher.compare, templates[firsts], templates[firsts])
    try:
        tail = fit_tail(scores[~np.eye(len(firsts), dtype=bool)], from_chance(1 / len(firsts)))
    except TooLittleDataError:
        return prior, held
    return Calibration(tail, prior.genuine, trusted=True), held
