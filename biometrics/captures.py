"""The step before extraction: from a file to the single faces, fingers and palms in it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pkgutil import resolve_name

from .errors import BadSampleError
from .formats.signatures import is_record, is_transaction
from .modalities import FINGER_CODES, about
from .samples import Entry, Rejected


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
    elif is_record(data):
        yield from _finger_views(entry, data)
    elif entry.modality is None:
        raise BadSampleError("not an ANSI/NIST file, so its modality is needed", "no_modality")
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
    from .formats.ansi_nist import Unusable, read_transaction

    for item in read_transaction(data):
        if isinstance(item, Unusable):
            yield entry.rejected(BadSampleError(item.reason), item.label)
        else:
            said = {"modality": item.modality, "position": item.position}
            yield entry.holding(item.image, item.label, dpi=item.dpi or entry.dpi, **said)


def _finger_views(entry: Entry, data: bytes) -> Iterator[Entry]:
    from .formats.minutiae_records import read_views, write_iso

    if entry.modality not in ("finger", None):
        raise BadSampleError(
            f"a finger's minutiae record, not a {entry.modality}; give it as finger"
        )
    entry, views = replace(entry, modality="finger", dpi=None, pick=None), read_views(data)
    for number, view in enumerate(views, 1):
        own = FINGER_CODES.get(view.finger_code)
        if len(views) == 1:
            yield replace(entry, position=entry.position or own)
        else:  # one given position cannot hold for several fingers
            record = write_iso(view.minutiae, view.finger_code)
            yield entry.holding(record, f"view {number}", position=own or entry.position)
