"""Feature-level fusion with a correlation filter bank.

Yan and Zhang, "Multimodal Biometrics Fusion Using Correlation Filter Bank".
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ..arrays import Floats, Owners, Rows
from ..errors import SettingError
from .scores import best_of
from .tail import Tail

Modalities: TypeAlias = tuple[str, ...]  # sorted
Labelled: TypeAlias = tuple[Floats, Owners]  # vectors (rows, length) and whose each is

MAX_COSINE = 1 - 1e-6  # as near to 1 as single precision can tell


@dataclass(frozen=True, eq=False)
class Subspace:
    """One modality's principal components, partly whitened."""

    mean: Floats  # (length,)
    axes: Floats  # (length, dimensions)

    def project(self, vectors: Floats) -> Floats:
        """To unit length, so that each modality weighs the same in every sample."""
        return unit_rows((vectors - self.mean) @ self.axes)


@dataclass(frozen=True, eq=False)
class FilterBank:
    """Filters are designed jointly, so each combination of modalities has its own."""

    subspaces: Mapping[str, Subspace]
    filters: Mapping[Modalities, Floats]  # (the modalities' dimensions end to end, classes)
    tails: Mapping[Modalities, Tail]  # of stretched cosines

    @property
    def modalities(self) -> Modalities:
        return tuple(sorted(self.subspaces))

    def project(self, modality: str, vectors: Floats) -> Floats:
        """(samples, length) -> (samples, dimensions)."""
        subspace = self.subspaces[modality]
        if vectors.shape[1] != len(subspace.mean):
            raise SettingError(f"the filter bank learned other {modality} vectors; train it again")
        return subspace.project(vectors)

    def features(self, vectors: Mapping[str, Floats]) -> Floats:
        """The paper's figure 1: (samples, length) for each modality -> (samples, classes)."""
        modalities = next(self._within(vectors), None)
        if modalities is None:
            raise SettingError(f"the filter bank knows only {', '.join(self.modalities)}")
        joint = np.hstack([self.project(name, vectors[name]) for name in modalities])
        return joint @ self.filters[modalities]

    def labelled_features(
        self, vectors: Mapping[str, Labelled], modalities: Modalities, subjects: Rows
    ) -> Labelled:
        """The features of subjects who have all of these modalities, with any number of samples."""
        chosen = samples_of({name: vectors[name] for name in modalities}, subjects)
        projected = {name: (self.project(name, v), owners) for name, (v, owners) in chosen.items()}
        joint, owners = join_samples(projected, modalities, subjects)
        return joint @ self.filters[modalities], owners

    def evidence(
        self, probe: Mapping[str, Floats], candidates: Mapping[str, Labelled]
    ) -> tuple[Rows, Floats]:
        """The subjects that can be compared with the probe, in rising order, and their evidence.

        A subject who shares none of the bank's modalities with the probe is left out.
        """
        shared = [m for m in self.modalities if len(probe.get(m, ())) and m in candidates]
        asked = {m: (probe[m], np.zeros(len(probe[m]), np.int32)) for m in shared}
        subjects, evidence = np.empty(0, np.int64), np.empty(0, np.float32)
        for modalities in self._within(shared):
            group = np.setdiff1d(having(candidates, modalities), subjects)
            if len(group):
                found = self._nearest(modalities, asked, candidates, group)
                subjects, evidence = np.append(subjects, group), np.append(evidence, found)
        order = np.argsort(subjects)
        return subjects[order], evidence[order]

    def seen(self, modalities: Iterable[str]) -> float:
        """Evidence beyond this is extrapolated, for a probe with these modalities."""
        return next((self.tails[group].seen for group in self._within(modalities)), 0.0)

    def _within(self, modalities: Iterable[str]) -> Iterator[Modalities]:
        """The trained combinations that these modalities allow, the largest first."""
        present = set(modalities)
        return filter(present.issuperset, sorted(self.filters, key=lambda key: (-len(key), key)))

    def _nearest(
        self,
        modalities: Modalities,
        asked: Mapping[str, Labelled],
        candidates: Mapping[str, Labelled],
        subjects: Rows,
    ) -> Floats:
        probes, _ = self.labelled_features(asked, modalities, np.zeros(1, np.int64))
        enrolled, owners = self.labelled_features(candidates, modalities, subjects)
        _, starts, counts = np.unique(owners, return_index=True, return_counts=True)
        nearest = cosines(probes, enrolled).max(axis=0)
        scores = stretch(np.maximum.reduceat(nearest, starts))
        return best_of(self.tails[modalities].evidence(scores), counts * len(probes))

    def arrays(self) -> dict[str, np.ndarray]:
        arrays: dict[str, np.ndarray] = {}
        for modality, subspace in self.subspaces.items():
            arrays |= {f"mean:{modality}": subspace.mean, f"axes:{modality}": subspace.axes}
        for modalities, filters in self.filters.items():
            key = "+".join(modalities)
            arrays[f"filters:{key}"] = filters
            arrays |= {f"tail:{key}:{n}": a for n, a in self.tails[modalities].arrays().items()}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "FilterBank":
        def under(prefix: str) -> dict[str, np.ndarray]:
            return {n.removeprefix(prefix): arrays[n] for n in arrays if n.startswith(prefix)}

        subspaces = {m: Subspace(mean, arrays[f"axes:{m}"]) for m, mean in under("mean:").items()}
        filters, tails = {}, {}
        for key, matrix in under("filters:").items():
            modalities = tuple(key.split("+"))
            filters[modalities] = matrix
            tails[modalities] = Tail.from_arrays(under(f"tail:{key}:"))
        return cls(subspaces, filters, tails)


