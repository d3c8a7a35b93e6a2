"""The protocol of the face and palm benchmarks: one sample a subject enrolled, another searched."""

from collections.abc import Iterator

import numpy as np

from idsieve.biometrics.arrays import Rows
from idsieve.biometrics.evaluation.metrics import equal_error_rate
from idsieve.biometrics.matchers.base import score_matrix
from tests.support.datasets import Dataset

from .results import Result


def named(dataset: Dataset, file: str) -> Rows:
    """The row of each subject's `file`, or -1 where it was refused."""
    rows = np.full(dataset.owners.max() + 1, -1)
    found = np.flatnonzero(np.char.endswith(dataset.names, f"/{file}"))
    rows[dataset.owners[found]] = found
    return rows


def subject_scores(dataset: Dataset, enrolled: str, searched: str) -> np.ndarray:
    """(searched, enrolled) by subject, with mates on the diagonal and -inf for a refused file."""
    probes, gallery = named(dataset, searched), named(dataset, enrolled)
    templates = dataset.templates
    scores = score_matrix(dataset.matcher.compare, templates[probes], templates[gallery])
    return np.where((probes[:, None] < 0) | (gallery < 0), -np.inf, scores)


def percent(name: str, share: float, target: float, note: str) -> Result:
    return Result(name, 100 * float(share), target, "%", f"target; {note}", lower_is_better=False)


def closed_set(name: str, scores: np.ndarray, target: float) -> Iterator[Result]:
    """Settings were chosen on the first subject and every second one after; the rest are unseen."""
    own = np.eye(len(scores), dtype=bool)
    first = scores[own] > np.where(own, -np.inf, scores).max(axis=1)
    for suffix, hits in ("", first), ("-unseen", first[1::2]):
        note = f"{len(hits)} searches among {len(scores)}, refusals counted as misses"
        yield percent(f"{name}-rank-1{suffix}", hits.mean(), target, note)
    compared = np.isfinite(scores)
    error = equal_error_rate(scores[own & compared], scores[~own & compared])
    print(f"{name}: equal error rate {error:.2%}")
