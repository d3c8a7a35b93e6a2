"""A job's inputs as they pass through the ledger, in chunks of whole subjects."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby

import msgspec

from ..biometrics.samples import Extraction, Sample
from ..storage.notes import ERASED
from ..storage.samples import StoredSample
from ..storage.tasks import StagedInput
from .results import Rejected
from .sources import Entry, Input, Listing, Rejection, read_entry

CHUNK_SAMPLES = 12
CHUNK_BYTES = 16 * 10**6
# One subject's files go into one commit, so they must fit in memory together.
MAX_SUBJECT_FILES = 1000
MAX_SUBJECT_BYTES = 400 * 10**6


@dataclass(frozen=True)
class Item:
    """One input. It holds a sample, or else what became of it."""

    subject: str | None
    file: str
    modality: str = ""
    position: str | None = None
    group: str | None = None
    digest: int = 0
    sample: Sample | None = None
    extraction: Extraction | None = None
    stamp: str = ""
    error: str | None = None

    def failed(self, reason: str) -> "Item":
        return replace(self, sample=None, extraction=None, error=reason)

    def is_enrolled_as(self, stored: StoredSample) -> bool:
        same = (stored.modality, stored.digest, stored.stamp) == (
            self.modality,
            self.digest,
            self.stamp,
        )
        return same and self.position in (None, stored.position)

    def without_crop(self) -> "Item":
        return replace(self, extraction=self.extraction and replace(self.extraction, crop=b""))

    @property
    def template(self) -> bytes:
        assert self.extraction is not None
        return self.extraction.template

    @property
    def doubt(self) -> str | None:
        return self.extraction.doubt if self.extraction else None

    @property
    def rejection(self) -> Rejected:
        return Rejected(self.file, self.subject, self.error or "")

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)


def decode_item(staged: StagedInput) -> Item:
    if not staged.data:
        return Item(ERASED, ERASED, error="its subject was deleted while it waited")
    return msgspec.msgpack.decode(staged.data, type=Item)


def by_subject(items: Iterable[Item]) -> dict[str, list[Item]]:
    """A row that names no subject is a group of its own."""
    groups = defaultdict(list)
    for item in items:
        groups[item.subject or item.file].append(item)
    return groups


def read_chunks(listing: Listing) -> Iterator[list[Item]]:
    """Read the listed files, a chunk at a time. Never yields an empty chunk."""
    unlisted = by_subject(map(_item, listing.rejections))
    entries: dict[str, list[Entry]] = defaultdict(list)
    for subject, run in groupby(listing.entries, lambda entry: entry.subject):
        entries[subject] += run
    chunk: list[Item] = []
    for subject, own in entries.items():
        chunk += unlisted.pop(subject, []) + _read_subject(subject, own)
        if len(chunk) >= CHUNK_SAMPLES or size_of(chunk) >= CHUNK_BYTES:
            yield chunk
            chunk = []
    for item in (item for items in unlisted.values() for item in items):
        chunk.append(item)
        if len(chunk) >= MAX_SUBJECT_FILES:
            yield chunk
            chunk = []
    if chunk:
        yield chunk


def size_of(items: Iterable[Item]) -> int:
    return sum(len(item.sample.data) for item in items if item.sample)


def _read_subject(subject: str, entries: list[Entry]) -> list[Item]:
    items: list[Item] = []
    size = 0
    for entry in entries[:MAX_SUBJECT_FILES]:
        read = [_item(part) for part in read_entry(entry)]
        items += read
        size += size_of(read)
        if size > MAX_SUBJECT_BYTES or len(entries) > MAX_SUBJECT_FILES:
            limit = f"{MAX_SUBJECT_FILES} files or {MAX_SUBJECT_BYTES // 10**6} MB"
            reason = (
                f"one subject has over {limit}, so none of its {len(entries)} files was taken;"
                " check the ids, or give fewer files at a time"
            )
            return [Item(subject, items[0].file, error=reason)]
    return items


def _item(read: Input | Rejection) -> Item:
    if isinstance(read, Rejection):
        return Item(read.subject, read.name, error=read.reason)
    digest = int.from_bytes(hashlib.sha256(read.sample.data).digest()[:8], signed=True)
    return Item(
        read.subject, read.name, read.modality, read.position, read.group, digest, read.sample
    )
