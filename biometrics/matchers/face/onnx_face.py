"""A face matcher around the user's own ONNX embedding model, such as SFace or an ArcFace."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from ...arrays import Floats
from ...errors import ModelError
from ..embeddings import packed_bytes
from ..model_files import file_hash, hub_file, onnx_session, supplied_file
from .alignment import FEATURES, cut, fit_placement
from .matcher import FaceMatcher

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

SIDE = 112
# Where these models expect the eyes' centres, the tip of the nose and the corners of the mouth.
ARCFACE_FEATURES = np.array(
    [38.29 + 51.70j, 73.53 + 51.50j, 56.03 + 71.74j, 41.55 + 92.37j, 70.73 + 92.20j]
)
ARITHMETIC = {"Add", "Sub", "Mul", "Div", "QLinearAdd", "QLinearMul"}
LAYERS = ("Conv", "Gemm", "MatMul")


class OnnxFaceMatcher(FaceMatcher):
    """`argument` is a file, a folder with one, a name in IDSIEVE_MODELS or hf://OWNER/REPO/FILE."""

    name = "onnx-face"

    def __init__(self, argument: str = "") -> None:
        if not argument:
            raise ModelError("name a model, as onnx-face:PATH or onnx-face:hf://OWNER/REPO/FILE")
        self._argument = argument

    @cached_property
    def version(self) -> str:  # type: ignore[override]
        return f"1-{file_hash(self._path)[:16]}"

    @cached_property
    def length(self) -> int:  # type: ignore[override]
        return len(self._run(np.full((SIDE, SIDE, 3), 128, np.uint8)))

    @cached_property
    def template_bytes(self) -> int:  # type: ignore[override]
        return packed_bytes(self.length)

    def embed(self, portrait: Image.Image) -> Floats:
        chip = arcface_chip(portrait)
        return self._run(chip) + self._run(chip[:, ::-1])

    def _run(self, chip: np.ndarray) -> Floats:
        """One chip at a time, since many models fix their batch size at 1."""
        levels = chip.astype(np.float32)
        if not self._scales_input:
            levels = levels / 127.5 - 1
        try:
            entry = self._session.get_inputs()[0]
            if entry.shape[-1] != 3:
                levels = levels.transpose(2, 0, 1)
            output = self._session.run(None, {entry.name: np.ascontiguousarray(levels[None])})[0]
            embedding = np.asarray(output, np.float32).squeeze()
            if embedding.ndim != 1 or not np.isfinite(embedding).all():
                raise ValueError("its output is not one finite vector")
        except ModelError:
            raise
        except Exception as error:  # onnxruntime's errors share no base class
            raise ModelError(
                f"{self._path} must turn one 112x112 RGB face, as float32, into a vector ({error})"
            ) from error
        return embedding

    @cached_property
    def _session(self) -> "InferenceSession":
        return onnx_session(self._path)

    @cached_property
    def _scales_input(self) -> bool:
        """Whether the graph takes levels from 0 to 255, as SFace does, rather than -1 to 1.

        Such a graph does arithmetic on its input before its first layer.
        """
        import onnx

        try:
            graph = onnx.load(self._path, "protobuf", load_external_data=False).graph
        except Exception as error:  # protobuf's own, or any of the file's
            raise ModelError(f"{self._path} is not an ONNX model; replace it ({error})") from error
        if any(tensor.external_data for tensor in graph.initializer):
            # The version would not notice a change to those files.
            raise ModelError(f"{self._path} keeps its weights in other files; export it as one")
        early = {entry.name for entry in graph.input} - {fixed.name for fixed in graph.initializer}
        for node in graph.node:
            if early.intersection(node.input) and node.op_type != "Shape":
                if node.op_type in ARITHMETIC:
                    return True
                if any(layer in node.op_type for layer in LAYERS):
                    break
                early.update(node.output)
        return False

    @cached_property
    def _path(self) -> Path:
        if self._argument.startswith("hf://"):
            return hub_file(self._argument)
        path = supplied_file(self._argument) or Path(self._argument).expanduser()
        if path.is_dir():
            found = list(path.glob("*.onnx"))
            if len(found) != 1:
                raise ModelError(f"{path} holds {len(found)} .onnx files; name the one to use")
            return found[0]
        if not path.exists():
            raise ModelError(
                f"there is no model {self._argument}; give its full path, "
                "or put it in a folder and set IDSIEVE_MODELS to that folder"
            )
        return path


def arcface_chip(portrait: Image.Image) -> np.ndarray:
    """(112, 112, 3) RGB. Cut at twice the size and halved, so that fine detail does not alias."""
    placement = fit_placement(2 * (ARCFACE_FEATURES + (0.5 + 0.5j)), FEATURES)
    return np.asarray(cut(portrait, placement, (2 * SIDE, 2 * SIDE)).reduce(2))
