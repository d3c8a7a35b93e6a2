"""Runs the YuNet detector, and reads its cells as faces."""

from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...arrays import Pixels
from ..model_files import cached_file, find_models, onnx_session
from ..model_list import YUNET

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

CONVERSION = "yunet-1.onnx"  # renamed whenever the graph changes
STRIDES = (8, 16, 32)
MOST_FACES = 50


class Found(NamedTuple):
    """Positions are complex numbers, x + iy, in pixels from the image's top left corner."""

    centre: complex
    size: float  # the geometric mean of its box's sides
    points: np.ndarray  # the eyes, the tip of the nose and the mouth's corners, left one first
    score: float


def detect(images: Pixels, lowest: float) -> list[list[Found]]:
    """The faces that score `lowest` or more in each of (n, rows, columns, 3) RGB, surest first."""
    count, height, width, _ = images.shape
    planes = np.zeros((count, 3, height + -height % 32, width + -width % 32), np.float32)
    planes[:, :, :height, :width] = images.transpose(0, 3, 1, 2)
    levels = _session().run(None, {"images": planes})
    cells = np.concatenate([level.reshape(count, -1, 16) for level in levels], axis=1)
    places, strides = _grid(*planes.shape[2:])
    scores = np.prod(1 + np.exp(-cells[..., :2].clip(-30)), axis=2) ** -0.5
    faces = []
    for own, score in zip(cells, scores, strict=True):
        kept = np.flatnonzero(score >= lowest)
        pairs, stride = own[kept].view(np.complex64), strides[kept]
        points = (places[kept, None] + pairs[:, [1, 3, 4, 5, 6, 7]]) * stride[:, None]
        sizes = np.exp((pairs[:, 2].real + pairs[:, 2].imag) / 2) * stride
        faces.append(_merged(points, sizes, score[kept]))
    return faces


def _merged(points: np.ndarray, sizes: np.ndarray, scores: np.ndarray) -> list[Found]:
    """Several cells see each face, and the mean of the surest is steadier than the best alone."""
    faces: list[Found] = []
    while len(scores) and len(faces) < MOST_FACES:
        best = scores.argmax()
        near = abs(points[:, 0] - points[best, 0]) < np.maximum(sizes, sizes[best]) / 2
        near &= abs(np.log(sizes / sizes[best])) < np.log(2)
        weights = near * (scores / scores[best]) ** 16
        weights /= weights.sum()
        mean = weights @ points
        faces.append(Found(complex(mean[0]), float(weights @ sizes), mean[1:], float(scores[best])))
        points, sizes, scores = points[~near], sizes[~near], scores[~near]
    return faces


@lru_cache(maxsize=8)
def _grid(height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's column and row, and its stride."""
    levels = [np.arange(width // n) + 1j * np.arange(height // n)[:, None] for n in STRIDES]
    strides = np.repeat(STRIDES, [level.size for level in levels])
    return np.concatenate(levels, axis=None), strides


@cache
def _session() -> "InferenceSession":
    [source] = find_models([YUNET])

    def build(path: Path) -> None:
        from .yunet_graph import convert

        convert(source, STRIDES, path)

    return onnx_session(cached_file(CONVERSION, build))
