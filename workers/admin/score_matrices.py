"""Evaluates an outside matcher's score matrices. No sample is involved, so it needs no job."""

import re
from collections.abc import Sequence
from pathlib import Path

from ..results import Evaluated
from ..sources import SourceError

MAX_FILE_BYTES = 256 * 2**20
_FILE_NAME = re.compile(rb"\bpath\b|\.(?!e[-+]?\d)[a-z][a-z0-9]{2}", re.IGNORECASE)


def find_matrices(sources: Sequence[Path]) -> list[Path]:
    """The matrix files that the sources name, or none if they are labelled samples."""
    files = []
    for source in sources:
        inside = sorted(source.iterdir()) if source.is_dir() else [source]
        files += [path for path in inside if not path.name.startswith(".")]
    tables = [path for path in files if path.name.lower().endswith((".csv", ".csv.gz"))]
    return tables if tables and all(map(_holds_scores, tables)) else []


def _holds_scores(path: Path) -> bool:
    """A manifest has a `path` column, or at least names files; a matrix does neither."""
    if path.suffix.lower() == ".gz" or not path.is_file():
        return path.is_file()
    with path.open("rb") as file:
        return not _FILE_NAME.search(file.read(2**16))


def evaluate_matrices(paths: Sequence[Path], size: int | None = None) -> Evaluated:
    from ...biometrics.evaluation.evaluate import evaluate_scores
    from ...biometrics.evaluation.score_matrices import read_score_matrix
    from ..jobs.evaluate import summarise

    matrices = {}
    for path in paths:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise SourceError(f"{path} is over the limit of {MAX_FILE_BYTES // 2**20} MB")
        name = path.name[: path.name.lower().index(".csv")]
        matrices[str(path) if name in matrices else name] = read_score_matrix(
            path.name, path.read_bytes()
        )
    return summarise(evaluate_scores(matrices, size), [])
