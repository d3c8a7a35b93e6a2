"""What a source lists, and the rules that all kinds of source share."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ...biometrics.errors import BadSampleError, BiometricError
from ...biometrics.samples import Entry, Rejected
from ...storage.ledger.notes import ERASED

MAX_ID_LENGTH = 200
MAX_ROWS = 5_000_000  # of a manifest, or files in a folder
RECORD_SUFFIXES = (".an2", ".eft", ".ebts", ".nist", ".nst", ".iso", ".fir", ".fac", ".fmr")
NO_MODALITY = "nothing says whether this is a face, a finger or a palm"

_PASTED_MARKS = "\u200b\u200e\u200f\u202a\u202c\ufeff"  # invisible; they come with copied text
_JOINERS = "\u200c\u200d"  # invisible too, but part of Persian and Indic spelling
_CONTROLS = ("Cc", "Cf", "Cs", "Zl", "Zp")


class SourceError(BiometricError):
    """A source, or an id, cannot be used at all."""


@dataclass(frozen=True)
class Listing:
    entries: list[Entry]  # those of one subject are adjacent
    rejections: list[Rejected]
    fields: dict[str, dict[str, str]] = field(default_factory=dict)  # by subject, then by name
    ignored: list[str] = field(default_factory=list)  # the headings of the columns not imported

    @classmethod
    def of(cls, items: Iterable[Entry | Rejected]) -> "Listing":
        listing = cls([], [])
        for item in items:
            if isinstance(item, Entry):
                listing.entries.append(item)
            else:
                listing.rejections.append(item)
        return listing


def subject_id(text: str) -> str:
    """The id as it is stored and looked up."""
    subject = cleaned(text, "the subject id")
    if not subject:
        raise SourceError("the subject id is empty; give each person an id")
    if subject == ERASED:
        raise SourceError(f"{ERASED} stands for a deleted subject; use another id")
    return subject


def cleaned(text: str, what: str) -> str:
    """Text that is fit to store: short, in Unicode's composed form, without outer spaces."""
    text = unicodedata.normalize("NFC", text.strip().strip(_PASTED_MARKS).strip())
    if len(text) > MAX_ID_LENGTH:
        raise SourceError(f"{what} is over {MAX_ID_LENGTH} characters; use a shorter one")
    if printable(text) != text:
        odd = next(printable(c) for c in text if printable(c) != c)
        raise SourceError(f"{what} holds a control character or is not UTF-8 ({odd}); retype it")
    return text


def printable(name: str | Path) -> str:
    """`name` with escapes for what would steer a terminal or could not be stored as UTF-8."""
    text = str(name)
    if text.isprintable():
        return text
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in _CONTROLS and c not in _JOINERS else c
        for c in text
    )


def settle_modality(stated: str | None, option: str | None, file_name: str) -> str | None:
    """A file's modality, from what its row or folder states and what was given for the source."""
    if stated and option and stated != option:
        problem = f"it is listed as {stated}, but {option} was given for the whole source"
        raise SourceError(problem, "other_modality")
    if not (stated or option or file_name.lower().endswith(RECORD_SUFFIXES)):
        raise SourceError(NO_MODALITY, "no_modality")
    return stated or option


def rejection(where: str, subject: str | None, error: BiometricError) -> Rejected:
    """Whatever has no code of its own is a bad sample to the caller, be it a row or a file."""
    code = BadSampleError.code if error.code == SourceError.code else error.code
    return Rejected(where, subject, str(error), code)
