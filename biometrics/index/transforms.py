"""Learns what to do with the scores against the references.

Raw scores against different references rise and fall together, so Pearson's coefficient on them
rests on a few strong directions. These transforms give the other directions their say.
"""

import numpy as np

from ..arrays import Floats, Owners
from .settings import Transform

# Added to the eigenvalues before a matrix is inverted, as multiples of their mean.
NYSTROM_RIDGE = 0.1
WHITENING_RIDGE = 0.7
WITHIN_RIDGE = 3.0

ROTATION_ROUNDS = 12
ROTATION_SAMPLES = 2048


def fit_ceiling(scores: Floats) -> float:
    """About four deviations above the usual impostor score, estimated so that mates barely count.

    A sample that is a reference scores far above it against itself, unlike any later probe.
    """
    middle, high = np.quantile(scores, [0.5, 0.98])
    return 2 * high - middle if high > middle else np.inf


def fit_projection(
    transform: Transform, centred: np.ndarray, owners: Owners, mutual: Floats
) -> np.ndarray:
    """The (length, length) matrix that turns centred scores into a code.

    `mutual` holds the references' scores against each other. Each transform adds a step to the
    one before.
    """
    projection = _inverse_root((mutual + mutual.T).astype(np.float64), NYSTROM_RIDGE)
    if transform == Transform.NYSTROM:
        return projection
    projection = projection @ _whitening(centred @ projection, WHITENING_RIDGE)
    if transform == Transform.WHITENED:
        return projection
    order = np.argsort(owners, kind="stable")
    mated = np.diff(owners[order]) == 0
    differences = np.diff(centred[order], axis=0)[mated]
    return projection @ _whitening(differences @ projection, WITHIN_RIDGE)


def random_rotation(length: int, bits: int) -> Floats:
    """(length, bits), with orthonormal rows or columns, whichever are fewer."""
    return _orthonormal(np.random.default_rng(0).normal(size=(length, bits)))


def learn_rotation(codes: Floats, rotation: Floats) -> Floats:
    """Turn `rotation` until the signs lose little of `codes`: iterative quantisation."""
    codes = codes[:ROTATION_SAMPLES]
    for _ in range(ROTATION_ROUNDS):
        signs = np.sign(codes @ rotation)
        # The old rotation settles the directions in which no training code lies.
        rotation = _orthonormal(codes.T @ signs + rotation)
    return rotation


def _orthonormal(matrix: np.ndarray) -> Floats:
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return (left @ right).astype(np.float32)


def _whitening(rows: np.ndarray, ridge: float) -> np.ndarray:
    # A few rows hold all their variance in a few directions, which must not be damped for that.
    scarcity = max(1, rows.shape[1] / max(len(rows), 1))
    return _inverse_root(rows.T @ rows, ridge * scarcity)


def _inverse_root(symmetric: np.ndarray, ridge: float) -> np.ndarray:
    """Scaled to be the identity for a matrix of zeros, whatever the scale of the scores."""
    values, vectors = np.linalg.eigh(symmetric)
    values = values.clip(0)
    return vectors / np.sqrt(1 + values / max(ridge * values.mean(), 1e-300)) @ vectors.T
