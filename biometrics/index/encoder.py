"""Makes the index codes of one modality (Gyaourova and Ross, 2009, section 2.1)."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import NamedTuple

import numpy as np

from ..arrays import Codes, Floats, Templates
from ..kernels.compiling import kernel
from ..kernels.threads import in_parallel
from ..matchers.base import Matcher, score_matrix
from .discretisation import discretise, pack
from .settings import IndexSettings, Measure

BATCH = 256  # samples whose scores a thread holds at once


class Impostors(NamedTuple):
    """How a measure behaves between the codes of different people."""

    mean: float
    deviation: float
    fidelity: float  # its correlation with Hamming's score, or 0 if that is unknown


@dataclass(frozen=True, eq=False)
class Encoder:
    """A reference set and the transform of the scores against it.

    A stored code is the packed levels, then the packed bits; `settings.codes` may leave one out.
    """

    settings: IndexSettings
    references: Templates
    ceiling: Floats  # (length,) scores are cut here, so a reference's own does not swamp its code
    centre: Floats  # (length,) taken from the scores
    projection: Floats  # (length, length) from centred scores to a code
    rotation: Floats  # (length, bits) from a code to the values whose signs are its bits
    impostors: Floats  # (measures, 3) an `Impostors` for each `Measure`, in that order

    @property
    def length(self) -> int:
        return len(self.references)

    @property
    def level_bytes(self) -> int:
        kept = self.settings.supports(Measure.PEARSON)
        return -(-self.length * self.settings.depth // 8) if kept else 0

    @property
    def code_bytes(self) -> int:
        kept = self.settings.supports(Measure.HAMMING)
        return self.level_bytes + (self.settings.bits // 8 if kept else 0)

    def query(self, matcher: Matcher, templates: Templates) -> Floats:
        """Unquantised codes, (n, length): centred and of unit norm, or all zero if constant."""
        return self.transform(score_matrix(matcher.smooth, templates, self.references))

    def encode(self, matcher: Matcher, templates: Templates) -> Codes:
        """Codes as they are stored, (n, code_bytes). A sample's does not depend on its batch."""
        codes = np.empty((len(templates), self.code_bytes), np.uint8)

        def fill(start: int, stop: int) -> None:
            for first in range(start, stop, BATCH):
                batch = slice(first, min(first + BATCH, stop))
                codes[batch] = self.quantise(self.query(matcher, templates[batch]))

        in_parallel(fill, len(templates), grain=4)
        return codes

    def transform(self, scores: Floats) -> Floats:
        """Scores against the references, (n, length), as unquantised codes."""
        return standardise(_multiply(np.fmin(scores, self.ceiling) - self.centre, self.projection))

    def rotate(self, queries: Floats) -> Floats:
        """The values whose signs are the binary codes: (n, bits)."""
        return _multiply(np.ascontiguousarray(queries, np.float32), self.rotation)

    def quantise(self, queries: Floats) -> Codes:
        """Unquantised codes as they are stored."""
        parts = []
        if self.settings.supports(Measure.PEARSON):
            parts.append(pack(discretise(queries, self.settings.depth), self.settings.depth))
        if self.settings.supports(Measure.HAMMING):
            parts.append(np.packbits(self.rotate(queries) > 0, axis=1))
        return np.hstack(parts)

    def impostor_scores(self, measure: Measure) -> Impostors:
        return Impostors(*self.impostors[list(Measure).index(measure)].tolist())

    def arrays(self) -> dict[str, np.ndarray]:
        """Everything, in a form that `np.savez` writes without pickle."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        return arrays | {"settings": np.array(json.dumps(asdict(self.settings)))}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Encoder":
        settings = IndexSettings(**json.loads(str(arrays["settings"])))
        return cls(settings, *(arrays[field.name] for field in fields(cls)[1:]))


def standardise(values: np.ndarray) -> Floats:
    """Rows centred and of unit norm, so that their products are Pearson's coefficients."""
    centred = values - values.mean(axis=1, keepdims=True, dtype=np.float64)
    norms = np.sqrt(np.square(centred).sum(axis=1, keepdims=True))
    return (centred / np.maximum(norms, 1e-30)).astype(np.float32)


@kernel
def _multiply(rows: Floats, matrix: Floats) -> Floats:
    """`rows @ matrix`. BLAS would round differently for each batch size, and so flip bits."""
    products = np.zeros((len(rows), matrix.shape[1]), np.float32)
    for row in range(len(rows)):
        product = products[row]
        for inner in range(len(matrix)):
            factor, line = rows[row, inner], matrix[inner]
            for column in range(len(line)):
                product[column] += factor * line[column]
    return products
