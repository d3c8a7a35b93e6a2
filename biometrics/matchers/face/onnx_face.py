"""A face matcher around the user's own ONNX embedding model, such as SFace or an ArcFace."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...arrays import Floats, Pixels
from ...errors import ModelError
from ..model_files import cached_file, file_hash, hub_file, onnx_session, supplied_file
from .geometry import CHIP_SIDE
from .sface import SFaceMatcher

if TYPE_CHECKING:
    from onnxruntime import InferenceSession


class OnnxFaceMatcher(SFaceMatcher):
    """`argument` is a file, a folder with one, a name in IDSIEVE_MODELS or hf://OWNER/REPO/FILE.

    SFace still judges each face's quality, which other models' vectors may not tell.
    """

    name = "onnx-face"

    def __init__(self, argument: str = "") -> None:
        if not argument:
            raise ModelError("name a model, as onnx-face:PATH or onnx-face:hf://OWNER/REPO/FILE")
        self._argument = argument

    @cached_property
    def version(self) -> str:  # type: ignore[override]
        return f"2-{file_hash(self._path)[:16]}"

    @cached_property
    def length(self) -> int:  # type: ignore[override]
        return len(self._run(np.full((CHIP_SIDE, CHIP_SIDE, 3), 128, np.uint8)))

    def vector(self, views: Pixels, own: Floats) -> Floats:
        return np.sum([self._run(view) for view in views], axis=0)

    def _run(self, chip: np.ndarray) -> Floats:
        """One chip at a time, since many models fix their batch size at 1."""
        levels = chip.astype(np.float32)
        try:
            [entry] = self._session.get_inputs()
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
        return onnx_session(self._converted)

    @cached_property
    def _converted(self) -> Path:
        def build(path: Path) -> None:
            from .own_model import convert

            convert(self._path, path)

        return cached_file(f"onnx-face-{self.version}.onnx", build)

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
