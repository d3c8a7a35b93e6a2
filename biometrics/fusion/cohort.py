"""Cohort normalisation: a score counts for less between people who resemble many others.

A pair's distance is set against each side's distance to its nearest cohort members: the local
scaling of Zelnik-Manor and Perona (Self-Tuning Spectral Clustering, 2004), with a mean over several
neighbours. The usual form, which divides by their deviation, is noisier on cohorts this small.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Template, Templates
from ..matchers.base import Matcher

COHORT_SIZE = 1024  # each row of a search costs this many comparisons
SMALLEST_COHORT = 96  # a smaller one does worse than none
NEIGHBOURS = 6
SAME = 1e-5  # distances this close are taken to be of one comparison


@dataclass(frozen=True, eq=False)
class Cohort:
    templates: Templates  # one sample each of different people
    ceiling: float  # a template's score with itself; a distance is the shortfall from it

    def normalise(
        self, matcher: Matcher, probe: Template, enrolled: Templates, raw: Floats
    ) -> Floats:
        """The normalised scores of `probe` with `enrolled`, whose own scores are `raw`."""
        members = np.arange(len(self.templates))
        sides = [matcher.compare(side, self.templates, members) for side in (probe, *enrolled)]
        nearest = self.nearest(np.array(sides))
        return self.scale(raw, nearest[:1], nearest[1:])

    def nearest(self, scores: Floats) -> Floats:
        """(n, members) scores to (n, NEIGHBOURS + 2) rising distances, less a side's own copy."""
        count = NEIGHBOURS + 3
        distances = np.sort(self.ceiling - np.partition(scores, -count)[:, -count:])
        return np.where(distances[:, :1] < SAME, distances[:, 1:], distances[:, :-1])

    def scale(self, raw: Floats, left: Floats, right: Floats) -> Floats:
        """The log of how much closer each pair is than its sides' neighbours, from `nearest`."""
        distances = np.maximum(self.ceiling - raw, SAME)
        usual = (_usual(left, distances) + _usual(right, distances)) / 2
        return np.log(np.maximum(usual, SAME) / distances)


def _usual(nearest: Floats, distances: Floats) -> Floats:
    """A side's mean distance to its neighbours.

    The pair's other side is left out, so that members and others get the same score. So is the
    nearest of the rest, who may be the same person.
    """
    other = np.abs(nearest[:, :-1] - distances[:, None]) < SAME
    rest = np.where(np.logical_or.accumulate(other, axis=1), nearest[:, 1:], nearest[:, :-1])
    return rest[:, 1:].mean(axis=1)
