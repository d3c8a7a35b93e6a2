"""LEADER's two first blocks, the only ones at full resolution.

Each is two 5x5 filter banks, a normalisation, a GELU and a 2x2 pooling. ONNX Runtime makes a pass
over memory for each of these; a few pixels at a time, they stay in the cache.
"""

from typing import Any, TypeAlias

import numpy as np
from numba import njit

from ...arrays import Floats, Pixels
from ...kernels.compiling import fast_kernel
from ...kernels.lanes import LANES, absolute, floats, load, maximum, minimum, root, store

Weights: TypeAlias = dict[str, list[np.ndarray]]  # by the layer's name, as Keras lays them out

NORM_EPSILON = 1e-3  # Keras's default
CONTEXT_CHANNELS = 16
BIAS, GAIN, SHIFT = 25, 26, 27  # the columns that follow a channel's 25 filter taps


def stem_table(weights: Weights) -> Floats:
    """One row for each channel of both stems: (48, 28)."""
    stems = []
    for name in ("stem0", "stem1"):
        banks = weights[f"{name}_conv"], weights[f"{name}_dilated_conv"]
        filters = np.hstack([np.vstack([kernel.reshape(25, -1), bias]) for kernel, bias in banks])
        stems.append(np.vstack([filters, *weights[f"{name}_ln"]]))
    return np.ascontiguousarray(np.hstack(stems).T)


def run_stems(pixels: Pixels, table: Floats) -> dict[str, Floats]:
    """The graph's inputs, (channels, height / 2, width / 2). The width is a multiple of LANES."""
    padded = np.pad(pixels, 4).astype(np.float32)
    return {
        "context": _stem(padded, table[:CONTEXT_CHANNELS], True),
        "detail": _stem(padded, table[CONTEXT_CHANNELS:], False),
    }


@njit(inline="always")
def _gelu(x: Any) -> Any:
    """By Abramowitz and Stegun's formula 7.1.28 for erf, which needs no exponential."""
    z = minimum(absolute(x), 8) * 0.5**0.5
    p = 0.0001520143 + z * (0.0002765672 + z * 0.0000430638)
    p = 1 + z * (0.0705230784 + z * (0.0422820123 + z * (0.0092705272 + z * p)))
    for _ in range(4):
        p = p * p
    return maximum(x, 0) - z * 0.5**0.5 / p


@fast_kernel
def _stem(padded: Floats, table: Floats, keep_largest: bool) -> Floats:
    channels, height, width = len(table), padded.shape[0] - 8, padded.shape[1] - 8
    pooled = np.empty((channels, height // 2, width // 2), np.float32)
    values = np.empty((channels, LANES), np.float32)
    rows = np.empty((channels, width), np.float32)
    for y in range(height):
        for x in range(0, width, LANES):
            mean, variance = floats(0), floats(0)
            for c in range(0, channels, 4):  # four channels share each load of pixels
                spread = 1 if c < channels // 2 else 2
                v0, v1, v2, v3 = floats(0), floats(0), floats(0), floats(0)
                for i in range(5):
                    for j in range(5):
                        pixels = load(padded, y + 4 + (i - 2) * spread, x + 4 + (j - 2) * spread)
                        tap = 5 * i + j
                        v0, v1 = v0 + table[c, tap] * pixels, v1 + table[c + 1, tap] * pixels
                        v2, v3 = v2 + table[c + 2, tap] * pixels, v3 + table[c + 3, tap] * pixels
                for row, value in enumerate((v0, v1, v2, v3), c):
                    store(values, row, 0, value + table[row, BIAS])
                    mean += (value + table[row, BIAS]) * (1 / channels)
            for c in range(channels):
                centred = load(values, c, 0) - mean
                variance += centred * centred
            scale = 1 / root(variance / channels + NORM_EPSILON)
            for c in range(channels):
                value = _gelu(
                    (load(values, c, 0) - mean) * scale * table[c, GAIN] + table[c, SHIFT]
                )
                if y % 2:
                    above = load(rows, c, x)
                    value = maximum(above, value) if keep_largest else above + value
                store(rows, c, x, value)
        for c in range(channels if y % 2 else 0):
            for x in range(width // 2):
                a, b = rows[c, 2 * x], rows[c, 2 * x + 1]
                pooled[c, y // 2, x] = max(a, b) if keep_largest else (a + b) * np.float32(0.25)
    return pooled
