"""The face matcher on LFW, and its scan of a million generated embeddings beside FAISS."""

from collections.abc import Iterator

import faiss
import numpy as np

from idsieve.biometrics.evaluation.decisions import identified_at, leading_mates
from idsieve.biometrics.fusion.cohort import COHORT_SIZE, Cohort
from idsieve.biometrics.index.selection import best
from idsieve.biometrics.kernels.threads import CORES
from idsieve.biometrics.matchers.base import score_matrix, score_rows
from tests.support import datasets
from tests.support.datasets import Dataset

from .galleries import face_templates
from .identification import closed_set, named, percent, subject_scores
from .results import Result, median_seconds

MILLION = 1_000_000
TOP = 100


def run() -> Iterator[Result]:
    faces, strangers = datasets.load("face/lfw"), datasets.load("face/lfw-strangers")
    print(f"face: {len(faces.rejected)} of {len(faces.rejected) + len(faces.names)} refused")
    scores = subject_scores(faces, "00.jpg", "01.jpg")
    yield from closed_set("face", scores, 98)
    yield open_set(faces, strangers, scores)
    yield scan(faces)


def open_set(faces: Dataset, strangers: Dataset, scores: np.ndarray) -> Result:
    """With a cohort from the gallery, as a search has."""
    matcher, rows = faces.matcher, named(faces, "00.jpg")
    gallery = faces.templates[rows]
    cohort = Cohort(gallery[rows >= 0][:COHORT_SIZE], ceiling=1.0)
    probes = np.vstack([faces.templates[named(faces, "01.jpg")], strangers.templates])
    others = score_matrix(matcher.compare, strangers.templates, gallery)
    raw = np.vstack([scores, np.where(rows < 0, -np.inf, others)])
    left, right = (
        cohort.nearest(score_matrix(matcher.compare, side, cohort.templates))
        for side in (probes, gallery)
    )
    scaled = [
        cohort.scale(row.clip(-1), own[None], right) for row, own in zip(raw, left, strict=True)
    ]

    def identified(matrix: np.ndarray) -> float:
        mates = leading_mates(matrix[: len(rows)], np.arange(len(rows)))
        return identified_at(mates, matrix[len(rows) :].max(axis=1), 0.01)

    print(f"face: {identified(raw):.1%} identified by raw cosine at an observed FPIR of 0.01")
    note = f"cohort-normalised, at an observed FPIR of 0.01 over {len(others)} strangers"
    return percent("face-identified", identified(np.array(scaled)), 95, note)


def scan(faces: Dataset) -> Result:
    matcher, templates, rows = faces.matcher, face_templates(MILLION, 0), np.arange(MILLION)
    vectors = matcher.vectors(templates)
    faiss.omp_set_num_threads(CORES)
    flat = faiss.IndexFlatIP(128)
    flat.add(vectors)

    def ours() -> np.ndarray:
        return best(score_rows(matcher.compare, templates[0], templates, rows, matcher.grain), TOP)

    def theirs() -> np.ndarray:
        return flat.search(vectors[:1], TOP)[1][0]

    seconds, peer = median_seconds(ours, theirs, rounds=21)
    against = f"FAISS IndexFlatIP, top {TOP} of a million generated embeddings"
    return Result("face-scan-1m", 1000 * seconds, 1000 * peer, "ms", against)
