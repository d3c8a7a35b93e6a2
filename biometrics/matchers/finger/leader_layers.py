"""Keras's layers as ONNX nodes, in the forms that ONNX Runtime runs fastest.

Images are (batch, rows, columns, channels), and weights are laid out as Keras saves them.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import helper

from ..onnx_graph import Graph, tensor
from .leader_stems import NORM_EPSILON

CHANNELS_FIRST, CHANNELS_LAST = [0, 3, 1, 2], [0, 2, 3, 1]


class Layers(Graph):
    def row_by_row(self, layers: Callable[..., str], *images: str) -> str:
        """`layers(*images)` for one row at a time, so that wide layers stay in the cache."""
        outer, self.nodes, first = self.nodes, [], len(self.constants)
        rows = [f"{image}_row" for image in images]
        *inputs, output = (tensor(name, [None] * 2) for name in [*rows, layers(*rows)])
        body = helper.make_graph(self.nodes, "row", inputs, [output], self.constants[first:])
        self.nodes, self.constants = outer, self.constants[:first]
        stacks = [self.op("Squeeze", image, [0]) for image in images]
        return self.op(
            "Unsqueeze", self.op("Scan", *stacks, body=body, num_scan_inputs=len(rows)), [0]
        )

    def spatial(self, kind: str, x: str, *inputs: Any, **attributes: Any) -> str:
        """ONNX Runtime merges both transposes into the repacking that it does anyway."""
        x = self.op("Transpose", x, perm=CHANNELS_FIRST)
        return self.op("Transpose", self.op(kind, x, *inputs, **attributes), perm=CHANNELS_LAST)

    def conv(self, x: str, layer: list[np.ndarray], pad: int, spread: int = 1) -> str:
        kernel, bias = layer[0].transpose(3, 2, 0, 1), layer[1]
        return self.spatial("Conv", x, kernel, bias, pads=[pad] * 4, dilations=[spread] * 2)

    def depthwise(self, x: str, kernel: np.ndarray, pad: int) -> str:
        channels = kernel.shape[2]
        if spare := -channels % 4:  # any other count takes a path ten times slower
            x = self.op("Pad", x, [0, spare], "", [3])
            wider = np.pad(kernel, [(0, 0), (0, 0), (0, spare), (0, 0)])
            return self.op("Slice", self.depthwise(x, wider, pad), [0], [channels], [3])
        return self.spatial("Conv", x, kernel.transpose(2, 3, 0, 1), pads=[pad] * 4, group=channels)

    def dense(self, x: str, kernel: np.ndarray, bias: np.ndarray) -> str:
        return self.op("Add", self.op("MatMul", x, kernel[0, 0]), bias)

    def norm_dense(
        self, x: str, gain: np.ndarray, shift: np.ndarray, kernel: np.ndarray, bias: np.ndarray
    ) -> str:
        """Normalised channels sum to zero, so adding 1 to each lets the matrix carry the bias."""
        matrix, ones = gain[:, None] * kernel[0, 0], np.ones_like(gain)
        matrix = matrix - matrix.mean(axis=0) + (shift @ kernel[0, 0] + bias) / len(gain)
        x = self.op("LayerNormalization", x, ones, ones, epsilon=NORM_EPSILON)
        return self.op("MatMul", x, matrix)

    def halve(self, x: str, channels: int) -> str:
        """The largest of each 2x2 for the first half of the channels, and the mean for the rest."""
        halves = [
            self.op(
                "Slice",
                self.spatial(kind, x, kernel_shape=[2, 2], strides=[2, 2]),
                [start],
                [start + channels // 2],
                [3],
            )
            for kind, start in (("MaxPool", 0), ("AveragePool", channels // 2))
        ]
        return self.op("Concat", *halves, axis=3)

    def double(self, x: str) -> str:
        rounding = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return self.op("Resize", x, "", [1.0, 2.0, 2.0, 1.0], **rounding)
