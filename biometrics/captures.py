"""The step before extraction: from a file to the single faces, fingers and palms in it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from .errors import BadSampleError
from .formats.signatures import is_image_record, is_record, is_transaction
from .modalities import FINGER_CODES, about
from .samples import Entry, Rejected

if TYPE_CHECKING:
    from .formats.contents import Capture, Unusable


def split(
    entry: Entry, cuts: Callable[[str], bool] = lambda modality: True
) -> list[Entry | Rejected]:
    """The parts of an entry that has been read, and a rejection for each that cannot be used.

    `cuts` says whether a modality's matcher wants its captures cut: see `Matcher.takes_parts`.
    """
    try:
        captures = list(_unpack(entry))
    except BadSampleError as error:
        return [entry.rejected(error)]
    parts: list[Entry | Rejected] = []
    for one in captures:
        parts += _cut(one) if isinstance(one, Entry) and _is_cut(one, cuts) else [one]
    return parts


def describes_itself(entry: Entry) -> bool:
    """Whether its parts may be of other modalities than the entry's."""
    return entry.modality is None or is_transaction(entry.sample.data)


def _unpack(entry: Entry) -> Iterator[Entry | Rejected]:
    """The captures in a file that holds several, or that describes its own."""
    data = entry.sample.data
    if is_transaction(data):
        yield from _records(entry, data)
    elif is_image_record(data):
        yield from _image_views(entry, data)
    elif is_record(data):
        yield from _finger_views(entry, data)
    elif entry.modality is None:
        raise BadSampleError(
            "not an ISO or ANSI/NIST record, so its modality is needed", "no_modality"
        )
    else:
        yield entry


def _is_cut(capture: Entry, cuts: Callable[[str], bool]) -> bool:
    """What is said to be a slap is cut for any matcher, since no sample has such a position."""
    modality = capture.modality or ""
    return capture.position in about(modality).slaps or cuts(modality)


def _cut(capture: Entry) -> list[Entry | Rejected]:
    splitter = about(capture.modality or "").splitter
    try:
        return list(resolve_name(f"{__package__}.{splitter}")(capture)) if splitter else [capture]
    except BadSampleError as error:
        return [capture.rejected(error)]


def _records(entry: Entry, data: bytes) -> Iterator[Entry | Rejected]:
    from .formats.ansi_nist import read_transaction

    for item in read_transaction(data, entry.dpi):
        yield _part(entry, item, item.label)


def _image_views(entry: Entry, data: bytes) -> Iterator[Entry | Rejected]:
    from .formats.image_records import read_image_record

    _check_modality(entry, "finger" if data.startswith(b"FIR") else "face", "image")
    items = read_image_record(data)
    for item in items:
        part = _part(entry, item, item.label if len(items) > 1 else "")
        if isinstance(part, Entry):
            part = replace(part, position=_position(entry, part.position, len(items)))
        yield part


def _finger_views(entry: Entry, data: bytes) -> Iterator[Entry]:
    from .formats.minutiae_records import read_views, write_iso

    _check_modality(entry, "finger", "minutiae")
    try:
        views, is_usable = read_views(data), True
    except BadSampleError:
        views, is_usable = read_views(data, entry.dpi), False
    entry = replace(entry, modality="finger", dpi=None, pick=None)
    for number, view in enumerate(views, 1):
        position = _position(entry, FINGER_CODES.get(view.finger_code), len(views))
        record = write_iso(view.minutiae, view.finger_code)
        if len(views) > 1:
            yield entry.holding(record, f"view {number}", position=position)
        else:
            yield replace(entry if is_usable else entry.holding(record), position=position)


def _part(entry: Entry, item: "Capture | Unusable", label: str) -> Entry | Rejected:
    from .formats.contents import Unusable
    from .formats.images import decode_image, encode_image, is_oblong

    if isinstance(item, Unusable):
        return entry.rejected(BadSampleError(item.reason, item.code), label)
    dpi = max(item.resolution) if item.resolution else entry.dpi
    part = entry.holding(item.data, label, modality=item.modality, position=item.position, dpi=dpi)
    if not (item.resolution and is_oblong(item.resolution)):
        return part
    try:
        pixels = decode_image(item.data, "L", resolution=item.resolution).pixels
    except BadSampleError as error:
        return part.rejected(error)
    return replace(part, data=encode_image(pixels, "PPM"))


def _check_modality(entry: Entry, own: str, kind: str) -> None:
    if entry.modality not in (own, None):
        raise BadSampleError(f"a {own}'s {kind} record, not a {entry.modality}; give it as {own}")


def _position(entry: Entry, own: str | None, views: int) -> str | None:
    """The user's word counts first, but one position cannot hold for several views."""
    return (entry.position or own) if views == 1 else (own or entry.position)
