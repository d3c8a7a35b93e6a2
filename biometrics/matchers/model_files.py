"""Model files: where they are found, where their conversions are kept, and how they are run."""

import bz2
import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs

from ..errors import ModelError
from .model_list import ModelFile

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

CONNECT_SECONDS = 3  # short, so that an offline machine hears at once what to do
READ_SECONDS = 30


def cache_folder() -> Path:
    return Path(os.environ.get("IDSIEVE_CACHE") or platformdirs.user_cache_dir("idsieve"))


def cached_file(name: str, build: Callable[[Path], None]) -> Path:
    """The file `name` in this user's cache, written by `build(path)` if it is not there yet.

    Processes that race each build their own copy, and a reader sees only a whole one.
    """
    folder = cache_folder()
    path = folder / name
    try:
        if not path.exists():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                unfinished = Path(scratch, name)
                build(unfinished)
                with unfinished.open("rb+") as file:
                    os.fsync(file.fileno())
                unfinished.replace(path)
    except OSError as error:
        raise ModelError(
            f"cannot write {name} to the cache ({error}); set IDSIEVE_CACHE to a writable folder"
        ) from error
    return path


def onnx_session(model: Path | bytes) -> "InferenceSession":
    """A session that computes on the calling thread alone. Several threads may share it."""
    # Only the variable, set before the import, stops the uploader and its device identifier.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no base class
        name = model if isinstance(model, Path) else f"a file in {cache_folder()}"
        raise ModelError(f"{name} is not a usable ONNX model; replace it ({error})") from error


def supplied_file(name: str) -> Path | None:
    """`name` in the folder that IDSIEVE_MODELS names, if it is there."""
    folder = os.environ.get("IDSIEVE_MODELS")
    return Path(folder, name) if folder and Path(folder, name).exists() else None


def file_hash(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise ModelError(f"cannot read the model {path}: {error.strerror}") from error


def present_file(model: ModelFile) -> Path | None:
    """Where the file is on this machine, if it is. Nothing is downloaded or checked."""
    folder = cache_folder()
    if model.package and (package := find_spec(model.package)) and package.origin:
        folder = Path(package.origin).with_name("models")  # the package itself is never imported
    path = folder / model.name
    return supplied_file(model.name) or (path if os.access(path, os.F_OK) else None)


def find_models(models: Sequence[ModelFile]) -> list[Path]:
    """Each file from this machine, or else from its maker, checked against its checksum."""
    paths = []
    for model in models:
        path = present_file(model) or cached_file(model.name, partial(_download, model, models))
        if file_hash(path) != model.sha256:
            raise ModelError(f"{path} is damaged, or another version; replace it from {model.url}")
        paths.append(path)
    return paths


def hub_file(address: str) -> Path:
    """The file at `hf://OWNER/REPO[@REVISION]/FILE`. The hub is asked only the first time."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    parts = re.fullmatch(r"hf://([^/]+/[^/@]+)(?:@([^/]+))?/(.+)", address)
    if not parts:
        raise ModelError(f"{address} does not have the form hf://OWNER/REPO/FILE")
    repository, revision, name = parts.groups()
    if supplied := supplied_file(Path(name).name):
        return supplied
    try:
        known = try_to_load_from_cache(repository, name, revision=revision)
        if isinstance(known, str):
            return Path(known)
        return Path(hf_hub_download(repository, name, revision=revision))
    except Exception as error:  # the hub's errors, or those of its HTTP library
        raise ModelError(
            f"{address} could not be downloaded ({type(error).__name__}). Check the address, "
            f"or put {Path(name).name} in a folder and set IDSIEVE_MODELS to that folder"
        ) from error


def _download(model: ModelFile, needed: Sequence[ModelFile], path: Path) -> None:
    import pooch

    if model.package:
        raise ModelError(f"the model {model.name} is missing; install {model.url}")
    try:
        pooch.HTTPDownloader(timeout=(CONNECT_SECONDS, READ_SECONDS))(model.url, path, None)
        if model.url.endswith(".bz2"):
            path.write_bytes(bz2.decompress(path.read_bytes()))
        if file_hash(path) != model.sha256:
            raise ValueError("it has the wrong checksum")
    except (OSError, ValueError) as error:
        cause = "no connection" if "Connect" in type(error).__name__ else str(error)
        missing = [file for file in needed if not present_file(file)]
        unpack = "unpack with bunzip2, " if model.url.endswith(".bz2") else ""
        raise ModelError(
            f"the model {model.name} is missing and could not be downloaded ({cause}). Fetch "
            f"{' and '.join(file.url for file in missing)}, {unpack}put "
            f"{' and '.join(file.name for file in missing)} in a folder, "
            "and set IDSIEVE_MODELS to that folder",
            "missing_model",
        ) from error
