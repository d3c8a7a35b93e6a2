"""What callers give, in the one form that the store keeps, or else an error that names it."""

import os
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from numbers import Integral
from typing import Any, TypeVar

import msgspec

from ..biometrics.errors import BadSampleError, BiometricError, SettingError
from ..biometrics.matchers.registry import absolute_spec
from ..biometrics.modalities import modality_of, position_of
from ..biometrics.samples import Entry, Rejected
from ..storage.register.galleries import GalleryRow
from .requests import Delete, Reextract, Request, Search, Verify, to_json
from .sources import Listing, field_name, field_value, subject_id
from .sources.entries import printable

Q = TypeVar("Q", bound=Request[Any])

MAX_NAME = 200
MAX_NOTE = 2000
DPIS = range(1, 10**5)  # a finger's matcher asks for more; any other ignores it
PICKS = range(1, 1001)


def gallery_name(text: object) -> str:
    return _name(text, "a gallery")


def account_name(text: object) -> str:
    return unicodedata.normalize("NFC", _name(text, "an account"))


def _name(text: object, whose: str) -> str:
    name = text.strip() if isinstance(text, str) else ""
    if not (name and name.isprintable() and len(name) <= MAX_NAME):
        raise SettingError(f"{whose}'s name must be 1 to {MAX_NAME} printable characters")
    return name


def typed(name: str, value: Any, kind: Any) -> Any:
    """The value as that type. NumPy's numbers count as Python's."""
    try:
        return msgspec.convert(value.item() if hasattr(value, "dtype") else value, kind)
    except (msgspec.ValidationError, ValueError) as error:
        raise SettingError(f"{name} cannot be used: {error}") from None


def checked_note(text: str | None) -> str | None:
    text = typed("the note", text, str | None)
    if len(text or "") > MAX_NOTE:
        raise SettingError(f"a note takes at most {MAX_NOTE:,} characters")
    return "\n".join(map(printable, (text or "").strip().expandtabs().splitlines())) or None


def checked_fields(given: Mapping[Any, Any]) -> dict[str, str]:
    """Whole numbers and dates are taken as they print. None, like an empty text, is no value."""
    if not isinstance(given, Mapping):
        raise SettingError("fields are a mapping from their names to their values")
    checked = {}
    for name, value in given.items():
        if not isinstance(value, str | Integral | date | None):
            raise SettingError(f"a field's value is text, not {type(value).__name__}")
        checked[field_name(str(name))] = field_value("" if value is None else str(value))
    if len(checked) < len(given):
        raise SettingError("two fields have the same name")
    return checked


def known_field(gallery: GalleryRow, text: str) -> str:
    if (name := field_name(text)) not in gallery.fields:
        known = f"its fields are {', '.join(gallery.fields)}" if gallery.fields else "it has none"
        raise SettingError(f"the gallery has no field {name}; {known}", "no_field")
    return name


def checked_id(id: object) -> str:
    """A whole number is taken as its digits. Anything else might not be what it prints as."""
    if isinstance(id, bool) or not (isinstance(id, str) or hasattr(id, "__index__")):
        raise SettingError(f"a subject's id is text or a whole number, not {type(id).__name__}")
    return subject_id(str(id))


def checked_request(request: Q) -> Q:
    if not isinstance(request, Request):
        raise SettingError("a job takes a request, such as Enroll()")
    if isinstance(request, Verify | Delete):
        request = replace(request, subject=checked_id(request.subject))
    if isinstance(request, Search):
        request = replace(request, where=checked_fields(request.where))
        if not all(request.where.values()):
            raise SettingError("a filter needs a value for each field")
    if isinstance(request, Reextract) and isinstance(request.matcher, str):
        request = replace(request, matcher=absolute_spec(request.matcher))
    try:
        return msgspec.json.decode(to_json(request), type=type(request))
    except (msgspec.ValidationError, TypeError, UnicodeError) as error:
        raise SettingError(f"the request is not valid: {error}") from None


def checked_listing(request: Request[Any], listing: Listing) -> Listing:
    """An entry that cannot be right is rejected alone, as a manifest's row is."""
    if not (isinstance(listing, Listing) and all(isinstance(e, Entry) for e in listing.entries)):
        raise SettingError("a job's samples are a Listing of entries")
    entries, rejections = [], list(listing.rejections)
    for entry in listing.entries:
        if isinstance(request, Verify):  # all are one probe
            entry = replace(entry, subject=request.subject)
        try:
            entries.append(checked_entry(entry))
        except BiometricError as error:
            rejections.append(Rejected(printable(entry.path), _id(entry), str(error), error.code))
    if request.chunk_queue and not (entries or rejections):
        raise SettingError(f"{request.kind} needs at least one sample", "no_samples")
    fields = {checked_id(id): checked_fields(own) for id, own in listing.fields.items()}
    if isinstance(request, Search):
        fields = {entry.subject: request.where for entry in entries if request.where}
    return replace(listing, entries=entries, rejections=rejections, fields=fields)


def checked_entry(entry: Entry) -> Entry:
    if not (isinstance(entry.path, str | os.PathLike) and isinstance(entry.data, bytes | None)):
        raise BadSampleError("an entry takes a file's path, or a name and the file's bytes")
    modality = modality_of(str(entry.modality)) if entry.modality else None
    stated = None if entry.position is None else str(entry.position)
    return Entry(
        checked_id(entry.subject),
        entry.path,
        modality,
        position_of(modality or "finger", stated),
        _number("dpi", entry.dpi, DPIS),
        _number("pick", entry.pick, PICKS),
        None if entry.group is None else printable(str(entry.group)),
        entry.data,
    )


def _id(entry: Entry) -> str | None:
    try:
        return checked_id(entry.subject)
    except BiometricError:
        return None


def _number(name: str, value: Any, allowed: range) -> int | None:
    if value is None:
        return None
    if isinstance(value, str) or value not in allowed:
        span = f"from {allowed[0]} to {allowed[-1]}"
        raise BadSampleError(f"{name} must be a whole number {span}; it is {value!r}")
    return int(value)
