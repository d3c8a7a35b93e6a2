"""Turns a request's JSON, form or query into the struct that its route takes."""

import base64
from collections.abc import Iterable
from functools import cache
from typing import Annotated, Any, TypeVar

import msgspec
from fastapi import Request
from msgspec import Meta, Struct
from msgspec.inspect import DictType, ListType, Metadata, StructType, type_info

from ...biometrics.errors import SettingError
from ...biometrics.samples import Entry
from ...workers.sources import Listing
from ...workers.sources.memory import entries_of, raw_pixels
from ...workers.validation import checked_entry, checked_id
from ..forms import MULTIPART, URL_ENCODED, Upload, media_type, read_form
from ..problems import HttpError

B = TypeVar("B", bound="Body")

Id = Annotated[str, Meta(description="A subject's id. It is never part of a path.")] | int
Base64 = Annotated[str, Meta(description="A file, in base64.")]


class Body(Struct, forbid_unknown_fields=True, kw_only=True):
    """A mistyped name is an error: ignoring it could lose a sample or a check."""


class Sample(Body):
    """One file with settings of its own."""

    data: Base64
    modality: str | None = None
    position: str | None = None
    dpi: int | None = None
    pick: int | None = None
    name: Annotated[str, Meta(max_length=1000, description="For messages about it.")] = "sample"


class Samples(Body):
    """A name may have a position after a colon, as in `finger:right-index`, and may repeat."""

    face: Base64 | list[Base64] = []
    finger: Base64 | list[Base64] = []
    palm: Base64 | list[Base64] = []
    samples: list[Sample] = []
    dpi: Annotated[int, Meta(description="The prints' resolution.")] | None = None
    pick: Annotated[int, Meta(description="Which of several faces, from the left.")] | None = None
    width: Annotated[int, Meta(ge=1, description="For bare pixels, one byte each.")] | None = None

    def listing(self, subject: str | int, uploads: list[Upload]) -> Listing:
        id, files = checked_id(subject), dict[str, dict[str, list[bytes]]]()
        for name in ("face", "finger", "palm"):
            uploads = [*_decoded(name, getattr(self, name)), *uploads]
        for upload in sorted(uploads, key=lambda upload: upload.name):
            modality, _, position = upload.name.partition(":")
            data = raw_pixels(upload.data, self.width) if self.width else upload.data
            files.setdefault(modality, {}).setdefault(position, []).append(data)
        entries = list(entries_of(id, files, self.dpi, self.pick))
        for one in self.samples:
            settings = one.position, one.dpi or self.dpi, one.pick or self.pick
            entries.append(Entry(id, one.name, one.modality, *settings, data=_bytes(one.data)))
        return Listing(list(map(checked_entry, entries)), [])


async def read_body(request: Request, body: bytes, kind: type[B]) -> tuple[B, list[Upload]]:
    given, uploads = dict[str, Any](), list[Upload]()
    # curl's `-d` calls JSON a form, unless it is told otherwise.
    is_json = media_type(request) == URL_ENCODED and body.startswith(b"{")
    if is_json or media_type(request) == "application/json":
        given = _json(body) if body else {}
    elif media_type(request) in (MULTIPART, URL_ENCODED):
        form = await read_form(request, body)
        given, uploads = from_texts(form.texts, kind), form.uploads
    elif body:
        raise HttpError("send application/json or multipart/form-data", "wrong_type")
    if issubclass(kind, Samples) and isinstance(given, dict):
        for name in [name for name in given if ":" in name]:
            uploads += _decoded(name, converted(given.pop(name), str | list[str]))
    elif uploads:
        raise SettingError("this request takes no file")
    return converted(given, kind), uploads


def from_texts(texts: Iterable[tuple[str, str]], kind: type[Body]) -> dict[str, Any]:
    """In a form or a query a list repeats its name, and a mapping repeats it with NAME=VALUE."""
    given: dict[str, Any] = {}
    for name, text in texts:
        shape = _shapes(kind).get(name)
        if shape is DictType and text.lstrip().startswith("{"):
            given.setdefault(name, {}).update(_json(text.encode(errors="replace")))
        elif shape is DictType:
            key, equals, value = text.partition("=")
            if not equals or key in given.get(name, ()):
                raise SettingError(f"write {name} as NAME=VALUE, each name once")
            given.setdefault(name, {})[key] = value
        elif shape is ListType:
            given.setdefault(name, []).append(text)
        elif name in given:
            raise SettingError(f"{name!r} is given twice")
        else:
            given[name] = text
    return given


def converted(given: Any, kind: Any) -> Any:
    try:
        return msgspec.convert(given, kind, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        names = ", ".join(getattr(kind, "__struct_fields__", ())) or "nothing here"
        raise SettingError(f"{error}; the request takes {names}") from None


@cache
def _shapes(kind: type[Body]) -> dict[str, type]:
    info = type_info(kind)
    assert isinstance(info, StructType)
    types = {field.name: field.type for field in info.fields}
    return {name: type(t.type if isinstance(t, Metadata) else t) for name, t in types.items()}


def _json(data: bytes) -> Any:
    try:
        return msgspec.json.decode(data)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise HttpError(f"the JSON cannot be read: {error}") from None


def _decoded(name: str, given: str | list[str]) -> list[Upload]:
    return [
        Upload(name, "", _bytes(text)) for text in ([given] if isinstance(given, str) else given)
    ]


def _bytes(text: str) -> bytes:
    """A data URL's heading and any line breaks are passed over."""
    try:
        return base64.urlsafe_b64decode(text.rpartition(",")[2] + "==")
    except ValueError:
        raise SettingError("a sample in JSON, or in a text field, must be base64") from None
