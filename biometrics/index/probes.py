"""Turns unquantised codes into what the scan kernels take."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..arrays import Floats, Rows
from .encoder import Encoder
from .table import BLOCK_WORDS, LINE

GROUP = 16  # planes that the kernel adds at once, with one sign and one weight

# A probe's rotated values are sorted into groups. A group weighs 0, 1, 2 or 4, by how many of these
# multiples of the root mean square its mean exceeds. Powers of two cost the kernel nothing, and
# nearly are the best seven levels for normal values: they keep 98% of the correlation.
STEPS = (0.28, 0.87, 1.61)

UNIT = 32_000  # a probe of unit norm, as int16


class BitProbes(NamedTuple):
    """For each probe, the planes to add up. A row's score is `gain * total + offset`.

    That is the cosine between the probe's signed weights and the row's bits taken as +1 and -1;
    without weights, `1 - 2 * distance / bits`.
    """

    starts: NDArray[np.int64]  # (probes, groups * GROUP) a plane's first word within its block
    negatives: NDArray[np.int64]  # (probes,) how many of the first groups are subtracted
    shifts: NDArray[np.int64]  # (probes, groups) log2 of the weight; -1 ends the list
    gains: Floats  # (probes,)
    offsets: Floats  # (probes,)
    zero_plane: int
    from_zeros: bool  # totals start from the row's number of zero bits


def bit_probes(encoder: Encoder, queries: Floats) -> BitProbes:
    rotated, settings = encoder.rotate(queries), encoder.settings
    terms = _list_terms(rotated, np.argsort(rotated, axis=1), settings.weighted)
    return BitProbes(*terms, zero_plane=settings.bits, from_zeros=not settings.weighted)


def level_probes(queries: Floats) -> NDArray[np.int16]:
    """Codes times `UNIT`, padded like a table's levels. Rounding running sums keeps them centred."""
    count, length = queries.shape
    sums = np.rint(np.cumsum(queries, axis=1, dtype=np.float64) * UNIT)
    probes = np.zeros((count, -(-length // LINE) * LINE), np.int16)
    probes[:, 0], probes[:, 1:length] = sums[:, 0], sums[:, 1:] - sums[:, :-1]
    return probes


@njit(nogil=True, cache=True)
def _list_terms(rotated: Floats, order: Rows, weighted: bool) -> tuple:
    """Without weights only the probe's ones are listed, which halves the bytes read, because

    agreements = 2 * (ones in common) + (the row's zeros) - (the probe's ones).
    """
    count, bits = rotated.shape
    starts = np.zeros((count, bits), np.int64)
    negatives = np.zeros(count, np.int64)
    shifts = np.zeros((count, bits // GROUP + 1), np.int64)
    gains, offsets = np.zeros(count, np.float32), np.zeros(count, np.float32)
    for probe in range(count):
        values, energy = rotated[probe], 0.0
        for bit in range(bits):
            energy += values[bit] * values[bit]
        group = total = squares = subtracted = 0
        for first in range(0, bits, GROUP):
            mean, ones = 0.0, 0
            for term in range(GROUP):
                bit = order[probe, first + term]
                mean, ones = mean + values[bit] / GROUP, ones + (values[bit] > 0)
                plane = bit if weighted or values[bit] > 0 else bits
                starts[probe, group * GROUP + term] = plane * BLOCK_WORDS
            shift, terms = (1 if ones else -1), ones
            if weighted:
                shift, terms = -1, GROUP
                for step in STEPS:
                    shift += abs(mean) > step * np.sqrt(energy / bits)
            if shift >= 0:
                shifts[probe, group], group = shift, group + 1
                total, squares = total + (terms << shift), squares + (terms << 2 * shift)
                if weighted and mean < 0:
                    negatives[probe], subtracted = group, total
        shifts[probe, group], complement = -1, 0
        while complement < subtracted:  # the kernel subtracts from the next number of all ones
            complement = 2 * complement + 1
        total += 2 * (complement - subtracted)
        norm = np.sqrt(max(squares, 1) * bits) if weighted else bits
        gains[probe], offsets[probe] = 2 / norm, -(total if weighted else total + bits) / norm
    return starts, negatives, shifts, gains, offsets
