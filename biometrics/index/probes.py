"""Turns unquantised codes into what the scan kernels take."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..arrays import Floats
from .encoder import Encoder
from .table import BLOCK_WORDS, LINE

GROUP = 16  # planes that the kernel adds at once

# A probe's value weighs 0, 1, 2 or 4, by how many of these multiples of the values' root mean
# square it exceeds. Powers of two cost the kernel nothing, and these nearly are the best seven
# levels for normal values: they keep 98% of the correlation, and skip 22% of the planes.
STEPS = (0.28, 0.87, 1.61)

UNIT = 32767  # a probe of unit norm, as int16


class BitProbes(NamedTuple):
    """For each probe, the planes to add up. A row's score is `gain * total + offset`.

    That is the cosine between the probe's signed weights and the row's bits taken as +1 and -1;
    without weights, `1 - 2 * distance / bits`.
    """

    starts: NDArray[np.int64]  # (probes, terms) a plane's first word within its block
    flips: NDArray[np.int64]  # (probes, terms) -1 where zeros count in place of ones
    shifts: NDArray[np.int64]  # (probes, terms / GROUP) log2 of a group's weight; -1 ends the list
    gains: Floats  # (probes,)
    offsets: Floats  # (probes,)
    zero_plane: int
    from_zeros: bool  # totals start from the row's number of zero bits


def bit_probes(encoder: Encoder, queries: Floats, weighted: bool) -> BitProbes:
    rotated = encoder.rotate(queries)
    return BitProbes(*_list_terms(rotated, weighted), encoder.settings.bits, not weighted)


def level_probes(queries: Floats) -> NDArray[np.int16]:
    """Centred codes of unit norm, times `UNIT`, padded like a table's levels."""
    count, length = queries.shape
    probes = np.zeros((count, -(-length // LINE) * LINE), np.int16)
    probes[:, :length] = np.rint(queries * UNIT)
    return probes


@njit(nogil=True, cache=True)
def _list_terms(rotated: Floats, weighted: bool) -> tuple:
    """Without weights only the probe's ones are listed, which halves the bytes read, because

    agreements = 2 * (ones in common) + (the row's zeros) - (the probe's ones).
    """
    count, bits = rotated.shape
    groups = bits // GROUP + len(STEPS) + 1
    starts = np.empty((count, groups * GROUP), np.int64)
    flips = np.zeros((count, groups * GROUP), np.int64)
    shifts = np.empty((count, groups), np.int64)
    gains, offsets = np.empty(count, np.float32), np.empty(count, np.float32)
    for probe in range(count):
        values, energy = rotated[probe], 0.0
        for bit in range(bits):
            energy += values[bit] * values[bit]
        typical = np.sqrt(energy / bits)
        terms = total = squares = 0
        starts[probe], shifts[probe] = bits * BLOCK_WORDS, -1
        for shift in range(len(STEPS)):
            low = STEPS[shift] * typical
            high = STEPS[shift + 1] * typical if shift + 1 < len(STEPS) else np.inf
            for bit in range(bits):
                value = values[bit]
                if low < abs(value) <= high if weighted else shift == 1 and value > 0:
                    starts[probe, terms], flips[probe, terms] = bit * BLOCK_WORDS, -int(value < 0)
                    shifts[probe, terms // GROUP] = shift
                    terms, total, squares = terms + 1, total + (1 << shift), squares + 4**shift
            terms += -terms % GROUP
        norm = np.sqrt(max(squares, 1) * bits) if weighted else bits
        gains[probe], offsets[probe] = 2 / norm, -(total if weighted else total + bits) / norm
    return starts, flips, shifts, gains, offsets
