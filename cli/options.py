"""Options that several commands take."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, TypeAlias

import typer

from ..biometrics.errors import BadSampleError, SettingError
from ..biometrics.resolutions import HIGHEST_DPI, LOWEST_DPI
from ..workers.sources import Listing, entry_from_option, list_source, subject_id


def _files(what: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="FILE", help=f"{what} Repeats.")


Source: TypeAlias = Annotated[
    Path | None,
    typer.Argument(
        metavar="[SOURCE]", help="A manifest (CSV, .xlsx, .ods), or a folder laid out SUBJECT/FILE."
    ),
]
SubjectId: TypeAlias = Annotated[str, typer.Argument(metavar="ID", help="A subject's id.")]
Modality: TypeAlias = Annotated[
    str | None, typer.Option(metavar="M", help="face, finger or palm, if the source does not say.")
]
Faces: TypeAlias = Annotated[list[str] | None, _files("A photo of a face.")]
Fingers: TypeAlias = Annotated[list[str] | None, _files("A print or slap, or right-index=FILE.")]
Palms: TypeAlias = Annotated[list[str] | None, _files("A hand or a cropped palm, or left=FILE.")]
Dpi: TypeAlias = Annotated[
    int | None,
    typer.Option(min=LOWEST_DPI, max=HIGHEST_DPI, metavar="N", help="The prints' resolution."),
]
Pick: TypeAlias = Annotated[
    int | None,
    typer.Option(min=1, max=1000, metavar="N", help="Which of several faces, from the left."),
]
Detach: TypeAlias = Annotated[
    bool, typer.Option("--detach", help="Print the job's id, and do not wait.")
]
Csv: TypeAlias = Annotated[bool, typer.Option("--csv", help="Print CSV.")]
Yes: TypeAlias = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
Report: TypeAlias = Annotated[
    Path | None,
    typer.Option(metavar="DIR", file_okay=False, help="Write a private HTML page here."),
]


def assignments(texts: list[str] | None) -> dict[str, str]:
    """`FIELD=VALUE` options."""
    given = {}
    for name, equals, value in (text.partition("=") for text in texts or []):
        if not equals or name in given:
            raise SettingError("write each field once, as FIELD=VALUE")
        given[name] = value
    return given


def list_files(
    subject: str, files: dict[str, list[str] | None], dpi: int | None, pick: int | None
) -> Listing:
    """The samples of `--face`, `--finger` and `--palm`."""
    try:
        entries = [
            entry_from_option(subject, modality, value, dpi, pick)
            for modality, values in files.items()
            for value in values or []
        ]
    except BadSampleError as error:
        raise SettingError(str(error)) from None
    if not entries:
        raise SettingError("give a sample with --face, --finger or --palm")
    return Listing(entries, [])


def list_either(
    source: Path | None,
    modality: str | None,
    subject: str | None,
    files: dict[str, list[str] | None],
    dpi: int | None,
    pick: int | None,
    fields: Sequence[str] = (),
) -> Listing:
    """The samples of a SOURCE, or else of single files."""
    if source and (any(files.values()) or pick):
        raise SettingError("give a SOURCE, or files with --face, --finger and --palm; not both")
    if source and subject:
        listing = list_source(source, modality, dpi)
        if len(listing.entries) != 1 or listing.entries[0].path != source:
            raise SettingError("a folder or a manifest names its own subjects; leave --subject out")
        return Listing([replace(listing.entries[0], subject=subject_id(subject))], [])
    if source:
        return list_source(source, modality, dpi, fields)
    if fields:
        raise SettingError("--fields names a manifest's columns; give --field NAME=VALUE instead")
    if subject is None:
        raise SettingError("give a SOURCE, or --subject ID with --face, --finger or --palm")
    return list_files(subject, files, dpi, pick)
