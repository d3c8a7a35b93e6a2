"""Builds the LEADER network after its stems as an ONNX graph, from its makers' weights.

Cappelli and Ferrara, arXiv 2602.15493. The tests hold the network layer by layer as published;
every rearrangement here is exact but one, which moves a confidence by about 0.001.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.special import ndtr

from .leader_layers import CHANNELS_FIRST, CHANNELS_LAST, Layers
from .leader_stems import NORM_EPSILON, Weights

LEVELS = 4
LARGE_BLOCKS = ("enc1_0", "dec1_0", "head_0_ibc")
IDLE_UNITS = 80  # of 208: training left their weights near zero
PATCH = 9  # a head reads 3x3 cells at a minutia, each under a 7x7 filter


def write_graph(weights: Weights, min_confidence: float, target: Path) -> None:
    """The graph takes the two stems' outputs, `context` and `detail`, as (channels, rows, columns).

    It gives `points` (n, 2) as row and column, `confidence` (n,), and for each of the four
    pixels of a point's 2x2 cell, `direction` (n, 1, 1, 4 * 2) and `ending` (n, 1, 1, 4).
    """
    net = _Leader(_without_idle_units(weights))
    stems = ["context", "detail"]
    context, detail = (
        net.op("Transpose", net.op("Unsqueeze", stem, [0]), perm=CHANNELS_LAST) for stem in stems
    )
    context = net.attend(net.hourglass(context, net.separable, 0))
    features = net.hourglass(net.op("Concat", context, detail, axis=3), net.bottleneck, 1)
    points, confidence = net.peaks(net.head(features, 0, "pos", pad=True), min_confidence)
    patches = net.patches(features, points)
    outputs = {
        "points": points,
        "confidence": confidence,
        "direction": net.head(patches, 1, "dir", pad=False),
        "ending": net.head(patches, 2, "typ", pad=False),
    }
    target.write_bytes(net.to_bytes({stem: [None] * 3 for stem in stems}, outputs))


def _without_idle_units(weights: Weights) -> Weights:
    """Replace the position head's weakest wide units with their constant output."""
    name = "head_0_ibc"
    gain, shift = weights[f"{name}_ln"]
    (expand, bias), (reduce, total) = weights[f"{name}_conv_exp"], weights[f"{name}_conv_red"]
    into = gain[:, None] * expand[0, 0]
    onward = (reduce @ weights[f"{name}_conv_adj"][0] @ weights["head_0_conv1"][0])[0, 0]
    idle, used = np.split(
        np.argsort(into.std(axis=0) * np.linalg.norm(onward, axis=1)), [IDLE_UNITS]
    )
    resting = (shift @ expand[0, 0] + bias)[idle]
    total = total + (resting * ndtr(resting)) @ reduce[0, 0, idle]
    return weights | {
        f"{name}_conv_exp": [expand[..., used], bias[used]],
        f"{name}_conv_red": [reduce[:, :, used], total],
    }


class _Leader(Layers):
    """The network's blocks, under the names that its weights have."""

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.weights = weights

    def hourglass(self, x: str, block: Callable[[str, str], tuple[str, int]], number: int) -> str:
        skips = []
        for level in range(LEVELS):
            x, channels = block(x, f"enc{number}_{level}")
            skips.append(x)
            x = self.halve(x, channels)
        for level in reversed(range(LEVELS)):
            x, _ = block(x, f"dec{number}_{level}")
            x = self.op("Concat", self.double(x), skips[level], axis=3)
        return x

    def separable(self, x: str, name: str) -> tuple[str, int]:
        spatial, kernel, bias = self.weights[f"{name}_conv"]
        x = self.dense(self.depthwise(x, spatial, 2), kernel, bias)
        x = self.op("LayerNormalization", x, *self.weights[f"{name}_ln"], epsilon=NORM_EPSILON)
        return self.op("Gelu", x), len(bias)

    def bottleneck(self, x: str, name: str, pad: bool = True) -> tuple[str, int]:
        """The two linear layers after the wide one are folded into one, which is narrower."""
        weights = self.weights
        (reduce, shift), (adjust, bias) = weights[f"{name}_conv_red"], weights[f"{name}_conv_adj"]

        def pointwise(filtered: str, skip: str) -> str:
            wide = self.norm_dense(filtered, *weights[f"{name}_ln"], *weights[f"{name}_conv_exp"])
            narrow = self.op("MatMul", self.op("Gelu", wide), (reduce @ adjust)[0, 0])
            return self.op("Add", narrow, self.dense(skip, adjust, shift @ adjust[0, 0] + bias))

        filtered = self.depthwise(x, weights[f"{name}_depthwise_conv"][0], 3 * pad)
        skip = x if pad else self.op("Slice", x, [3, 3], [-3, -3], [1, 2])
        if name in LARGE_BLOCKS:
            return self.row_by_row(pointwise, filtered, skip), len(bias)
        return pointwise(filtered, skip), len(bias)

    def attend(self, x: str) -> str:
        views = [self.conv(x, self.weights[f"attention_conv_d{n}"], n, spread=n) for n in (1, 3, 6)]
        joined = self.op("Gelu", self.op("Concat", *views, axis=3))
        gate = self.op("Sigmoid", self.conv(joined, self.weights["attention_s"], pad=0))
        return self.op("Mul", x, gate)

    def head(self, x: str, number: int, output: str, pad: bool) -> str:
        """Stays at half resolution, and gives the four pixels of each cell as channels.

        A 5x5 filter over a doubled image is one of four 3x3 filters over the image itself.
        """
        name = f"head_{number}"
        x = self.dense(self.bottleneck(x, f"{name}_ibc", pad)[0], *self.weights[f"{name}_conv1"])
        x = self.norm_dense(x, *self.weights[f"{name}_ln"], *self.weights[f"{name}_conv2"])
        kernel, bias = self.weights[f"head_conv_{output}"]
        filters = np.zeros((3, 3, 4, 2, 2, len(bias)))
        for row, column, i, j in np.ndindex(2, 2, 5, 5):
            filters[(row + i) // 2, (column + j) // 2, :, row, column] += kernel[i, j]
        return self.conv(
            self.op("Gelu", x), [filters.reshape(3, 3, 4, -1), np.tile(bias, 4)], int(pad)
        )

    def peaks(self, cells: str, min_confidence: float) -> tuple[str, str]:
        heat = self.op("Transpose", self.op("Sigmoid", cells), perm=CHANNELS_FIRST)
        blur = self.weights["nms_Gaussian_blur"][0].reshape(1, 1, 5, 5)
        heat = self.op("Conv", self.op("DepthToSpace", heat, blocksize=2), blur, pads=[2] * 4)
        highest = self.op("MaxPool", heat, kernel_shape=[7, 7], pads=[3] * 4)
        is_peak = self.op("GreaterOrEqual", heat, self.op("Max", highest, min_confidence))
        points = self.op("Transpose", self.op("NonZero", is_peak))
        return self.op("Slice", points, [2], [4], [1]), self.op("GatherND", heat, points)

    def patches(self, features: str, points: str) -> str:
        """The cells around each point: direction and kind are not needed anywhere else."""
        corners = self.op("Unsqueeze", self.op("Div", points, 2), [1, 2])
        cells = self.op("Add", corners, np.indices((PATCH, PATCH)).transpose(1, 2, 0))
        padded = self.op("Pad", self.op("Squeeze", features, [0]), [PATCH // 2] * 4, "", [0, 1])
        return self.op("GatherND", padded, cells)
