"""A job's inputs as they pass through the ledger, in chunks of whole subjects."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple, TypeAlias, TypeVar

import msgspec

from ...biometrics.samples import Entry, Extracted, Rejected
from ...storage.ledger.notes import ERASED
from ..sources import Listing, read_entry

CHUNK_SAMPLES = 12
CHUNK_BYTES = 16 * 10**6
# One subject's files go into one commit, so they must fit in memory together.
MAX_SUBJECT_FILES = 1000
MAX_SUBJECT_BYTES = 400 * 10**6

S = TypeVar("S", bound=Extracted | Rejected)


class Parts(NamedTuple):
    """What became of one file."""

    extracted: list[Extracted]
    rejected: list[Rejected]

    @classmethod
    def of(cls, parts: Iterable[Extracted | Rejected]) -> "Parts":
        both = cls([], [])
        for part in parts:
            if isinstance(part, Extracted):
                both.extracted.append(part)
            else:
                both.rejected.append(part)
        return both

    @property
    def subject(self) -> str | None:
        return (self.extracted or self.rejected)[0].subject


Row: TypeAlias = Entry | Parts  # one file in the ledger, before extraction and after


def encode_row(row: Row) -> bytes:
    return msgspec.msgpack.encode(row)


def decode_row(data: bytes) -> Row:
    if not data:
        reason = "its subject was deleted while it waited"
        return Parts([], [Rejected(ERASED, ERASED, reason, "erased")])
    return msgspec.msgpack.decode(data, type=Row)


def by_subject(parts: Iterable[S]) -> dict[str, list[S]]:
    """A row that names no subject is a group of its own."""
    groups = defaultdict(list)
    for part in parts:
        groups[part.subject or part.file].append(part)
    return groups


def read_subjects(listing: Listing) -> Iterator[list[Entry | Rejected]]:
    """Read the listed files, a subject at a time. Subjects with no file to read come last."""
    unlisted = by_subject(listing.rejections)
    entries: dict[str, list[Entry]] = defaultdict(list)
    for entry in listing.entries:
        entries[entry.subject].append(entry)
    for subject, own in entries.items():
        if fields := tuple(listing.fields.get(subject, {}).items()):
            own = [replace(entry, fields=fields) for entry in own]
        yield [*unlisted.pop(subject, []), *_read_subject(own)]
    for rejected in unlisted.values():
        for start in range(0, len(rejected), MAX_SUBJECT_FILES):
            yield list(rejected[start : start + MAX_SUBJECT_FILES])


def read_chunks(listing: Listing) -> Iterator[list[Row]]:
    """Never yields an empty chunk. Rejections cost no work, so a chunk takes many."""
    chunk: list[Row] = []
    samples = size = 0
    for files in read_subjects(listing):
        chunk += map(_row, files)
        samples, size = samples + sum(isinstance(f, Entry) for f in files), size + size_of(files)
        if samples >= CHUNK_SAMPLES or size >= CHUNK_BYTES or len(chunk) >= MAX_SUBJECT_FILES:
            yield chunk
            chunk, samples, size = [], 0, 0
    if chunk:
        yield chunk


def size_of(rows: Iterable[Row | Rejected]) -> int:
    return sum(len(row.data or b"") for row in rows if isinstance(row, Entry))


def _row(read: Entry | Rejected) -> Row:
    return read if isinstance(read, Entry) else Parts([], [read])


def _read_subject(entries: list[Entry]) -> list[Entry | Rejected]:
    files: list[Entry | Rejected] = []
    size = 0
    for entry in entries:
        files.append(read_entry(entry))
        size += size_of(files[-1:])
        if size > MAX_SUBJECT_BYTES or len(entries) > MAX_SUBJECT_FILES:
            limit = f"{MAX_SUBJECT_FILES} files or {MAX_SUBJECT_BYTES // 10**6} MB"
            reason = (
                f"one subject has over {limit}, so none of its {len(entries)} files was taken;"
                " check the ids, or give fewer files at a time"
            )
            name = files[0].path if isinstance(files[0], Entry) else files[0].file
            return [Rejected(str(name), entry.subject, reason, "too_large")]
    return files
