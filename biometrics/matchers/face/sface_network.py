"""Runs SFace (Zhong and others, arXiv 2205.12010), a MobileNet, with its matrices in bytes.

Matrices are nearly all of its work, and ONNX Runtime multiplies bytes two to four times as fast
as floats. It is slow on the layers between them, which `sface_layers` computes.
"""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import TypeAlias

import numpy as np

from ...arrays import Floats, Pixels
from ..model_files import cached_file, find_models, onnx_session
from ..model_list import SFACE
from . import avx2_matrix
from .sface_layers import STEM_UNIT, filter_layer, last_layer, stem

Multiply: TypeAlias = Callable[[np.ndarray], np.ndarray]

CONVERSION = "sface-3.npz"  # renamed whenever the arrays change
STRIDES = (1, 2, 1, 2, 1, 2, 1, 1, 1, 1, 1, 2, 1)


def embed_chips(chips: Pixels) -> tuple[Floats, Floats]:
    """(n, 112, 112, 3) RGB to (n, 128), and how strongly each of 7x7 places answered."""
    arrays, matrices = _network(avx2_matrix.pays_here())
    count, side = chips.shape[:2]
    padded = np.zeros((count, side + 2, side + 2, 3), np.float32)
    np.subtract(chips, arrays["centre"], out=padded[:, 1:-1, 1:-1])
    products = stem(padded, arrays["stem"])
    units = np.full(len(products), STEM_UNIT, np.float32)
    for number, stride in enumerate(STRIDES):
        levels, units = filter_layer(products, units, arrays[f"table{number}"], side, stride)
        products, side = matrices[number](levels), side // stride
    levels, units, strengths = last_layer(products, units, arrays["last"], count)
    products, units, strengths = (
        matrices[-1](levels),
        units[:, None],
        strengths.reshape(-1, side, side),
    )
    return products.astype(np.float32) * units * arrays["gain"] + arrays["bias"], strengths


@cache
def _network(own_kernel: bool) -> tuple[dict[str, Floats], list[Multiply]]:
    [source] = find_models([SFACE])

    def build(path: Path) -> None:
        from .sface_weights import convert

        convert(source, path)

    with np.load(cached_file(CONVERSION, build)) as stored:
        numbers = range(len(STRIDES))
        names = "stem", "centre", "last", "gain", "bias", *(f"table{n}" for n in numbers)
        matrices = [
            partial(avx2_matrix.multiply, matrix=avx2_matrix.aligned(stored[f"arranged{n}"]))
            if own_kernel
            else _by_runtime(stored[f"graph{n}"])
            for n in numbers
        ]
        arrays = {name: np.ascontiguousarray(stored[name], np.float32) for name in names}
        return arrays, [*matrices, _by_runtime(stored["dense"])]


def _by_runtime(graph: np.ndarray) -> Multiply:
    session = onnx_session(graph.tobytes())
    return lambda levels: session.run(None, {"levels": levels})[0]
