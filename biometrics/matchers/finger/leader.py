"""Finds minutiae with the LEADER network (Cappelli and Ferrara, arXiv 2602.15493)."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...arrays import Floats, Pixels
from ...formats.minutiae import BIFURCATION, ENDING, Minutiae
from ..model_files import cached_file, find_models, onnx_session
from ..model_list import LEADER
from .leader_stems import Weights, run_stems, stem_table

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

CONVERSION = "leader-3"  # renamed whenever the graph or the stems' table changes
MIN_CONFIDENCE = 0.2
SIDE_STEP = 32  # the network halves the image five times


def find_minutiae(pixels: Pixels) -> Minutiae:
    """The minutiae of dark ridges at 500 dpi, surest first, with the confidence as quality."""
    height, width = pixels.shape
    padding = [(0, -height % SIDE_STEP), (0, -width % SIDE_STEP)]
    padded = np.pad(pixels, padding, constant_values=pixels[0, 0])
    table, session = _network()
    points, confidence, direction, ending = session.run(None, run_stems(padded, table))
    y, x = points.T
    order = np.argsort(-confidence, kind="stable")
    order = order[(y[order] < height) & (x[order] < width)]
    pixel = y[order] % 2 * 2 + x[order] % 2
    cos, sin = direction.reshape(-1, 4, 2)[order, pixel].T
    is_ending = ending.reshape(-1, 4)[order, pixel] >= 0
    return Minutiae(
        x=x[order].astype(np.float32),
        y=y[order].astype(np.float32),
        angle=np.arctan2(sin, cos) % np.float32(2 * np.pi),
        kind=np.where(is_ending, ENDING, BIFURCATION).astype(np.uint8),
        quality=confidence[order].clip(0, 1),
        width=width,
        height=height,
    )


def read_weights() -> Weights:
    """The makers' weights, from IDSIEVE_MODELS or else from their package."""
    import h5py

    [path] = find_models([LEADER])
    with h5py.File(path) as file:
        layers = [layer["vars"] for layer in file["layers"].values() if len(layer["vars"])]
        return {layer.attrs["name"]: [array[()] for array in layer.values()] for layer in layers}


@cache
def _network() -> tuple[Floats, "InferenceSession"]:
    table = cached_file(f"{CONVERSION}.npy", lambda path: np.save(path, stem_table(read_weights())))
    return np.load(table), onnx_session(cached_file(f"{CONVERSION}.onnx", _convert))


def _convert(target: Path) -> None:
    from .leader_graph import write_graph

    write_graph(read_weights(), MIN_CONFIDENCE, target)
