"""Lists what the user named: a source, or one file given as an option."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from io import BytesIO
from os.path import lexists
from pathlib import Path

from ...biometrics.formats.signatures import describes_its_samples
from ...biometrics.modalities import modality_of, position_of
from ...biometrics.samples import Entry, Rejected
from .entries import NO_MODALITY, Listing, SourceError, printable, subject_id
from .fields import ALL


def list_source(
    source: Path, modality: str | None = None, dpi: int | None = None, fields: Sequence[str] = ()
) -> Listing:
    """The files of a manifest, a folder or one ISO or ANSI/NIST record. No image is read.

    `modality` and `dpi` apply to the files for which the source gives none. `fields` names the
    columns of a manifest to import, or is `("all",)`.
    """
    try:
        listing = _list(Path(source), modality_of(modality) if modality else None, dpi, fields)
    except OSError as error:
        raise SourceError(f"{printable(source)} cannot be read: {error.strerror}") from error
    return _by_subject(listing, printable(source))


def list_upload(
    name: str,
    manifest: bytes,
    files: Mapping[str, bytes],
    modality: str | None = None,
    dpi: int | None = None,
    fields: Sequence[str] = (),
) -> Listing:
    """A manifest that came with its files, by name. Every entry has `data`; no disk is touched."""
    from .manifests import list_manifest
    from .uploads import with_uploads

    modality = modality_of(modality) if modality else None
    folder = Path(name.replace("\\", "/")).parent
    listing = list_manifest(BytesIO(manifest), printable(name), folder, modality, dpi, fields)
    return _by_subject(with_uploads(listing, files), printable(name))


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


def _list(source: Path, modality: str | None, dpi: int | None, fields: Sequence[str]) -> Listing:
    from .folders import list_folder
    from .manifests import list_manifest

    items: Iterable[Entry | Rejected]
    if source.is_dir():
        items = list_folder(source, modality, dpi)
    elif not source.is_file():
        raise SourceError(f"{printable(source)} is not a file or a folder; check the path")
    else:
        with source.open("rb") as file:
            if not describes_its_samples(file.read(32)):
                return list_manifest(file, printable(source), source.parent, modality, dpi, fields)
        items = [Entry(subject_id(source.stem), source, None, dpi=dpi)]
    if set(fields) - {ALL}:
        problem = f"{printable(source)} has no columns to take fields from; use a manifest"
        raise SourceError(problem, "no_column")
    return Listing.of(items)


def _by_subject(listing: Listing, name: str) -> Listing:
    by_subject: defaultdict[str, list[Entry]] = defaultdict(list)
    for entry in listing.entries:
        by_subject[entry.subject].append(entry)
    if not by_subject and not listing.rejections:
        raise SourceError(f"{name} lists no samples; check that it is the right one")
    if not by_subject and any(one.code == "no_modality" for one in listing.rejections):
        raise SourceError(f"{name}: {NO_MODALITY}", "no_modality")
    entries = [entry for entries in by_subject.values() for entry in entries]
    fields = {subject: own for subject, own in listing.fields.items() if subject in by_subject}
    return replace(listing, entries=entries, fields=fields)
