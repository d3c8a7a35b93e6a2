"""Fits the correlation filter bank. Equations are those of Yan and Zhang's paper."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from math import ceil, comb

import numpy as np

from ..arrays import Floats, Owners, Rows
from ..errors import TooLittleDataError
from .filter_bank import (
    FilterBank,
    Labelled,
    Modalities,
    Subspace,
    cosines,
    having,
    join_samples,
    samples_of,
    stretch,
    turns,
    unit_rows,
)
from .scores import from_chance
from .tail import FEWEST_SCORES, SUPPORT, Tail, fit_tail, strictest

MIN_CLASSES = 10
MAX_CLASSES = 1000
MAX_SAMPLES = 5  # of one class in one modality
MAX_DIMENSIONS = 300  # of one modality; the paper's largest is 299
RIDGE = 0.01  # of the total variance. R is singular with fewer samples than dimensions.
HELD_OUT = 0.25  # the share of classes that play strangers while the tails are fitted
TAIL_PAIRS = 60_000  # pairs of strangers that are enough for a tail


def train_filter_bank(vectors: Mapping[str, Labelled]) -> tuple[FilterBank, Rows]:
    """The bank, and the subjects that it learned from.

    A modality, or a combination of them, that fewer than `MIN_CLASSES` subjects have is left out.
    """
    rows = choose_training_rows({name: owners for name, (_, owners) in vectors.items()})
    chosen = {name: (vectors[name][0][r], vectors[name][1][r]) for name, r in rows.items()}
    groups = [
        modalities
        for size in range(1, len(chosen) + 1)
        for modalities in combinations(chosen, size)
        if len(having(chosen, modalities)) >= MIN_CLASSES
    ]
    tails = {group: _impostor_tail({name: chosen[name] for name in group}) for group in groups}
    learned = np.unique(np.concatenate([owners for _, owners in chosen.values()]))
    return replace(design_bank(chosen, groups), tails=tails), learned.astype(np.int64)


def design_bank(vectors: Mapping[str, Labelled], groups: Sequence[Modalities]) -> FilterBank:
    """Filters for each group of modalities. Without tails, the bank gives features only."""
    subspaces = {name: fit_subspace(samples) for name, (samples, _) in vectors.items()}
    projected = {name: (subspaces[name].project(v), o) for name, (v, o) in vectors.items()}
    filters = {g: design_filters(*join_samples(projected, g, having(projected, g))) for g in groups}
    return FilterBank(subspaces, filters, {})


def choose_training_rows(owners: Mapping[str, Owners]) -> dict[str, Rows]:
    """The samples that training uses, so that a caller need compute the vectors of no others."""
    counts = {name: len(np.unique(column)) for name, column in owners.items()}
    usable = {name: owners[name] for name in sorted(owners) if counts[name] >= MIN_CLASSES}
    if not usable:
        found = ", ".join(f"{count} with a {name}" for name, count in counts.items()) or "none"
        raise TooLittleDataError(
            f"the filter bank needs at least {MIN_CLASSES} subjects with samples of one modality, "
            f"and there are {found}; enroll more subjects"
        )
    subjects = np.random.default_rng(0).permutation(np.unique(np.hstack(list(usable.values()))))
    # Subjects with different sets of modalities take turns, so that a rare set is not crowded out.
    has = np.array([np.isin(subjects, column) for column in usable.values()])
    sets = (1 << np.arange(len(has))) @ has
    classes = subjects[np.argsort(turns(sets), kind="stable")[:MAX_CLASSES]]
    return {
        name: np.flatnonzero(np.isin(column, classes) & (turns(column) < MAX_SAMPLES))
        for name, column in usable.items()
    }


def fit_subspace(samples: Floats) -> Subspace:
    from sklearn.decomposition import PCA

    if not np.ptp(samples, axis=0).any():
        raise TooLittleDataError("the filter bank needs samples that differ, and these do not")
    dimensions = min(len(samples) - 1, samples.shape[1], MAX_DIMENSIONS)
    pca = PCA(dimensions, random_state=0).fit(samples)
    # Adding the mean variance keeps the weakest components, which are noise, from being amplified.
    axes = pca.components_.T / np.sqrt(pca.explained_variance_ + pca.explained_variance_.mean())
    return Subspace(pca.mean_.astype(np.float32), axes.astype(np.float32))


def design_filters(samples: Floats, owners: Owners) -> Floats:
    """C = R^-1 m of equation 5 for each class, in rising order: (dimensions, classes).

    By Parseval's theorem the Fourier transforms cancel, so the arithmetic is real. A class's R is
    the scatter S of all samples less its own rows Z, so by Woodbury's identity one inverse serves
    all: (S - Z'Z)^-1 Z' = S^-1 Z' (I - Z S^-1 Z')^-1. The criterion leaves a filter's scale free,
    and unit length keeps any one class from dominating the cosine.
    """
    # Single precision will do, since the ridge bounds the condition number by 1 + 1 / RIDGE.
    rows = samples[np.argsort(owners, kind="stable")]
    sizes = np.unique(owners, return_counts=True)[1]
    scatter = rows.T @ rows
    scatter[np.diag_indices_from(scatter)] += RIDGE * np.trace(scatter)
    solved = rows @ np.linalg.inv(scatter)
    filters = np.empty((len(sizes), rows.shape[1]), np.float32)
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes):
        classes = np.flatnonzero(sizes == size)
        members = starts[classes, None] + np.arange(size)
        own, own_solved = rows[members], solved[members]  # (classes, size, dimensions)
        weights = np.linalg.solve(np.eye(size) - own @ own_solved.mT, np.ones(size))
        filters[classes] = np.einsum("cs,csd->cd", weights.astype(rows.dtype), own_solved)
    return unit_rows(filters).T


def _impostor_tail(vectors: Mapping[str, Labelled]) -> Tail:
    """A tail that holds for strangers against training classes and against later subjects.

    Filters are designed to keep their own classes apart, so those classes' scores with each other
    say nothing of either. Trial banks are designed without some classes, who play those parts.
    """
    modalities = tuple(vectors)
    classes = having(vectors, modalities)
    held = ceil(HELD_OUT * len(classes))
    pairs = comb(len(classes), 2)
    rounds = ceil(np.clip(pairs / 2, FEWEST_SCORES, TAIL_PAIRS) / comb(held, 2))
    random = np.random.default_rng(0)
    against_trained, against_later = [], []
    for _ in range(rounds):
        strangers = random.choice(classes, held, replace=False)
        trial = design_bank(samples_of(vectors, np.setdiff1d(classes, strangers)), [modalities])
        features, owners = trial.labelled_features(vectors, modalities, classes)
        out = np.isin(owners, strangers)
        scores = stretch(cosines(features[out], features))
        against_trained.append(scores[:, ~out].ravel())
        against_later.append(scores[:, out][owners[out, None] < owners[out]])
    # More samples and rounds show the same people again, and so reach no further into the tail.
    deepest = float(from_chance(SUPPORT / max(pairs, FEWEST_SCORES)))
    return strictest([fit_tail(np.hstack(s), deepest) for s in (against_trained, against_later)])
