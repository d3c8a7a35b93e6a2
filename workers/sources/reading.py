"""Reads a listed file."""

import stat
import unicodedata
from dataclasses import replace
from functools import lru_cache
from os.path import lexists
from pathlib import Path

from ...biometrics.errors import BadSampleError
from ...biometrics.samples import Entry, Rejected
from .entries import printable

MAX_FILE_BYTES = 100 * 10**6


def read_entry(entry: Entry) -> Entry | Rejected:
    """The entry with its bytes, which it may have come with."""
    named = replace(entry, path=printable(entry.path))
    try:
        data = _read_file(Path(entry.path)) if entry.data is None else entry.data
        _check_size(len(data))
    except BadSampleError as error:
        return named.rejected(error)
    return named.holding(data)


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        limit = MAX_FILE_BYTES // 10**6
        problem = f"the file is over the limit of {limit} MB; save a smaller copy"
        raise BadSampleError(problem, "too_large")
    if not size:
        raise BadSampleError("the file is empty; copy or capture it again")


def _read_file(path: Path) -> bytes:
    try:
        path = _as_on_disk(path)
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise BadSampleError("a folder, pipe or device, not a file; name a file")
        _check_size(status.st_size)
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError, ValueError):  # ValueError: a NUL in the path
        raise BadSampleError(
            "there is no such file; check the path (a manifest's start at its own folder)"
        ) from None
    except OSError as error:
        raise BadSampleError(f"the file cannot be read: {error.strerror}") from error


def _as_on_disk(path: Path) -> Path:
    """The file that macOS or Windows would open: they ignore Unicode form or letter case."""
    missing: list[str] = []
    while not lexists(path) and path != path.parent:
        missing.append(path.name)
        path = path.parent
    for name in reversed(missing):
        alike = _names_in(path.absolute(), path.stat().st_mtime_ns).get(folded(name), [])
        path /= alike[0] if len(alike) == 1 else name
    return path


@lru_cache(maxsize=8)
def _names_in(folder: Path, modified: int) -> dict[str, list[str]]:
    """Cached until the folder changes, or each row of a manifest would list it again."""
    names: dict[str, list[str]] = {}
    for path in folder.iterdir():
        names.setdefault(folded(path.name), []).append(path.name)
    return names


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()
