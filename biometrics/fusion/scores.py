"""Arithmetic on evidence: -10 log10 of the chance that an impostor scores as high."""

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats

PER_NAT = 10 / np.log(10)  # evidence in a chance of 1/e
_LINEAR_FROM = 200.0  # past this, the best of n is n times as likely, to double precision


def from_chance(chance: ArrayLike) -> np.ndarray:
    return 0.0 - 10 * np.log10(chance)


def to_chance(evidence: ArrayLike) -> np.ndarray:
    return 10 ** (np.asarray(evidence, np.float64) / -10)


def best_of(evidence: ArrayLike, count: ArrayLike) -> Floats:
    """The evidence of the best of `count` comparisons: 1 - (1 - chance)^count.

    Samples of one trait are alike, so they give an impostor fewer tries than this allows for.
    """
    evidence = np.asarray(evidence, np.float64)
    near = np.clip(evidence, 1e-9, _LINEAR_FROM)
    chance = -np.expm1(np.log1p(-to_chance(near)) * count)
    return (from_chance(chance) + np.maximum(evidence - _LINEAR_FROM, 0)).astype(np.float32)


def fuse(evidence: Floats) -> Floats:
    """(traits, subjects), NaN where a trait is not shared -> (subjects,), 0 if none is.

    Fisher's method (Statistical Methods for Research Workers, section 21.1). An impostor's sum over
    k independent traits is Erlang distributed, with the tail exp(-s) * sum(s^j / j!, j < k). So
    subjects who share different numbers of traits with the probe are still on one scale.
    """
    shared = (~np.isnan(evidence)).sum(axis=0)
    total = np.nansum(evidence, axis=0, dtype=np.float64) / PER_NAT
    term, series = np.ones_like(total), np.ones_like(total)
    for j in range(1, len(evidence)):
        term *= total / j * (j < shared)
        series += term
    return (PER_NAT * np.maximum(total - np.log(series), 0)).astype(np.float32)
