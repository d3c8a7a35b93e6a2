"""Detection and embedding beside OpenCV's own classes, on one core, photo by photo in turn.

Both start from decoded pixels and embed the aligned face and its mirror image. OpenCV cannot load
the published SFace file, so it gets the same weights unpacked. It is told to take the middle face.
"""

import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from PIL import Image

from idsieve.biometrics.arrays import Floats, Pixels
from idsieve.biometrics.errors import BadSampleError
from idsieve.biometrics.matchers.face.detection import new_face
from idsieve.biometrics.matchers.face.own_model import convert
from idsieve.biometrics.matchers.face.photos import exposure
from idsieve.biometrics.matchers.face.sface import cut_views, without_common
from idsieve.biometrics.matchers.face.sface_network import embed_chips
from idsieve.biometrics.matchers.model_files import find_models
from idsieve.biometrics.matchers.model_list import SFACE, YUNET
from idsieve.biometrics.matchers.registry import load_matcher
from idsieve.biometrics.samples import Sample
from tests.support.faces import reporting_folders
from tests.support.models import supply_models

from .results import Result

NOBODY = np.zeros(128, np.float32)
WEBCAM = (640, 480)
SOME = 40  # photos, for the figures that need no accuracy


def ours(pixels: Pixels) -> Floats:
    photo = Image.fromarray(pixels)
    try:
        face = new_face(photo, None, 1)
    except BadSampleError:
        return NOBODY
    _, views = cut_views(photo, face, exposure(photo, face))
    return without_common(embed_chips(views)[0].sum(axis=0))


class OpenCV:
    def __init__(self) -> None:
        cv2.setNumThreads(1)
        detector, embedder = find_models([YUNET, SFACE])
        self.detector = cv2.FaceDetectorYN.create(str(detector), "", (250, 250), 0.6)
        with TemporaryDirectory() as folder:
            convert(embedder, unpacked := Path(folder, "sface.onnx"))
            self.recogniser = cv2.FaceRecognizerSF.create(str(unpacked), "")

    def __call__(self, pixels: Pixels) -> Floats:
        image, size = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), pixels.shape[1::-1]
        self.detector.setInputSize(size)
        _, faces = self.detector.detect(image)
        if faces is None:
            return NOBODY
        face = min(faces, key=lambda one: np.linalg.norm(2 * one[:2] + one[2:4] - size))
        chip = self.recogniser.alignCrop(image, face)
        return sum(self.recogniser.feature(view)[0] for view in (chip, cv2.flip(chip, 1)))


def _in_turn(peer: OpenCV, photos: list[Pixels]) -> tuple[np.ndarray, np.ndarray]:
    """Each side's mean milliseconds, and its vectors."""
    seconds, vectors = np.zeros(2), np.empty((2, len(photos), 128), np.float32)
    ours(photos[0]), peer(photos[0])
    for number, pixels in enumerate(photos):
        for side, embed in enumerate((ours, peer)):
            start = time.process_time()
            vectors[side, number] = embed(pixels)
            seconds[side] += time.process_time() - start
    return 1000 * seconds / len(photos), vectors


def _rank_1(vectors: Floats) -> float:
    vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    best = (vectors[1::2] @ vectors[::2].T).argmax(axis=1)
    return 100 * float(np.mean(best == np.arange(len(best))))


def run() -> Iterator[Result]:
    supply_models()
    paths = [folder / name for folder in reporting_folders() for name in ("00.jpg", "01.jpg")]
    images, peer = [Image.open(path).convert("RGB") for path in paths], OpenCV()
    against = f"OpenCV {cv2.__version__}, on {len(paths)} LFW photos"
    (own, theirs), vectors = _in_turn(peer, list(map(np.asarray, images)))
    yield Result("face-embedding", own, theirs, "ms", against)
    yield Result("face-rank-1-beside-opencv", *map(_rank_1, vectors), "%", against, False)
    larger = [np.asarray(image.resize(WEBCAM, box=(0, 31, 250, 219))) for image in images[:SOME]]
    yield Result("face-embedding-webcam", *_in_turn(peer, larger)[0], "ms", "OpenCV, at 640x480")
    start = time.process_time()
    for path in paths[:SOME]:
        load_matcher("sface").extract(Sample(path.read_bytes()))
    whole = 1000 * (time.process_time() - start) / SOME
    print(f"face: {whole:.1f} ms from file to template, with the quality and the kept portrait")
