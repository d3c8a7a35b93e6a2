"""A sample as it is given, an `Entry`, and once it is a template, `Extracted`. Light to import.

`Sample` and `Extraction` are the parts of these two that a matcher sees and makes.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from .errors import BadSampleError, CodedError

if TYPE_CHECKING:
    FileName: TypeAlias = Path | str
else:  # an entry is stored or sent only once it is read, and then its path is text
    FileName = str

Fields: TypeAlias = tuple[tuple[str, str], ...]  # names and values


@dataclass(frozen=True)
class Sample:
    """One file's bytes, and what the user said about them."""

    data: bytes
    dpi: int | None = None
    pick: int | None = None  # which of several faces, counted from the left, starting at 1
    kept: bool = False  # a crop that a matcher made earlier, and so passed its checks once
    probe: bool = False  # it is not enrolled, so a guess with a doubt is better than a refusal


@dataclass(frozen=True)
class Extraction:
    template: bytes  # exactly `Matcher.template_bytes` long
    crop: bytes  # a compact file that any matcher of the modality takes as a kept sample
    quality: float  # 0 (barely usable) to 1
    doubt: str | None = None  # why it may have been misread. Such a probe never gives no_match.


@dataclass(frozen=True, slots=True)
class Rejected:
    """A file, a part of one or a row that cannot be used."""

    file: str
    subject: str | None
    error: str
    code: str = BadSampleError.code


@dataclass(frozen=True, slots=True)
class Entry:
    """A file or a part of one, and what the user says about it."""

    subject: str
    path: FileName  # once there is `data`, only a name for messages
    modality: str | None  # None only for a file that describes itself, such as ANSI/NIST
    position: str | None = None
    dpi: int | None = None
    pick: int | None = None
    group: str | None = None
    data: bytes | None = None
    digest: int = 0  # the same whenever it is given again, so that it is enrolled once
    fields: Fields = ()  # of its subject; for a probe, those that its candidates must have

    @property
    def sample(self) -> Sample:
        return Sample(self.data or b"", self.dpi, self.pick)

    def holding(self, data: bytes, label: str = "", **changes: Any) -> "Entry":
        """This entry with a file's bytes: its own, or those of a file inside it."""
        read = replace(self, path=self._name(label), data=data, digest=_digest(data))
        return replace(read, **changes)

    def cut(self, data: bytes, label: str, **changes: Any) -> "Entry":
        """A region of this image. It is known by its label, as its pixels may vary by machine."""
        digest = _digest(f"{self.digest} {label}".encode())
        return self.holding(data, label, digest=digest, **changes)

    def rejected(self, error: CodedError, label: str = "") -> Rejected:
        return Rejected(self._name(label), self.subject, str(error), error.code)

    def _name(self, label: str) -> str:
        return f"{self.path}, {label}" if label else str(self.path)


@dataclass(frozen=True, slots=True)
class Extracted:
    """One face, finger or palm, as a template. A search reads it down to `doubt`."""

    modality: str
    position: str | None
    template: bytes
    quality: float = 1.0
    doubt: str | None = None
    crop: bytes = b""
    stamp: str = ""  # of the matcher that made it
    subject: str = ""  # this and the rest are its entry's
    file: str = ""
    digest: int = 0
    group: str | None = None
    fields: Fields = ()

    def rejected(self, error: str, code: str) -> Rejected:
        return Rejected(self.file, self.subject, error, code)

    def is_again(self, entry: Entry) -> bool:
        """Whether it was made of the same file or part, under no other position."""
        same = (self.modality, self.digest) == (entry.modality, entry.digest)
        return same and entry.position in (None, self.position)


def listed_errors(rejected: Iterable[Rejected]) -> str:
    """Each file with what is wrong with it, as one message."""
    return "; ".join(f"{one.file}: {one.error}" for one in rejected)


def _digest(data: bytes) -> int:
    return int.from_bytes(hashlib.sha256(data).digest()[:8], signed=True)
