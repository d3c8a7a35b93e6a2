"""Builds the LEADER minutiae network as an ONNX graph from its makers' Keras weights.

Cappelli and Ferrara, "LEADER", arXiv 2602.15493.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

LEVELS = 4
NORM_EPSILON = 1e-3  # Keras's default
BLOCK = 16  # ONNX Runtime's fast convolutions need whole blocks of channels
PATCH = 9  # a head's 3x3 cells, and the 7x7 filter under each


def read_weights(path: Path) -> dict[str, list[np.ndarray]]:
    with h5py.File(path) as file:
        groups = [layer["vars"] for layer in file["layers"].values() if len(layer["vars"])]
        return {g.attrs["name"]: [array[()] for array in g.values()] for g in groups}


class Builder:
    def __init__(self, weights):
        self.weights = weights
        self.nodes = []
        self.constants = []
        self.scope = ""

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        names = []
        for value in inputs:
            if not isinstance(value, str):
                array = np.asarray(value)
                array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
                value = f"constant{len(self.constants)}"
                self.constants.append(numpy_helper.from_array(array, value))
            names.append(value)
        name = f"{self.scope}/{kind}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [name], name, **attributes))
        return name

    def planar(self, kind, x, *inputs, **attributes):
        x = self.op("Transpose", x, perm=[0, 3, 1, 2])
        return self.op("Transpose", self.op(kind, x, *inputs, **attributes), perm=[0, 2, 3, 1])

    def conv(self, x, kernel, *bias, dilation=1, pad=True):
        pads = [len(kernel) // 2 * dilation * pad] * 4
        kernel = kernel.transpose(3, 2, 0, 1)
        return self.planar("Conv", x, kernel, *bias, pads=pads, dilations=[dilation] * 2)

    def depthwise(self, x, kernel, pad=True):
        pads = [len(kernel) // 2 * pad] * 4
        return self.planar(
            "Conv", x, kernel.transpose(2, 3, 0, 1), pads=pads, group=kernel.shape[2]
        )

    def dense(self, x, matrix, bias):
        return self.op("Add", self.op("MatMul", x, matrix.reshape(matrix.shape[-2:])), bias)

    def norm(self, x, name):
        return self.op("LayerNormalization", x, *self.weights[f"{name}_ln"], epsilon=NORM_EPSILON)

    def pool(self, kind, x):
        return self.planar(kind, x, kernel_shape=[2, 2], strides=[2, 2])

    def stem(self, image, name, pool):
        self.scope = name
        near = self.conv(image, *self.weights[f"{name}_conv"])
        far = self.conv(image, *self.weights[f"{name}_dilated_conv"], dilation=2)
        return self.pool(
            pool, self.op("Gelu", self.norm(self.op("Concat", near, far, axis=3), name))
        )

    def separable(self, x, name):
        self.scope = name
        spatial, matrix, bias = self.weights[f"{name}_conv"]
        x = self.dense(self.depthwise(x, spatial), matrix, bias)
        return self.op("Gelu", self.norm(x, name)), len(bias)

    def bottleneck(self, x, name, pad=True):
        self.scope = name
        y = self.norm(self.depthwise(x, *self.weights[f"{name}_depthwise_conv"], pad), name)
        y = self.op("Gelu", self.dense(y, *self.weights[f"{name}_conv_exp"]))
        reduce, reduce_bias = self.weights[f"{name}_conv_red"]
        adjust, bias = self.weights[f"{name}_conv_adj"]
        if not pad:
            x = self.op("Slice", x, [3, 3], [-3, -3], [1, 2])
        y = self.dense(y, reduce @ adjust, reduce_bias @ adjust[0, 0] + bias)
        return self.op("Add", y, self.op("MatMul", x, adjust[0, 0])), len(bias)

    def hourglass(self, x, block, number):
        skips = []
        for level in range(LEVELS):
            x, width = block(x, f"enc{number}_{level}")
            skips.append(x)
            a = self.op("Slice", self.pool("MaxPool", x), [0], [width // 2], [3])
            b = self.op("Slice", self.pool("AveragePool", x), [width // 2], [width], [3])
            x = self.op("Concat", a, b, axis=3)
        for level in reversed(range(LEVELS)):
            x, _ = block(x, f"dec{number}_{level}")
            x = self.op(
                "Resize",
                x,
                "",
                [1.0, 2.0, 2.0, 1.0],
                coordinate_transformation_mode="asymmetric",
                nearest_mode="floor",
            )
            x = self.op("Concat", x, skips[level], axis=3)
        return x

    def attend(self, x):
        self.scope = "attention"
        views = [
            self.op("Gelu", self.conv(x, *self.weights[f"attention_conv_d{d}"], dilation=d))
            for d in (1, 3, 6)
        ]
        gate = self.dense(self.op("Concat", *views, axis=3), *self.weights["attention_s"])
        return self.op("Mul", x, self.op("Sigmoid", gate))

    def head(self, x, number, output, pad):
        name = f"head_{number}"
        x, _ = self.bottleneck(x, f"{name}_ibc", pad)
        x = self.norm(self.dense(x, *self.weights[f"{name}_conv1"]), name)
        x = self.op("Gelu", self.dense(x, *self.weights[f"{name}_conv2"]))
        kernel, bias = self.weights[f"head_conv_{output}"]
        phases = np.zeros((3, 3, 4, 2, 2, len(bias)))
        for row, column, i, j in np.ndindex(2, 2, 5, 5):
            phases[(row + i) // 2, (column + j) // 2, :, row, column] += kernel[i, j]
        return self.conv(x, phases.reshape(3, 3, 4, -1), np.tile(bias, 4), pad=pad)


def write_graph(weights: Path, target: Path, floor: float) -> None:
    g = Builder(read_weights(weights))
    op = g.op
    image = op("Unsqueeze", "image", [0, 3])
    x = g.attend(g.hourglass(g.stem(image, "stem0", "MaxPool"), g.separable, 0))
    x = op("Concat", x, g.stem(image, "stem1", "AveragePool"), axis=3)
    x = g.hourglass(x, g.bottleneck, 1)
    heat = op("Sigmoid", g.head(x, 0, "pos", True))
    g.scope = "peaks"
    heat = op("DepthToSpace", op("Transpose", heat, perm=[0, 3, 1, 2]), blocksize=2)
    heat = op("Conv", heat, g.weights["nms_Gaussian_blur"][0].reshape(1, 1, 5, 5), pads=[2] * 4)
    top = op("MaxPool", heat, kernel_shape=[7, 7], pads=[3] * 4)
    peaks = op("Squeeze", op("GreaterOrEqual", heat, op("Max", top, floor)), [0, 1])
    points = op("Transpose", op("NonZero", peaks))
    points = op("Concat", [[0, 0]], points, axis=0)
    confidence = op("GatherND", op("Squeeze", heat, [0, 1]), points)
    cells = op(
        "Add",
        op("Unsqueeze", op("Div", points, 2), [1, 2]),
        np.indices((PATCH, PATCH)).transpose(1, 2, 0),
    )
    padded = op("Pad", op("Squeeze", x, [0]), [4, 4, 0, 4, 4, 0])
    patches = op("GatherND", padded, cells)
    outputs = {
        "points": points,
        "confidence": confidence,
        "direction": g.head(patches, 1, "dir", False),
        "ending": g.head(patches, 2, "typ", False),
    }
    g.nodes += [helper.make_node("Identity", [v], [k]) for k, v in outputs.items()]
    graph = helper.make_graph(
        g.nodes,
        "LEADER",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["h", "w"])],
        [helper.make_empty_tensor_value_info(k) for k in outputs],
        g.constants,
    )
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9), target
    )
