"""Finds minutiae with the LEADER network, under ONNX Runtime."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...arrays import Pixels
from ...errors import ModelError
from ...formats.minutiae import BIFURCATION, ENDING, Minutiae
from ...models import cached_file, onnx_session

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

GRAPH = "leader-1.onnx"  # renamed whenever leader_graph.py changes what it writes
MIN_CONFIDENCE = 0.2
SIDE_STEP = 32  # the network halves the image five times


def find_minutiae(pixels: Pixels) -> Minutiae:
    """The minutiae of dark ridges at 500 dpi, surest first, with the confidence as quality."""
    height, width = pixels.shape
    padding = [(0, -height % SIDE_STEP), (0, -width % SIDE_STEP)]
    image = np.pad(pixels, padding, constant_values=pixels[0, 0]).astype(np.float32)
    points, confidence, direction, ending = _session().run(None, {"image": image})
    y, x = points.T
    order = np.argsort(-confidence, kind="stable")
    order = order[((order > 0) & (y[order] < height) & (x[order] < width))]
    phase = y[order] % 2 * 2 + x[order] % 2
    cos, sin = direction.reshape(-1, 4, 2)[order, phase].T
    return Minutiae(
        x=x[order].astype(np.float32),
        y=y[order].astype(np.float32),
        angle=np.arctan2(sin, cos) % np.float32(2 * np.pi),
        kind=np.where(ending.reshape(-1, 4)[order, phase] >= 0, ENDING, BIFURCATION).astype("u1"),
        quality=confidence[order],
        width=width,
        height=height,
    )


@cache
def _session() -> "InferenceSession":
    return onnx_session(cached_file(GRAPH, _build))


def _build(target: Path) -> None:
    from .leader_graph import write_graph

    write_graph(weights_file(), target, MIN_CONFIDENCE)


def weights_file() -> Path:
    package = find_spec("pyfing")  # importing it would need Keras
    if not package or not package.origin:
        raise ModelError("the fingerprint model is missing; run: pip install pyfing==0.7.3")
    return Path(package.origin).with_name("models") / "LEADER.weights.h5"
