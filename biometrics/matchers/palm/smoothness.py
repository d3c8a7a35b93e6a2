"""Blurred palms have fewer independent cells, so two strangers' codes agree more by chance."""

import numpy as np

from ...arrays import Floats, Rows, Template, Templates
from ...kernels.compiling import helper, kernel
from ...kernels.simd import popcount, read_only
from .comparison import CODE_BYTES

# Fitted to the top thousandth of strangers' scores among blurred, shaken and overexposed palms.
ORDINARY = 0.015  # the product of two sharp codes' correlations between neighbouring cells
GROWTH = 4.1


def chance_factors(probe: Template, templates: Templates, rows: Rows) -> Floats:
    """How many times higher than usual a stranger scores in each pair: 1 for sharp palms."""
    factors = np.empty(len(rows), np.float32)
    _chance_factors(read_only(probe), read_only(templates), read_only(rows), factors)
    return factors


@kernel
def _chance_factors(probe: Template, templates: Templates, rows: Rows, factors: Floats) -> None:
    down, across = _neighbour_correlations(probe)
    for number, row in enumerate(rows):
        their_down, their_across = _neighbour_correlations(templates[row])
        shared = (down * their_down + across * their_across) / 2
        factors[number] = 1 + GROWTH * max(shared - ORDINARY, 0)


@helper
def _neighbour_correlations(template: Template) -> tuple[float, float]:
    words = template[-CODE_BYTES:].view(np.uint32)  # each holds 4 rows of 8 cells
    down = across = 0
    for word in words:
        down += popcount((word ^ word >> 8) & 0x00FFFFFF)
        across += popcount((word ^ word >> 1) & 0x7F7F7F7F)
    return 1 - 2 * down / (24 * len(words)), 1 - 2 * across / (28 * len(words))
