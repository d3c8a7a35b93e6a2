"""Reads a form, with its files, without touching the disk."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from urllib.parse import parse_qsl

from fastapi import Request
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from .problems import HttpError

URL_ENCODED, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
MAX_PARTS = 1000


@dataclass(frozen=True)
class Upload:
    name: str  # of the form's input
    file: str
    data: bytes


@dataclass(frozen=True)
class Form:
    texts: list[tuple[str, str]] = field(default_factory=list)
    uploads: list[Upload] = field(default_factory=list)

    def get(self, name: str, default: str = "") -> str:
        return next(iter(self.all(name)), default)

    def all(self, name: str) -> list[str]:
        return [text for key, text in self.texts if key == name]


class _InMemory(MultiPartParser):
    spool_max_size = 0  # Starlette would move a file of over 1 MB to the temporary folder


def media_type(request: Request) -> str:
    return request.headers.get("Content-Type", "").partition(";")[0].strip().lower()


async def read_form(request: Request, body: bytes, max_parts: int = MAX_PARTS) -> Form:
    async def stream() -> AsyncGenerator[bytes, None]:
        yield body
        yield b""

    try:
        if media_type(request) != MULTIPART:  # Starlette would read bare UTF-8 as Latin-1
            return Form(parse_qsl(body.decode(), True, errors="strict", max_num_fields=max_parts))
        limits = {"max_files": max_parts, "max_fields": max_parts, "max_part_size": len(body)}
        data = await _InMemory(request.headers, stream(), **limits).parse()
    except (MultiPartException, ValueError) as error:
        cause = "it is not UTF-8" if isinstance(error, UnicodeError) else error.args[0]
        raise HttpError(f"the form cannot be read: {cause}") from None
    form = Form()
    for name, value in data.multi_items():
        if not isinstance(value, UploadFile):
            form.texts.append((name, value))
        elif value.size or value.filename:  # a browser sends an empty part for an unused input
            form.uploads.append(Upload(name, value.filename or "", value.file.read()))
    await data.close()
    return form
