"""Turns unquantised codes into what the scan kernels take."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Rows
from ..kernels.compiling import kernel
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

    starts: NDArray[np.int64]  # (probes, terms) a plane's first word within its block
    negatives: NDArray[np.int64]  # (probes,) how many of the first groups are subtracted
    shifts: NDArray[np.int64]  # (probes, groups) log2 of the weight; -1 ends the list
    gains: Floats  # (probes,)
    offsets: Floats  # (probes,)
    zero_plane: int
    from_zeros: bool  # totals start from the row's number of zero bits


def bit_probes(encoder: Encoder, queries: Floats) -> BitProbes:
    """Plain Hamming lists only the probe's ones, which halves the bytes read, because

    agreements = 2 * (ones in common) + (the row's zeros) - (the probe's ones).
    """
    rotated, weighted = encoder.rotate(queries), encoder.settings.weighted
    weights = _weigh(rotated, rotated.argsort()) if weighted else (rotated > 0) * np.int8(2)
    return BitProbes._make((*_list_terms(weights, weighted), rotated.shape[1], not weighted))


def level_probes(queries: Floats) -> NDArray[np.int16]:
    """Codes times `UNIT`, padded like the levels. Rounding running sums keeps them centred."""
    count, length = queries.shape
    sums = np.rint(np.cumsum(queries, axis=1, dtype=np.float64) * UNIT)
    probes = np.zeros((count, -(-length // LINE) * LINE), np.int16)
    probes[:, 0], probes[:, 1:length] = sums[:, 0], sums[:, 1:] - sums[:, :-1]
    return probes


@kernel
def _weigh(rotated: Floats, order: Rows) -> NDArray[np.int8]:
    """Signed weights. `order` sorts each probe, so every weight is given to whole groups."""
    count, bits = rotated.shape
    weights = np.empty((count, bits), np.int8)
    for probe in range(count):
        values, energy = rotated[probe], 0.0
        for bit in range(bits):
            energy += values[bit] * values[bit]
        for first in range(0, bits, GROUP):
            mean, steps = 0.0, 0
            for term in range(first, first + GROUP):
                mean += values[order[probe, term]] / GROUP
            for step in STEPS:
                steps += abs(mean) > step * np.sqrt(energy / bits)
            for term in range(first, first + GROUP):
                weights[probe, order[probe, term]] = (1 << steps >> 1) * (1 if mean > 0 else -1)
    return weights


@kernel
def _list_terms(weights: NDArray[np.int8], weighted: bool) -> tuple:
    """The planes of each weight in the order of memory, with the negative weights first."""
    count, bits = weights.shape
    starts, negatives = np.zeros((count, bits + 1), np.int64), np.zeros(count, np.int64)
    shifts = np.zeros((count, bits // GROUP + 1), np.int64)
    gains, offsets = np.zeros(count, np.float32), np.zeros(count, np.float32)
    for probe in range(count):
        terms = total = squares = 0
        for sign in (-1, 1):
            for shift in range(len(STEPS)):
                first = terms
                for bit in range(bits):
                    starts[probe, terms] = bit * BLOCK_WORDS
                    terms += weights[probe, bit] == sign << shift
                total += (terms - first) << shift
                squares += (terms - first) << 2 * shift
                while terms % GROUP:
                    starts[probe, terms], terms = bits * BLOCK_WORDS, terms + 1
                for group in range(first // GROUP, terms // GROUP):
                    shifts[probe, group] = shift
            if sign < 0:  # the kernel subtracts these from the next number that is all ones
                negatives[probe], complement = terms // GROUP, 0
                while complement < total:
                    complement = 2 * complement + 1
                total = 2 * complement - total
        shifts[probe, terms // GROUP] = -1
        norm = np.sqrt(max(squares, 1) * bits) if weighted else bits
        gains[probe], offsets[probe] = 2 / norm, -(total if weighted else total + bits) / norm
    return starts, negatives, shifts, gains, offsets
