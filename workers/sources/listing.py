"""Lists what the user named: a source, or one file given as an option."""

from collections import defaultdict
from collections.abc import Iterable
from os.path import lexists
from pathlib import Path

from ...biometrics.formats.signatures import is_transaction
from ...biometrics.modalities import modality_of, position_of
from ...biometrics.samples import Entry, Rejected
from .entries import NO_MODALITY, Listing, SourceError, printable, subject_id
from .folders import list_folder
from .manifests import list_manifest


def list_source(source: Path, modality: str | None = None, dpi: int | None = None) -> Listing:
    """The files of a manifest, a folder or one ANSI/NIST file. No image is read.

    `modality` and `dpi` apply to the files for which the source gives none.
    """
    by_subject: defaultdict[str, list[Entry]] = defaultdict(list)
    rejections: list[Rejected] = []
    try:
        for item in _items(source, modality_of(modality) if modality else None, dpi):
            if isinstance(item, Entry):
                by_subject[item.subject].append(item)
            else:
                rejections.append(item)
    except OSError as error:
        raise SourceError(f"{printable(source)} cannot be read: {error.strerror}") from error
    if not by_subject and not rejections:
        raise SourceError(f"{printable(source)} lists no samples; check that it is the right one")
    if not by_subject and any(rejection.error == NO_MODALITY for rejection in rejections):
        raise SourceError(f"{printable(source)}: {NO_MODALITY}")
    return Listing([entry for entries in by_subject.values() for entry in entries], rejections)


def entry_from_option(
    subject: str, modality: str, value: str, dpi: int | None = None, pick: int | None = None
) -> Entry:
    """The entry for an option's value: `FILE` or `POSITION=FILE`."""
    modality = modality_of(modality)
    label, equals, file = value.partition("=")
    if not equals or "/" in label or lexists(value):
        label, file = "", value
    # A shell leaves the tilde in `right-index=~/print.png` as it is.
    path = Path(file).expanduser() if file.startswith("~/") else Path(file)
    return Entry(subject_id(subject), path, modality, position_of(modality, label), dpi, pick)


def _items(source: Path, modality: str | None, dpi: int | None) -> Iterable[Entry | Rejected]:
    if source.is_dir():
        return list_folder(source, modality, dpi)
    if not source.is_file():
        raise SourceError(f"{printable(source)} is not a file or a folder; check the path")
    with source.open("rb") as file:
        if is_transaction(file.read(32)):
            return [Entry(subject_id(source.stem), source, None, dpi=dpi)]
    return list_manifest(source, modality, dpi)
