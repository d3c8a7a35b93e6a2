"""Which model files this machine has, and fetching them before it goes offline."""

import shutil
from dataclasses import dataclass
from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path

from ...biometrics.errors import ModelError
from ...biometrics.matchers.model_files import file_hash, find_models, present_file
from ...biometrics.matchers.model_list import MODELS, ModelFile


class Presence(StrEnum):
    PRESENT = "present"
    MISSING = "missing"  # it is downloaded when it is first needed
    DAMAGED = "damaged"


@dataclass(frozen=True)
class Stocked:
    name: str
    use: str
    maker: str
    licence: str
    state: Presence
    path: str | None
    url: str
    sha256: str
    error: str | None = None  # why it could not be fetched


def list_models() -> list[Stocked]:
    return [_stocked(model) for model in MODELS]


def fetch_models(folder: Path | None = None) -> list[Stocked]:
    """Download what is missing and of use here, and copy all of it into `folder`, if given."""
    found = []
    for model in MODELS:
        try:
            if not model.extra or find_spec(model.extra):
                [path] = find_models([model])
                if folder:
                    _copy(path, folder / model.name, model)
            found.append(_stocked(model))
        except ModelError as error:
            found.append(_stocked(model, str(error)))
    return found


def _copy(source: Path, target: Path, model: ModelFile) -> None:
    if not target.exists() or file_hash(target) != model.sha256:
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)


def _stocked(model: ModelFile, error: str | None = None) -> Stocked:
    path, state = present_file(model), Presence.MISSING
    if path:
        state = Presence.PRESENT if file_hash(path) == model.sha256 else Presence.DAMAGED
    about = model.name, model.use, model.maker, model.licence
    return Stocked(*about, state, str(path) if path else None, model.url, model.sha256, error)
