"""Rewrites dlib's face recognition ResNet as an ONNX graph, which runs some 20 times faster.

The file's checksum is pinned, so its layers are known: only their numbers are read from it.
"""

from math import prod
from pathlib import Path

import numpy as np

from ....arrays import Floats
from ...onnx_graph import Graph
from .landmarks import CHIP_SIDE

CHANNEL_MEANS = (122.782, 117.001, 104.298)
BLOCKS = 14


def convert(source: Path, target: Path) -> None:
    """The graph takes `chips`, (n, 3, 150, 150) RGB from 0 to 255, and gives (n, 128)."""
    graph = _Graph(_Reader(source.read_bytes()))
    flow = graph.op("Sub", "chips", np.array(CHANNEL_MEANS, np.float32).reshape(3, 1, 1))
    flow = graph.op("Div", flow, np.array(256, np.float32))
    flow, channels, _ = graph.convolve(flow)
    flow = graph.op("MaxPool", graph.op("Relu", flow), kernel_shape=[3, 3], strides=[2, 2])
    side = 35
    for _ in range(BLOCKS):
        branch, widened, stride = graph.convolve(flow)
        branch, _, _ = graph.convolve(graph.op("Relu", branch))
        if stride == 2:
            # dlib adds tensors of unequal shapes as if the smaller were padded with zeros.
            flow = graph.op("AveragePool", flow, kernel_shape=[2, 2], strides=[2, 2])
            if widened > channels:
                flow = graph.op("Pad", flow, np.array([0, 0, 0, 0, 0, widened - channels, 0, 0]))
            if side % 2 == 0:
                branch = graph.op("Pad", branch, np.array([0, 0, 0, 0, 0, 0, 1, 1]))
            side, channels = side // 2, widened
        flow = graph.op("Relu", graph.op("Add", branch, flow))
    flow = graph.op("Flatten", graph.op("GlobalAveragePool", flow))
    flow = graph.op("MatMul", flow, graph.reader.projection())
    target.write_bytes(graph.to_bytes({"chips": [None, 3, CHIP_SIDE, CHIP_SIDE]}, {"vector": flow}))


class _Reader:
    """Walks forward through dlib's serialisation."""

    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def convolution(self) -> tuple[Floats, Floats, int, int]:
        """The next filters and biases, with their affine layer folded in; stride and padding."""
        self._skip_to(b"con_4")
        values = self._tensor()
        count, height, width, stride, _, padding = self._integers(6)
        self._skip_to(b"affine_")
        gains, offsets = self._tensor().reshape(2, count)
        filters = values[:-count].reshape(count, -1, height, width) * gains[:, None, None, None]
        return filters, values[-count:] * gains + offsets, stride, padding

    def projection(self) -> Floats:
        self._skip_to(b"fc_2")
        outputs, inputs = self._integers(2)
        return self._tensor().reshape(inputs, outputs)

    def _skip_to(self, layer: bytes) -> None:
        self.at = self.data.index(layer, self.at) + len(layer)

    def _integers(self, count: int) -> list[int]:
        """Each is a byte that gives its length, then its bytes, lowest first."""
        values = []
        for _ in range(count):
            end = self.at + 1 + self.data[self.at]
            values.append(int.from_bytes(self.data[self.at + 1 : end], "little"))
            self.at = end
        return values

    def _tensor(self) -> Floats:
        _, *shape = self._integers(5)
        values = np.frombuffer(self.data, "<f4", prod(shape), self.at)
        self.at += values.nbytes
        return values


class _Graph(Graph):
    def __init__(self, reader: _Reader) -> None:
        super().__init__()
        self.reader = reader

    def convolve(self, flow: str) -> tuple[str, int, int]:
        """Add the file's next convolution. Gives its output, channels and stride."""
        filters, biases, stride, padding = self.reader.convolution()
        output = self.op("Conv", flow, filters, biases, strides=[stride] * 2, pads=[padding] * 4)
        return output, len(filters), stride
