"""Runs SFace (Zhong and others, arXiv 2205.12010), a MobileNet, with its matrices in bytes.

Matrices are nearly all of its work, and ONNX Runtime multiplies bytes two to four times as fast
as floats. It is slow on the layers between them, which `sface_layers` computes.
"""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...arrays import Floats, Pixels
from ..model_files import cached_file, find_models, onnx_session
from ..model_list import SFACE
from .sface_layers import STEM_UNIT, ZERO, filter_layer, stem

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

CONVERSION = "sface-1.npz"  # renamed whenever the arrays change
STRIDES = (1, 2, 1, 2, 1, 2, 1, 1, 1, 1, 1, 2, 1)


def embed_chips(chips: Pixels) -> tuple[Floats, Floats]:
    """(n, 112, 112, 3) RGB to (n, 128), and how strongly each of 7x7 places answered."""
    arrays, matrices = _network()

    def multiply(name: str, levels: np.ndarray) -> np.ndarray:
        return matrices[name].run(None, {"levels": levels})[0]

    count, side = chips.shape[:2]
    padded = np.zeros((count, side + 2, side + 2, 3), np.float32)
    np.subtract(chips, arrays["centre"], out=padded[:, 1:-1, 1:-1])
    products = stem(padded, arrays["stem"])
    units = np.full(len(products), STEM_UNIT, np.float32)
    for number, stride in enumerate(STRIDES):
        levels, units = filter_layer(products, units, arrays[f"table{number}"], side, stride)
        products, side = multiply(f"matrix{number}", levels), side // stride
    gain, bias, slope = arrays["last"]
    values = products.astype(np.float32) * units[:, None] * gain + bias
    values = (np.maximum(values, 0) + np.minimum(values, 0) * slope).reshape(count, -1)
    units = np.abs(values).max(axis=1, keepdims=True) / 127
    products = multiply("dense", (values / units + (ZERO + 0.5)).astype(np.uint8))
    places = values.reshape(count, side, side, -1)
    strengths = np.sqrt(np.vecdot(places, places) / len(gain))
    return products.astype(np.float32) * units * arrays["gain"] + arrays["bias"], strengths


@cache
def _network() -> tuple[dict[str, Floats], dict[str, "InferenceSession"]]:
    [source] = find_models([SFACE])

    def build(path: Path) -> None:
        from .sface_weights import convert

        convert(source, path)

    arrays, matrices = {}, {}
    with np.load(cached_file(CONVERSION, build)) as stored:
        for name, array in stored.items():
            if array.dtype == np.uint8:
                matrices[name] = onnx_session(array.tobytes())
            else:
                arrays[name] = np.ascontiguousarray(array, np.float32)
    return arrays, matrices
