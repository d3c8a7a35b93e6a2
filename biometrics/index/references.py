"""Chooses the references among candidates (Gyaourova and Ross, 2009, section 2.3)."""

import numpy as np

from ..arrays import Owners, Rows, Templates
from ..matchers.base import Matcher, score_matrix
from .settings import Rule
from .transforms import fit_ceiling

CANDIDATES = 1024  # the paper's "small random subset": every pair of them is scored


def choose_references(
    matcher: Matcher, rule: Rule, size: int, templates: Templates, owners: Owners
) -> Rows:
    """At most `size` rows of `templates`, best first."""
    if rule == Rule.FIRST or len(templates) <= size:
        return np.arange(min(size, len(templates)))
    candidates = np.random.default_rng(0).permutation(len(templates))[: max(CANDIDATES, 2 * size)]
    if rule == Rule.RANDOM:
        return candidates[:size]
    scores = score_matrix(matcher.smooth, templates[candidates], templates[candidates])
    if rule == Rule.NON_REDUNDANT:  # mates are capped, not left out, so that copies stay copies
        covariance = np.cov(np.fmin(scores, fit_ceiling(scores)).T)
        return candidates[_least_explained(covariance, size)]
    impostor = owners[candidates, None] != owners[candidates]
    counts = np.maximum(impostor.sum(axis=0), 1)
    means = (scores * impostor).sum(axis=0, dtype=np.float64) / counts
    deviations = (scores - means) * impostor / np.sqrt(counts)
    merits = means if rule == Rule.MAX_MEAN else np.square(deviations).sum(axis=0)
    return candidates[np.argsort(-merits, kind="stable")[:size]]


def _least_explained(covariance: np.ndarray, size: int) -> Rows:
    """Take in turn the candidate with most variance left after regression on those taken.

    This is the pivot order of a Cholesky factorisation. The ridge keeps it going past the rank.
    """
    ridge = 1e-4 * covariance.diagonal().mean() + 1e-30
    left = covariance.diagonal() + ridge
    factor = np.zeros((size, len(covariance)))
    chosen = np.empty(size, np.int64)
    for step in range(size):
        best = chosen[step] = left.argmax()
        factor[step] = (covariance[best] - factor[:, best] @ factor) / np.sqrt(left[best])
        left -= np.square(factor[step])
        left[best] = -np.inf
    return chosen
