"""Faces by dlib's HOG detector, landmarks and ResNet. The ResNet is run by ONNX Runtime."""

from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from ....arrays import Floats, Templates
from ....errors import ModelError
from ....formats.images import decode_image
from ....samples import Extraction, Sample
from ...embeddings import EmbeddingMatcher, pack, packed_bytes, random_directions
from ...model_files import cached_file, find_models, onnx_session
from ...model_list import DLIB_LANDMARKS, DLIB_RESNET
from ..geometry import PORTRAIT_SIZE, cut
from ..photos import LONGEST_SIDE, exposed, exposure, kept_crop
from ..subject import choose_subject, most_prominent
from .detection import FAINT, HogFace, find_faces
from .landmarks import CHIP_CORNER, CHIP_SIDE, place_face

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

# The embedding is the mean over views of the chip: (pixels added to each edge, mirrored).
# Each costs 3 ms, and more than these four gained nothing.
VIEWS = ((-4, False), (0, True), (0, False), (4, True))
FULL_QUALITY_SIZE = 100
FULL_QUALITY_SCORE = 1.7  # the detector's median on photos of the press


class DlibFaceMatcher(EmbeddingMatcher):
    """Its templates are compared without dlib, so a gallery can be opened and moved without it."""

    name, version, modality = "dlib-face", "1", "face"
    length = 128
    template_bytes = packed_bytes(length)
    successor = "sface"

    def extract(self, sample: Sample) -> Extraction:
        predictor, _ = self.model_paths
        decoded = decode_image(sample.data, "RGB", LONGEST_SIDE)
        photo = Image.fromarray(decoded.pixels)
        grey = photo.convert("L")
        faces = find_faces(grey)
        if sample.kept:  # it holds a face, so if none is detected it is taken to fill the frame
            whole = HogFace(complex(*grey.size) / 2, min(grey.size), 1, FAINT)
            face = most_prominent(faces or [whole], grey.size)
        else:
            face = choose_subject(faces, grey, sample.pick, decoded.scale)
        if sample.kept and photo.size == PORTRAIT_SIZE:
            portrait, crop = photo, sample.data
        else:
            gamma = exposure(grey, face)
            placement = place_face(exposed(grey, gamma), face, predictor)
            portrait = exposed(cut(photo, placement, PORTRAIT_SIZE), gamma)
            crop = kept_crop(portrait)
        return Extraction(pack(self.embed(portrait)[None]).tobytes(), crop, _quality(face))

    def embed(self, portrait: Image.Image) -> Floats:
        left, top = CHIP_CORNER
        chips = []
        for extra, mirrored in VIEWS:
            box = left - extra, top - extra, left + CHIP_SIDE + extra, top + CHIP_SIDE + extra
            chip = np.asarray(portrait.resize((CHIP_SIDE,) * 2, Image.Resampling.BICUBIC, box))
            chips.append(chip[:, ::-1] if mirrored else chip)
        return self.embed_chips(np.array(chips)).mean(axis=0)

    def embed_chips(self, chips: np.ndarray) -> Floats:
        """(n, 150, 150, 3) RGB to (n, 128), as dlib's `compute_face_descriptor` gives."""
        planes = np.ascontiguousarray(chips.transpose(0, 3, 1, 2), np.float32)
        return self._session.run(None, {"chips": planes})[0]

    def generate(self, count: int, seed: int) -> Templates:
        return pack(random_directions(count, self.length, seed))

    def lacks(self) -> str | None:
        if find_spec("dlib"):
            return None
        return "the gallery's matcher needs dlib; install it with `pip install dlib-bin`"

    @cached_property
    def model_paths(self) -> list[Path]:
        if lack := self.lacks():
            raise ModelError(lack, "no_dlib")
        return find_models([DLIB_LANDMARKS, DLIB_RESNET])

    @cached_property
    def _session(self) -> "InferenceSession":
        def build(path: Path) -> None:
            from .resnet import convert

            convert(self.model_paths[1], path)

        return onnx_session(cached_file(f"dlib-resnet-{DLIB_RESNET.sha256[:12]}-1.onnx", build))


def _quality(face: HogFace) -> float:
    clarity = (face.score - FAINT) / (FULL_QUALITY_SCORE - FAINT)
    return min(clarity, 1.0) * min(face.size / FULL_QUALITY_SIZE, 1.0)
