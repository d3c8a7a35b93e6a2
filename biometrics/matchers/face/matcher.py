"""What the face matchers share: everything but the network that embeds a portrait."""

from abc import abstractmethod
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np
from PIL import Image

from ...arrays import Floats
from ...errors import BadSampleError
from ...formats.images import decode_image, encode_image
from ...samples import Extraction, Sample
from ..embeddings import EmbeddingMatcher, pack
from ..model_files import find_models
from ..model_list import DLIB_LANDMARKS, ModelFile
from .alignment import PORTRAIT_SIZE, cut, place_face
from .detection import FAINT, Face, find_faces
from .subject import choose_subject, most_prominent

LONGEST_SIDE = 1600
SMALLEST_FACE = 40  # pixels
DIM_LEVEL = 0.4  # of white; 1 in 10 well-exposed faces is a little darker
FULL_QUALITY_SIZE = 100
FULL_QUALITY_SCORE = 1.7  # the detector's median on photos of the press
KEPT_QUALITY = 88


class FaceMatcher(EmbeddingMatcher):
    """Finds the photo's subject, aligns a portrait of them, embeds it and keeps it."""

    modality = "face"
    models: ClassVar[tuple[ModelFile, ...]] = (DLIB_LANDMARKS,)

    @abstractmethod
    def embed(self, portrait: Image.Image) -> Floats:
        """An RGB portrait to (length,)."""

    @cached_property
    def model_paths(self) -> dict[ModelFile, Path]:
        return dict(zip(self.models, find_models(self.models), strict=True))

    def extract(self, sample: Sample) -> Extraction:
        predictor = self.model_paths[DLIB_LANDMARKS]
        decoded = decode_image(sample.data, "RGB", LONGEST_SIDE)
        photo = Image.fromarray(decoded.pixels)
        grey = photo.convert("L")
        face = _kept_face(grey) if sample.kept else _new_face(grey, sample.pick, decoded.scale)
        if sample.kept and photo.size == PORTRAIT_SIZE:
            portrait, crop = photo, sample.data
        else:
            curve = _exposure_curve(grey, face)
            placement = place_face(grey.point(curve), face, predictor)
            portrait = cut(photo, placement, PORTRAIT_SIZE).point(curve * 3)
            crop = encode_image(np.asarray(portrait), "JPEG", quality=KEPT_QUALITY)
        return Extraction(pack(self.embed(portrait)[None]).tobytes(), crop, _quality(face))


def _new_face(photo: Image.Image, pick: int | None, scale: float) -> Face:
    face = choose_subject(find_faces(photo), photo.size, pick, scale)
    if face.size < SMALLEST_FACE:
        raise BadSampleError(
            f"the face is only {face.size / scale:.0f} pixels wide and needs "
            f"{SMALLEST_FACE / scale:.0f}; use a closer or larger photo"
        )
    return face


def _kept_face(crop: Image.Image) -> Face:
    """A kept crop holds a face, so if none is detected it is taken to fill the frame."""
    whole = Face(complex(*crop.size) / 2, min(crop.size), 1, FAINT)
    return most_prominent(find_faces(crop) or [whole], crop.size)


def _exposure_curve(photo: Image.Image, face: Face) -> list[int]:
    """A gamma curve that lifts a dim face. Left dark, different people's faces embed alike."""
    level = np.asarray(face.middle_of(photo)).mean() / 255
    gamma = np.log(DIM_LEVEL) / np.log(np.clip(level, 0.01, DIM_LEVEL))
    return np.rint(255 * np.linspace(0, 1, 256) ** gamma).astype(int).tolist()


def _quality(face: Face) -> float:
    clarity = (face.score - FAINT) / (FULL_QUALITY_SCORE - FAINT)
    return min(clarity, 1.0) * min(face.size / FULL_QUALITY_SIZE, 1.0)
