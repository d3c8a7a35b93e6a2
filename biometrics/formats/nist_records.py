"""Splits an ANSI/NIST-ITL transaction in the traditional encoding into its records.

A record is found by its length, and nothing in it is judged until it is asked for: a fault in a
field that is never read costs no fingers.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from ..errors import BadSampleError
from .contents import MAX_CAPTURES

RECORD_END, FIELD_END, SUBFIELD_END, ITEM_END = b"\x1c", b"\x1d", "\x1e", "\x1f"
TAGGED_START = re.compile(rb"(\d{1,2})\.0{0,8}1:\s*(\d{1,10})[\x1c\x1d]")
FIELD = re.compile(rb"(?:^|\x1d)\d{1,2}\.(\d{1,9}):([^\x1d]*)")
DATA_FIELD = re.compile(rb"\x1d\d{1,2}\.0{0,6}999:")
BINARY_TYPES = range(3, 9)
TEXT_TYPES = (1, 2, 9)
PADDING = b"\0\t\n\r\x1a\x1c \xff"  # what transfers and editors leave after the last record
MAX_TEXT_BYTES = 10**6  # of a record that is read; a thousand minutiae take 50 kB
DAMAGED = "the ANSI/NIST file is damaged or cut short; export it again"


@dataclass(frozen=True)
class Record:
    type: int
    body: bytes  # of a tagged record, without its last separator

    @cached_property
    def _text_and_data(self) -> list[bytes]:
        return [*DATA_FIELD.split(self.body, 1), b""]

    @property
    def data(self) -> bytes:
        """Field 999."""
        return self._text_and_data[1]

    @property
    def idc(self) -> str:
        """Records of one impression share it."""
        number = str(int.from_bytes(self.body[4:5])) if self.type in BINARY_TYPES else self.text(2)
        return number.lstrip("0")

    def rows(self, tag: int) -> list[list[str]]:
        """A field's subfields, each as its items. A field that is repeated gives all of them."""
        values = self._fields.get(tag, {})
        subfields = (one for value in values for one in value.split(SUBFIELD_END) if one)
        return [[item.strip() for item in one.split(ITEM_END)] for one in subfields]

    def text(self, tag: int) -> str:
        """A field's first item, or nothing."""
        return next((row[0] for row in self.rows(tag)), "")

    @cached_property
    def _fields(self) -> dict[int, dict[str, None]]:
        if len(text := self._text_and_data[0]) > MAX_TEXT_BYTES:
            raise BadSampleError("an ANSI/NIST record is over the limit of 1 MB of text")
        fields: dict[int, dict[str, None]] = {}
        for tag, value in FIELD.findall(text):
            fields.setdefault(int(tag), {})[value.decode("latin-1")] = None
        return fields


def read_records(data: bytes) -> list[Record]:
    """All of them, from the type-1 record on."""
    header, at = _record(data, 0, iter(()))
    # Field 1.003 lists the others. A binary record does not say of which type it is.
    listed = [int(row[0]) for row in header.rows(3)[1:] if re.fullmatch("[0-9]{1,3}", row[0])]
    binary_types = (kind for kind in listed if kind in BINARY_TYPES)
    records, end = [header], len(data.rstrip(PADDING))
    while at < end or len(records) <= len(listed):
        record, at = _record(data, at, binary_types)
        records.append(record)
        if record.type == 1:
            raise BadSampleError("the file holds several ANSI/NIST transactions; export each alone")
        if len(records) > MAX_CAPTURES:
            raise BadSampleError(f"the file holds over {MAX_CAPTURES} records", "too_large")
    return records


def _record(data: bytes, at: int, binary_types: Iterator[int]) -> tuple[Record, int]:
    if start := TAGGED_START.match(data, at):
        kind, end = int(start[1]), at + int(start[2])
        if kind in TEXT_TYPES and data[end - 1 : end] != RECORD_END:
            end = data.find(RECORD_END, at) + 1  # some writers count characters, not bytes
        if kind not in BINARY_TYPES and start.end() <= end <= len(data):
            return Record(kind, data[at : end - 1]), end
    elif kind := next(binary_types, 0):
        end = at + int.from_bytes(data[at : at + 4])
        if at + 4 < end <= len(data):
            return Record(kind, data[at:end]), end
    raise BadSampleError(DAMAGED)
