"""Finds hands and their joints, with the two networks of Zhang et al., "MediaPipe Hands" (2020)."""

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from ..model_files import find_models, onnx_session
from ..model_list import HAND_LANDMARKS, PALM_DETECTOR
from .views import Photo, View

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

MODELS = (PALM_DETECTOR, HAND_LANDMARKS)
DETECTOR_SIDE, JOINTS_SIDE = 192, 224
WRIST, INDEX, MIDDLE, RING, LITTLE = 0, 5, 9, 13, 17  # a finger's knuckle; its joints follow
THUMB_TIP = 4
KNUCKLES = [INDEX, MIDDLE, RING, LITTLE]
STEADY = 0.07  # a wobble: open hands had 0.04 or less, and misread ones 0.085 or more
SKIN_TINT = np.array([1, 0.78, 0.68], np.float32).reshape(3, 1, 1)  # for grey photos
_FIRM = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]  # the joints that frame a hand
_ANCHORS = np.concatenate(
    [
        np.repeat((np.mgrid[:cells, :cells][::-1].reshape(2, -1).T + 0.5) / cells, boxes, axis=0)
        for cells, boxes in ((24, 2), (12, 6))
    ]
)


@dataclass(frozen=True)
class Hand:
    joints: np.ndarray  # (21,) places in the photo
    presence: float  # how surely it is a hand, from 0 to 1
    rightness: float  # how surely it is a right hand, in a photo that is not mirrored
    wobble: float = 0  # the mean distance between two readings' joints, over `size`

    @property
    def axis(self) -> complex:
        return self.joints[MIDDLE] - self.joints[WRIST]

    @property
    def size(self) -> float:
        return abs(self.axis)

    @property
    def breadth(self) -> float:
        """Across the knuckles, over `size`. Positive for a right palm, or a left hand's back."""
        return ((self.joints[INDEX] - self.joints[LITTLE]) / self.axis).imag

    @property
    def middle(self) -> complex:
        return (self.joints[MIDDLE] + self.joints[WRIST]) / 2

    @property
    def view(self) -> View:
        """The square in which the network expects this hand."""
        up = self.joints[[INDEX, RING, MIDDLE, MIDDLE]].mean() - self.joints[WRIST]
        up /= abs(up)
        turned = self.joints[_FIRM] / up
        low, high = (complex(edge(turned.real), edge(turned.imag)) for edge in (np.min, np.max))
        length, width = (high - low).real, (high - low).imag
        return View(((low + high) / 2 + 0.1 * length) * up, 2 * max(length, width) * up)


def spot_hands(photo: Photo, view: View, least: float, most: int) -> list[View]:
    """The likeliest places of hands in a view, of which the detector's belief is at `least` so."""
    boxes, logits = _run(networks()[0], photo.show(view, DETECTOR_SIDE))
    beliefs, boxes = (1 + np.tanh(logits[:, 0] / 2)) / 2, boxes.reshape(-1, 9, 2) / DETECTOR_SIDE
    places = view.place(*(boxes + _ANCHORS[:, None]).transpose(2, 0, 1))
    sizes = boxes[:, 1].max(axis=1) * abs(view.up)
    found: list[View] = []
    while len(found) < most and beliefs[best := beliefs.argmax()] >= least and sizes[best] > 1:
        near = np.abs(places[:, 0] - places[best, 0]) < sizes[best] / 2
        weights = np.where(near & (beliefs >= beliefs[best] / 2), beliefs, 0)
        centre, _, wrist, _, middle, *_ = np.average(places, 0, weights)
        up = np.average(sizes, 0, weights) * np.exp(1j * np.angle(middle - wrist))
        found.append(View(centre + up / 2, 2.6 * up))
        beliefs = np.where(near, 0, beliefs)
    return found


def read_hand(photo: Photo, view: View) -> Hand:
    flat, [presence], [rightness], _ = _run(networks()[1], photo.show(view, JOINTS_SIDE))
    x, y, _ = flat.reshape(-1, 3).T / JOINTS_SIDE
    rightness = 1 - rightness if view.mirrored else rightness
    return Hand(view.place(x, y), float(presence), float(rightness))


@cache
def networks() -> list["InferenceSession"]:
    paths = find_models(MODELS)
    from .tflite_graph import convert  # slow to import, and crops never need it

    return [onnx_session(convert(path)) for path in paths]


def _run(network: "InferenceSession", pixels: np.ndarray) -> list[np.ndarray]:
    planes = np.ascontiguousarray(pixels.transpose(2, 0, 1))
    image = planes[np.newaxis] / np.float32(max(planes.max(), 32))  # they learnt on well-lit skin
    if (planes[0] == planes[2]).all():
        image *= SKIN_TINT
    return [output[0] for output in network.run(None, {"image": image})]
