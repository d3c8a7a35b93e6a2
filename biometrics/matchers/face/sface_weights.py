"""Converts SFace's file into the arrays that `sface_network` runs. Its checksum is pinned."""

from pathlib import Path

import numpy as np

from ...arrays import Floats
from ..onnx_graph import Graph, attributes_of, read_layers
from .avx2_matrix import arrange
from .sface_layers import ZERO

# Without VNNI, x86 adds two products of bytes in 16 bits, which larger weights would overflow.
LARGEST_WEIGHT = 63


def convert(source: Path, target: Path) -> None:
    """Normalisations are folded into the layers before them, and the matrices become bytes."""
    nodes, weights = read_layers(source)

    def of_kind(kind: str) -> list[list[Floats]]:
        return [[weights[n] for n in node.input[1:]] for node in nodes if node.op_type == kind]

    norms = []
    for node in (node for node in nodes if node.op_type == "BatchNormalization"):
        gain, shift, mean, variance = (weights[name] for name in node.input[1:])
        gain = gain / np.sqrt(variance + attributes_of(node)["epsilon"])
        norms.append((gain, shift - gain * mean))
    *norms, (last_gain, last_shift), (final_gain, final_shift) = norms
    layers = [
        (filters.reshape(len(gain), -1).T * gain, shift, slope.ravel())
        for [filters], (gain, shift), [slope] in zip(
            of_kind("Conv"), norms, of_kind("PRelu"), strict=True
        )
    ]
    [[centre]], [[spread]], [(dense, bias)] = of_kind("Sub"), of_kind("Mul"), of_kind("Gemm")
    arrays = {"stem": layers[0][0] * spread, "centre": centre}
    gain = np.ones_like(layers[0][1])
    for number, (mixing, spatial) in enumerate(zip(layers[:-1:2], layers[1::2], strict=True)):
        arrays[f"table{number}"] = np.vstack([*spatial, gain, *mixing[1:]])
        levels, gain = _in_bytes(layers[2 * number + 2][0])
        arrays[f"graph{number}"], arrays[f"arranged{number}"] = (
            _graph(levels),
            arrange(levels, ZERO),
        )
    arrays["last"] = np.vstack([gain, *layers[-1][1:]])
    dense = dense.reshape(len(bias), len(last_gain), -1).T * final_gain  # (places, channels, 128)
    arrays["bias"] = last_shift @ dense.sum(axis=0) + bias * final_gain + final_shift
    levels, arrays["gain"] = _in_bytes((dense * last_gain[:, None]).reshape(-1, len(bias)))
    arrays["dense"] = _graph(levels)
    np.savez(target, allow_pickle=False, **arrays)


def _in_bytes(matrix: Floats) -> tuple[np.ndarray, Floats]:
    """The matrix in whole numbers, and each column's unit."""
    units = np.abs(matrix).max(axis=0) / LARGEST_WEIGHT
    return np.rint(matrix / units).astype(np.int8), units


def _graph(matrix: np.ndarray) -> np.ndarray:
    """The bytes of an ONNX graph that multiplies by it."""
    graph = Graph()
    products = graph.op("MatMulInteger", "levels", matrix, np.uint8(ZERO))
    model = graph.to_bytes({"levels": [None, len(matrix)]}, {"products": products}, np.uint8)
    return np.frombuffer(model, np.uint8)
