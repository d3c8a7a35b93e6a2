"""Generated index codes that behave like real ones of 512 references.

On the real finger and palm sets, impostors' Pearson coefficients have a deviation of 0.06, and
mates' have a median of 0.55 with 0.5% under 0.17. These constants give the same figures.
"""

from dataclasses import dataclass, replace

import numpy as np

from idsieve.biometrics.arrays import Codes, Floats, Rows
from idsieve.biometrics.index.encoder import Encoder, standardise
from idsieve.biometrics.index.settings import IndexSettings
from idsieve.biometrics.index.training import measure_impostors, plain_encoder
from idsieve.biometrics.index.transforms import learn_rotation
from idsieve.biometrics.kernels.threads import in_parallel

LENGTH = 512
DEVIATIONS = np.exp(-1.75 * np.arange(LENGTH, dtype=np.float32) / LENGTH)
MATE_BETA = (5.5, 4.6)  # the beta distribution of a mate's coefficient
CHUNK = 4096


@dataclass(frozen=True)
class GeneratedCodes:
    encoder: Encoder
    values: Floats  # (count, LENGTH) the same codes as floats, for the peers
    codes: Codes
    probes: Floats
    mates: Rows  # of the probes


def generate(count: int, probes: int) -> GeneratedCodes:
    def draw(seed: int, size: int) -> Floats:
        normal = np.random.default_rng(seed).standard_normal((size, LENGTH), np.float32)
        return standardise(normal * DEVIATIONS)

    encoder = plain_encoder(IndexSettings(size=LENGTH), np.zeros((LENGTH, 1), np.uint8))
    encoder = replace(encoder, rotation=learn_rotation(draw(1, CHUNK), encoder.rotation))
    encoder = measure_impostors(encoder, draw(2, 256), np.arange(256, dtype=np.int32))
    values = np.empty((count, LENGTH), np.float32)
    codes = np.empty((count, encoder.code_bytes), np.uint8)

    def fill(start: int, stop: int) -> None:
        for first in range(start, stop, CHUNK):
            rows = slice(first, min(first + CHUNK, stop))
            codes[rows] = encoder.quantise(draw(first, rows.stop - first))
            values[rows] = standardise(codes[rows, :LENGTH])

    in_parallel(fill, count, CHUNK)
    rng = np.random.default_rng(3)
    mates, likeness = rng.integers(count, size=probes), rng.beta(*MATE_BETA, (probes, 1))
    noisy = likeness * values[mates] + np.sqrt(1 - likeness**2) * draw(4, probes)
    return GeneratedCodes(encoder, values, codes, standardise(noisy), mates)
