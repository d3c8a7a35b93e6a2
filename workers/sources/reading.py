"""Reads a listed file into samples: one for an image, several for a file that holds several."""

import stat
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from os.path import lexists
from pathlib import Path

from ...biometrics.errors import BadSampleError
from ...biometrics.formats.signatures import is_record, is_transaction
from ...biometrics.samples import Sample
from ...biometrics.traits import FINGER_CODES
from .entries import Entry, Input, Rejection, printable

MAX_FILE_BYTES = 100 * 10**6


def read_entry(entry: Entry) -> list[Input | Rejection]:
    """The entry's samples, and a rejection for whatever in it cannot be used. Never empty."""
    name = printable(entry.path)
    try:
        data = _read_file(entry.path)
        if is_transaction(data):
            return list(_captures(entry, name, data))
        if is_record(data):
            return list(_finger_views(entry, name, data))
        if entry.modality is None:
            raise BadSampleError("not an ANSI/NIST file; if it is an image, pass --modality")
    except BadSampleError as error:
        return [Rejection(name, entry.subject, str(error))]
    sample = Sample(data, entry.dpi, entry.pick)
    return [Input(entry.subject, name, entry.modality, entry.position, sample, entry.group)]


def _captures(entry: Entry, name: str, data: bytes) -> Iterator[Input | Rejection]:
    from ...biometrics.formats.ansi_nist import Unusable, read_transaction

    for item in read_transaction(data):
        part = f"{name}, {item.label}"
        if isinstance(item, Unusable):
            yield Rejection(part, entry.subject, item.reason)
        else:
            sample = Sample(item.image, item.dpi or entry.dpi, entry.pick)
            yield Input(entry.subject, part, item.modality, item.position, sample, entry.group)


def _finger_views(entry: Entry, name: str, data: bytes) -> Iterator[Input]:
    from ...biometrics.formats.minutiae_records import read_views, write_iso

    if entry.modality not in ("finger", None):
        raise BadSampleError(
            f"a finger's minutiae record, not a {entry.modality}; give it as finger"
        )
    views = read_views(data)
    for number, view in enumerate(views, 1):
        own = FINGER_CODES.get(view.finger_code)
        if len(views) == 1:
            part, position, record = name, entry.position or own, data
        else:  # one given position cannot hold for several fingers
            part, position = f"{name}, view {number}", own or entry.position
            record = write_iso(view.minutiae, view.finger_code)
        yield Input(entry.subject, part, "finger", position, Sample(record), entry.group)


def _read_file(path: Path) -> bytes:
    try:
        path = _as_on_disk(path)
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise BadSampleError("a folder, pipe or device, not a file; name a file")
        if status.st_size > MAX_FILE_BYTES:
            limit = MAX_FILE_BYTES // 10**6
            raise BadSampleError(f"the file is over the limit of {limit} MB; save a smaller copy")
        data = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError, ValueError):  # ValueError: a NUL in the path
        raise BadSampleError(
            "there is no such file; check the path (a manifest's start at its own folder)"
        ) from None
    except OSError as error:
        raise BadSampleError(f"the file cannot be read: {error.strerror}") from error
    if not data:
        raise BadSampleError("the file is empty; copy or capture it again")
    return data


def _as_on_disk(path: Path) -> Path:
    """The file that macOS or Windows would open: they ignore Unicode form or letter case."""
    missing: list[str] = []
    while not lexists(path) and path != path.parent:
        missing.append(path.name)
        path = path.parent
    for name in reversed(missing):
        alike = _names_in(path.absolute(), path.stat().st_mtime_ns).get(_folded(name), [])
        path /= alike[0] if len(alike) == 1 else name
    return path


@lru_cache(maxsize=8)
def _names_in(folder: Path, modified: int) -> dict[str, list[str]]:
    """Cached until the folder changes, or each row of a manifest would list it again."""
    names: dict[str, list[str]] = {}
    for path in folder.iterdir():
        names.setdefault(_folded(path.name), []).append(path.name)
    return names


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()