def having(vectors: Mapping[str, Labelled], modalities: Modalities) -> Rows:
    """The subjects with a sample of each of the modalities, in rising order."""
    owners = np.concatenate([np.unique(vectors[name][1]) for name in modalities])
    subjects, counts = np.unique(owners, return_counts=True)
    return subjects[counts == len(modalities)].astype(np.int64)


def samples_of(vectors: Mapping[str, Labelled], subjects: Rows) -> dict[str, Labelled]:
    rows = {name: np.isin(owners, subjects) for name, (_, owners) in vectors.items()}
    return {name: (v[rows[name]], owners[rows[name]]) for name, (v, owners) in vectors.items()}


def join_samples(
    vectors: Mapping[str, Labelled], modalities: Modalities, subjects: Rows
) -> Labelled:
    """Each subject's first samples end to end, then their second ones, and so on.

    A modality with fewer samples starts again, so that every sample is used.
    """
    orders = [np.argsort(vectors[name][1], kind="stable") for name in modalities]
    ranked = [vectors[name][1][order] for name, order in zip(modalities, orders, strict=True)]
    starts = np.array([np.searchsorted(owners, subjects) for owners in ranked])
    counts = np.array([np.searchsorted(owners, subjects, "right") for owners in ranked]) - starts
    subject = np.repeat(np.arange(len(subjects)), counts.max(axis=0))
    rows = starts[:, subject] + turns(subject) % counts[:, subject]
    parts = [vectors[name][0][orders[n][rows[n]]] for n, name in enumerate(modalities)]
    return np.hstack(parts), subjects[subject].astype(np.int32)


def turns(labels: np.ndarray) -> Rows:
    """How many times each label has already appeared: a b a a b -> 0 0 1 2 1."""
    order = np.argsort(labels, kind="stable")
    result = np.empty(len(labels), np.int64)
    result[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return result


def cosines(first: Floats, second: Floats) -> Floats:
    """The paper's equation 6 without its sign, for every pair of rows."""
    return unit_rows(first) @ unit_rows(second).T


def unit_rows(rows: Floats) -> Floats:
    return rows / (np.sqrt(np.einsum("ij,ij->i", rows, rows)) + 1e-15)[:, None]


def stretch(cosine: Floats) -> Floats:
    """Fisher's z. It keeps the order, and gives impostors a tail that is at most exponential."""
    return np.arctanh(np.clip(cosine, -MAX_COSINE, MAX_COSINE))
