"""What a source lists, and the rules that all kinds of source share."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path

from ...biometrics.errors import BiometricError
from ...biometrics.samples import Entry, Rejected
from ...storage.ledger.notes import ERASED

MAX_ID_LENGTH = 200
MAX_ROWS = 5_000_000  # of a manifest, or files in a folder
TRANSACTION_SUFFIXES = (".an2", ".eft", ".ebts", ".nist", ".nst")
NO_MODALITY = "nothing says whether this is a face, a finger or a palm; pass --modality"

_PASTED_MARKS = "\u200b\u200e\u200f\u202a\u202c\ufeff"  # invisible; they come with copied text
_JOINERS = "\u200c\u200d"  # invisible too, but part of Persian and Indic spelling
_CONTROLS = ("Cc", "Cf", "Cs", "Zl", "Zp")


class SourceError(BiometricError):
    """A source, or an id, cannot be used at all."""


@dataclass(frozen=True)
class Listing:
    entries: list[Entry]  # those of one subject are adjacent
    rejections: list[Rejected]


def subject_id(text: str) -> str:
    """The id as it is stored and looked up: in Unicode's composed form, without outer spaces."""
    subject = unicodedata.normalize("NFC", text.strip().strip(_PASTED_MARKS).strip())
    if not subject:
        raise SourceError("the subject id is empty; give each person an id")
    if len(subject) > MAX_ID_LENGTH:
        raise SourceError(f"the subject id is over {MAX_ID_LENGTH} characters; use a shorter one")
    if subject == ERASED:
        raise SourceError(f"{ERASED} stands for a deleted subject; use another id")
    if printable(subject) != subject:
        raise SourceError(
            f"the subject id {subject!r} holds a control character or is not UTF-8; retype it"
        )
    return subject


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
    """A file's modality, from what its row or folder states and from `--modality`."""
    if stated and option and stated != option:
        raise SourceError(
            f"it is listed as {stated} but --modality is {option}; leave --modality out to take it"
        )
    if not (stated or option or file_name.lower().endswith(TRANSACTION_SUFFIXES)):
        raise SourceError(NO_MODALITY)
    return stated or option
