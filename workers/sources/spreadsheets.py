"""Opens a manifest by its content: a workbook, or else CSV."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from io import TextIOWrapper
from typing import BinaryIO
from zipfile import ZipFile

from ...biometrics.errors import CodedError
from ...biometrics.formats.signatures import HEAD_BYTES, ZIP, image_format, other_kind
from .delimited import SAVE_AS_CSV, csv_sheet
from .entries import SourceError
from .tables import Sheet

MAX_UNPACKED_BYTES = 250 * 10**6  # of a workbook's text; its pictures are never unpacked
READERS = {"xl/workbook.xml": "xlsx", "content.xml": "ods"}  # by the part that marks each
UNREAD_WORKBOOKS = ("xl/workbook.bin", "Index/Document.iwa")  # .xlsb, and Apple's Numbers
OLD_OFFICE = b"\xd0\xcf\x11\xe0"
MARKUP = re.compile(rb"(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)", re.I)  # often named .xls
SAVE_AS_WORKBOOK = "save it as .xlsx without a password, or as CSV UTF-8"


@contextmanager
def open_sheets(file: BinaryIO, name: str) -> Iterator[Iterable[Sheet]]:
    """Sheets are read as they are used, so their faults are worded when the block ends."""
    file.seek(0)
    head = file.read(HEAD_BYTES)
    if head.startswith(ZIP):
        try:
            yield import_module(f".{_reader(file, name)}", __package__).sheets(file, name)
        except (CodedError, ImportError):
            raise
        except Exception as error:  # the libraries raise a dozen unrelated types
            problem = f"{name} cannot be read as a workbook; open it, and {SAVE_AS_WORKBOOK}"
            raise SourceError(problem) from error
    elif head.startswith(OLD_OFFICE):
        raise SourceError(f"{name} is an old or a locked Office file; {SAVE_AS_WORKBOOK}")
    elif MARKUP.match(head):
        raise SourceError(f"{name} is XML or a web page; open it, and {SAVE_AS_WORKBOOK}")
    elif image_format(head):
        raise SourceError(f"{name} is one sample, not a manifest or a folder", "not_a_manifest")
    elif (kind := other_kind(head)) and kind.is_binary:
        raise SourceError(f"{name} is {kind.name}, not a manifest; {kind.remedy}")
    else:
        try:
            with TextIOWrapper(file, encoding="utf-8-sig", newline="") as text:
                yield [csv_sheet(text, name)]
        except UnicodeDecodeError:
            problem = f"{name} is not UTF-8 text; if it is a manifest, {SAVE_AS_CSV} or as .xlsx"
            raise SourceError(problem) from None


def _reader(file: BinaryIO, name: str) -> str:
    with ZipFile(file) as archive:
        sizes = {part.filename: part.file_size for part in archive.infolist()}
    if any(part in sizes for part in UNREAD_WORKBOOKS):
        raise SourceError(f"{name} is a kind of workbook that is not read; {SAVE_AS_WORKBOOK}")
    if "word/document.xml" in sizes:
        raise SourceError(f"{name} is a Word document; copy its table into a spreadsheet")
    if "encrypted-package" in sizes:
        raise SourceError(f"{name} is locked; {SAVE_AS_WORKBOOK}")
    reader = next((READERS[part] for part in READERS if part in sizes), None)
    if reader is None:
        raise SourceError(f"{name} is a ZIP archive; unpack it, and give its folder or manifest")
    pictures = ("xl/media/", "Pictures/")
    if (
        sum(size for part, size in sizes.items() if not part.startswith(pictures))
        > MAX_UNPACKED_BYTES
    ):
        limit = MAX_UNPACKED_BYTES // 10**6
        raise SourceError(f"{name} unpacks to over {limit} MB; {SAVE_AS_CSV}", "too_large")
    return reader
