"""Folders of samples: one folder a person, or flat, with subfolders for modality and position."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...biometrics.modalities import about
from ...biometrics.samples import Entry, Rejected
from .cells import is_filler
from .entries import (
    MAX_ROWS,
    SourceError,
    printable,
    rejection,
    settle_modality,
    subject_id,
)
from .file_names import DEVICE_NAME, Label, label_of, names_several_people, split_flat_names

MAX_DEPTH = 6  # also ends a loop of links
JUNK = re.compile(
    r"\..*|~\$.*|.*:Zone\.Identifier|(eh)?thumbs\.db|desktop\.ini|Icon\r|__MACOSX|@eaDir"
    r"|\$RECYCLE\.BIN|System Volume Information|lost\+found",
    re.I,
)
DOCUMENT = re.compile(
    r".*\.(csv|tsv|txt|md|json|xml|html?|pdf|docx?|xls[xm]?|od[st]|zip|log)", re.I
)
DOCUMENT_REMEDIES = {".pdf": "export the page as an image", ".zip": "unpack it"}
CONTAINER = re.compile(  # folders that hold anybody's files
    r"images|img|pictures|pics|scans|samples|files|prints|originals|data"
    r"|thumbs?|index|middle|ring|little|front|frontal|profile",
    re.I,
)
USE_A_MANIFEST = "arrange the files as SUBJECT/FILE, or list them in a manifest"


@dataclass(frozen=True)
class _Place:
    """A folder, and what the names on the way down to it have said."""

    path: Path
    depth: int = 0
    subject: str | None = None
    label: Label = field(default_factory=Label)
    among_subjects: bool = False  # beside `Smith`, a folder `Palm` may be a person's too


def list_folder(root: Path, modality: str | None, dpi: int | None) -> Iterator[Entry | Rejected]:
    return _Walk(modality, dpi).visit(_Place(root))


class _Walk:
    def __init__(self, modality: str | None, dpi: int | None) -> None:
        self._modality, self._dpi = modality, dpi
        self._names_left = MAX_ROWS
        self._device_names: dict[str, Path] = {}

    def visit(self, place: _Place) -> Iterator[Entry | Rejected]:
        files, folders = self._scan(place.path)
        if place.depth and not files and not folders:
            yield _reject(place.path, place.subject, "the folder is empty; add the samples")
        for file in files:
            if DOCUMENT.fullmatch(file.name):
                remedy = "if it is a manifest, give it as the source"
                remedy = DOCUMENT_REMEDIES.get(file.suffix.lower(), remedy)
                yield _reject(file, place.subject, f"a document, not a sample; {remedy}")
        samples = [file for file in files if not DOCUMENT.fullmatch(file.name)]
        people = {folder for folder in folders if self._names_subject(folder.name)}
        if place.subject:
            yield from self._of_one_subject(samples, place)
        elif place.among_subjects or len(people) >= len(samples):
            reason = f"the file is in no folder that is clearly one person's; {USE_A_MANIFEST}"
            yield from (_reject(file, None, reason) for file in samples)
            place = replace(place, among_subjects=place.among_subjects or bool(people))
        else:
            yield from self._flat(samples, place)
            reason = f"the folder lies among several people's files; {USE_A_MANIFEST}"
            yield from (_reject(folder, None, reason) for folder in sorted(people))
            folders = [folder for folder in folders if folder not in people]
        for folder in folders:
            yield from self._descend(folder, place)

    def _scan(self, folder: Path) -> tuple[list[Path], list[Path]]:
        """The files and the subfolders, each in the order of their names."""
        files: list[str] = []
        folders: list[str] = []
        with os.scandir(folder) as items:
            for item in items:
                if not JUNK.fullmatch(item.name):
                    (folders if item.is_dir() else files).append(item.name)
                if len(files) > self._names_left:
                    raise SourceError(
                        f"the folder is over the limit of {MAX_ROWS:,} files; split it"
                    )
        self._names_left -= len(files)
        return [folder / n for n in sorted(files)], [folder / n for n in sorted(folders)]

    def _names_subject(self, name: str) -> bool:
        return not (label_of(name, self._modality) or CONTAINER.fullmatch(name))

    def _descend(self, folder: Path, parent: _Place) -> Iterator[Entry | Rejected]:
        try:
            place = self._enter(folder, parent)
        except SourceError as error:
            yield _reject(folder, parent.subject, str(error))
            return
        try:
            yield from self.visit(place)
        except OSError as error:
            yield _reject(folder, place.subject, f"the folder cannot be read: {error.strerror}")

    def _enter(self, folder: Path, parent: _Place) -> _Place:
        place = replace(parent, path=folder, depth=parent.depth + 1)
        if place.depth > MAX_DEPTH:
            raise SourceError(f"the folder is over {MAX_DEPTH} levels deep; {USE_A_MANIFEST}")
        if not self._names_subject(folder.name):
            # `thumbs` is more often thumbnails than slaps, which are recognised unlabelled.
            label = (
                None if CONTAINER.fullmatch(folder.name) else label_of(folder.name, self._modality)
            )
            return replace(place, label=_refined(place.label, label))
        if place.subject:
            raise SourceError(
                f"either {place.subject!r} or {folder.name!r} could be the person; {USE_A_MANIFEST}"
            )
        return replace(place, subject=subject_id(folder.name))

    def _of_one_subject(self, files: list[Path], place: _Place) -> Iterator[Entry | Rejected]:
        if names_several_people([file.stem for file in files]):
            reason = (
                "its files are named as several people's; give this folder itself as the source"
            )
            yield _reject(place.path, None, f"{reason}, or list them in a manifest")
            return
        if len(files) > 1 and is_filler(place.subject or ""):
            reason = "its name stands for a missing id, and would join different people"
            yield _reject(place.path, None, f"{reason}; {USE_A_MANIFEST}")
            return
        for file in files:
            label = label_of(file.stem.rstrip("0123456789 _-()"), self._modality)
            yield self._entry(file, place.subject or "", place.label, label)

    def _flat(self, files: list[Path], place: _Place) -> Iterator[Entry | Rejected]:
        names = split_flat_names([file.stem for file in files], printable(place.path))
        for file in files:
            subject, label = names[file.stem]
            if label_of(subject, self._modality):
                yield _reject(file, None, f"its name does not say whose it is; {USE_A_MANIFEST}")
            elif (
                DEVICE_NAME.fullmatch(subject)
                and (first := self._device_names.setdefault(subject, file)) != file
            ):
                reason = f"a device gave it and {printable(first)} one name, perhaps for two people"
                yield _reject(file, None, f"{reason}; {USE_A_MANIFEST}")
            else:
                yield self._entry(file, subject, place.label, label)

    def _entry(self, file: Path, name: str, folders: Label, own: Label | None) -> Entry | Rejected:
        label, subject = _refined(folders, own), None
        # `photo.jpg` may well show a palm: a file's name counts only where nothing else does.
        vague = own and own.modality == "face" and (folders.modality or self._modality)
        try:
            subject = subject_id(name)
            stated = folders.modality if vague else label.modality
            modality = settle_modality(stated, self._modality, file.name)
        except SourceError as error:
            return rejection(printable(file), subject, error)
        kind = about(modality or "")
        known = label.position in (kind.positions + kind.slaps or (label.position,))
        position = label.position if known and modality != "face" else None
        return Entry(subject, file, modality, position, self._dpi)


def _refined(outer: Label, inner: Label | None) -> Label:
    if inner is None:
        return outer
    return Label(inner.modality or outer.modality, inner.position or outer.position)


def _reject(path: Path, subject: str | None, reason: str) -> Rejected:
    return Rejected(printable(path), subject, reason)
