"""Scores from an outside matcher: a row for each probe, a column for each enrolled subject."""

import csv
import gzip
import io
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain
from typing import TypeAlias

import numpy as np

from ..answers import Decision, SearchOptions
from ..errors import BadSampleError, TooLittleDataError
from ..fusion.calibration import Calibration
from ..fusion.decision import Crowd, Witness, decide
from ..fusion.forecast import Visit
from ..fusion.mates import Mates
from ..fusion.scores import fuse
from ..fusion.tail import fit_tail
from .metrics import mate_ranks
from .trials import Trial, Trials

MAX_SUBJECTS = 3000
MAX_BYTES = 256 << 20  # once decompressed
LEADING = 32  # candidates that a decision is made from, as in a search
FUSED = "all fused"
SQUARE = "give a square matrix of 2 or more subjects, with their genuine scores on the diagonal"

Calibrated: TypeAlias = tuple[np.ndarray, Calibration]  # the evidence of every score


def read_score_matrix(name: str, data: bytes) -> np.ndarray:
    """A square CSV, perhaps gzipped, whose diagonal is genuine. An empty cell becomes NaN.

    With ids in its first row and column, it is put in their order, so that several files agree.
    """
    try:
        return _parse(_rows(data))
    except (OSError, EOFError, zlib.error, UnicodeDecodeError, csv.Error) as error:
        raise BadSampleError(f"{name}: not a readable CSV file ({error}); save it again") from None
    except ValueError as error:
        raise BadSampleError(f"{name}: {error}") from None


def matrix_trials(matrices: Mapping[str, np.ndarray]) -> tuple[dict[str, Trials], list[str]]:
    """The trials of each matrix and of their fusion, and notes on how they were read."""
    results, evidences = {}, []
    notes: list[str] = []
    for name, matrix in matrices.items():
        scores = _usable(name, matrix, notes)
        calibrated = _calibrate(scores)
        results[name] = _trials(np.nan_to_num(scores, nan=np.nanmin(scores)), calibrated, "score")
        if calibrated:
            evidences.append(calibrated[0])
    if len(evidences) == len(matrices) > 1 and len({e.shape for e in evidences}) == 1:
        fused = fuse(np.reshape(evidences, (len(evidences), -1))).reshape(evidences[0].shape)
        # Calibrated again, since two matchers of one trait are not independent.
        results[FUSED] = _trials(fused, _calibrate(fused), "fused score")
        notes.append("Fusion takes the matrices to be of the same people, in one order.")
    elif len(matrices) > 1:
        notes.append("The matrices were not fused: that needs one size, of at least 22 subjects.")
    return results, notes


def _rows(data: bytes) -> Iterator[list[str]]:
    if data.startswith(b"\x1f\x8b"):
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
    header = data.partition(b"\n")[0]
    delimiter = max(",;\t", key=lambda mark: header.count(mark.encode()))
    if len(data) > MAX_BYTES or header.count(delimiter.encode()) > MAX_SUBJECTS:
        raise ValueError(
            f"a score matrix may hold {MAX_SUBJECTS:,} subjects in {MAX_BYTES >> 20} MB; "
            "give a sample of the subjects"
        )
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", newline="")
    return ([cell.strip() for cell in row] for row in csv.reader(lines, delimiter=delimiter) if row)


def _parse(rows: Iterator[list[str]]) -> np.ndarray:
    first = next(rows, [""])
    labelled = not _is_number(first[0])
    size, ids = len(first) - labelled, []
    scores: list[np.ndarray] = []
    for number, row in enumerate(rows if labelled else chain([first], rows), 1 + labelled):
        if len(row) != len(first) or len(scores) == size:
            raise ValueError(f"row {number} does not fit {size} columns; {SQUARE}")
        try:
            scores.append(np.array([cell or "nan" for cell in row[labelled:]], float))
        except ValueError as error:
            raise ValueError(f"row {number}: {error}; every score must be a number") from None
        ids.append(row[0])
    if len(scores) != size or size < 2:
        raise ValueError(f"there are {len(scores)} rows of {size} scores; {SQUARE}")
    if labelled and sorted(ids) == sorted(first[1:]):
        if len(set(ids)) < size:
            raise ValueError(f"a subject's id appears twice; {SQUARE}")
        return np.array(scores)[np.ix_(np.argsort(ids), np.argsort(first[1:]))]
    return np.array(scores)


def _is_number(text: str) -> bool:
    with suppress(ValueError):
        float(text)
        return True
    return False


def _usable(name: str, matrix: np.ndarray, notes: list[str]) -> np.ndarray:
    """Higher is more alike, and a comparison that failed is NaN."""
    scores = np.where(np.isfinite(matrix), matrix, np.nan)
    if scores.ndim != 2 or len(scores) != scores.shape[1]:
        raise BadSampleError(f"{name}: {SQUARE}")
    # A matcher that cannot use a sample gives it one score, such as -1, against everyone.
    failed = (np.ptp(scores, axis=0) == 0) | (np.ptp(scores, axis=1) == 0)[:, None]
    scores[failed] = np.nan
    genuine, impostor = np.diag(scores), scores[~np.eye(len(scores), dtype=bool)]
    if np.isnan(genuine).all() or np.isnan(impostor).all():
        raise TooLittleDataError(f"{name}: it needs genuine and impostor scores that differ")
    if missing := np.isnan(scores).sum():
        notes.append(
            f"{name}: {missing:,} comparisons are empty, or in a row or column of one value. "
            "They count as failures with the lowest score, and fusion leaves them out."
        )
    if np.nanmedian(genuine) < np.nanmedian(impostor):
        notes.append(f"{name}: genuine scores are the lower ones, so its scores were negated.")
        return -scores
    return scores


def _calibrate(scores: np.ndarray) -> Calibrated | None:
    """Each half of the probes is judged by the other half's impostors. None if they are too few."""
    evidence = np.empty(scores.shape, np.float32)
    odd = np.arange(len(scores)) % 2 == 1
    for half in (odd, ~odd):
        others = scores[np.ix_(~half, ~half)]
        try:
            tail = fit_tail(others[~np.eye(len(others), dtype=bool)])
        except TooLittleDataError:
            return None
        evidence[half] = tail.evidence(scores[half])
    return evidence, Calibration(tail, Mates.from_evidence(np.nan_to_num(np.diag(evidence))))


def _trials(scores: np.ndarray, calibrated: Calibrated | None, unit: str) -> Trials:
    """Each row is a search for its subject, and without that subject's column, for a stranger."""
    size = len(scores)
    trials = Trials(size, unit, calibrated=calibrated is not None)

    def judged(person: int, enrolled: bool) -> tuple[float, Decision, Visit | None]:
        if calibrated is None:
            return 0.0, Decision.REVIEW, None
        row, witnesses = np.nan_to_num(calibrated[0][person]), [Witness(calibrated[1])]
        leading = -np.sort(-(row if enrolled else np.delete(row, person)))[None, :LEADING]
        crowd = Crowd.of(size, SearchOptions.fpir, witnesses)
        verdict = decide(leading, np.ones_like(leading), witnesses, crowd)
        mate = (row[[person]], np.ones(1, np.float32)) if enrolled else ()
        return float(leading[0, 0]), verdict.decision, Visit(witnesses, *mate)

    for person, rank in enumerate(mate_ranks(scores, np.arange(size)).tolist()):
        own, raw = np.arange(size) == person, scores[person]
        trials.mated.append(Trial(person, None, raw[own], rank, *judged(person, True)))
        trials.strangers.append(Trial(person, None, raw[~own], size + 1, *judged(person, False)))
    return trials
