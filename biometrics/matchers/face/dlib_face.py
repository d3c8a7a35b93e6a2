"""The default face matcher: dlib's ResNet, run by ONNX Runtime."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from ...arrays import Floats, Templates
from ..embeddings import pack, packed_bytes
from ..model_files import cached_file, onnx_session
from ..model_list import DLIB_LANDMARKS, DLIB_RESNET
from .alignment import CHIP_CORNER, CHIP_SIDE
from .matcher import FaceMatcher

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

# The embedding is the mean over views of the chip: (pixels added to each edge, mirrored).
# Each costs 3 ms, and more than these four gained nothing.
VIEWS = ((-4, False), (0, True), (0, False), (4, True))


class DlibFaceMatcher(FaceMatcher):
    name = "dlib-face"
    version = "1"
    length = 128
    template_bytes = packed_bytes(length)
    models = (DLIB_LANDMARKS, DLIB_RESNET)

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
        """Random directions. They resemble no face, but as references they span all faces."""
        return pack(np.random.default_rng(seed).standard_normal((count, self.length), np.float32))

    @cached_property
    def _session(self) -> "InferenceSession":
        def build(path: Path) -> None:
            from .dlib_resnet import convert

            convert(self.model_paths[DLIB_RESNET], path)

        return onnx_session(cached_file(f"dlib-resnet-{DLIB_RESNET.sha256[:12]}-1.onnx", build))
