"""The commands that take samples: enroll, search, verify, and dedup."""

from pathlib import Path
from typing import Annotated

import typer

from ..biometrics.answers import FusionMethod, Mode, SearchOptions
from ..biometrics.errors import BadSampleError, SettingError
from ..biometrics.modalities import modality_of
from ..workers.requests import Dedup, Duplicates, Enroll, Search, Verify
from ..workers.results import Deduplicated
from ..workers.sources import subject_id
from . import options as opt
from .outcomes import DUPLICATE_COLUMNS, duplicate_rows, show, show_search
from .session import Exit, Session, command, group
from .terminal import print_csv, warn

app = group("")


@command(app, "idsieve enroll --subject 007 --face 007.jpg --finger right-index=007.wsq")
def enroll(
    session: Session,
    source: opt.Source = None,
    modality: opt.Modality = None,
    subject: Annotated[
        str | None, typer.Option(metavar="ID", help="Whose files these are.")
    ] = None,
    face: opt.Faces = None,
    finger: opt.Fingers = None,
    palm: opt.Palms = None,
    dpi: opt.Dpi = None,
    pick: opt.Pick = None,
    fields: Annotated[
        list[str] | None,
        typer.Option(metavar="NAMES", help="The columns to store, with commas between; or all."),
    ] = None,
    field: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A field of --subject. Repeats.")
    ] = None,
    duplicates: Annotated[
        Duplicates, typer.Option(help="What to do when a person seems to be enrolled already.")
    ] = Duplicates.REPORT,
    detach: opt.Detach = False,
) -> Exit:
    """Add people, or more samples of them, to the gallery."""
    files = {"face": face, "finger": finger, "palm": palm}
    columns = [name for text in fields or [] for name in text.split(",") if name.strip()]
    listing = opt.list_either(source, modality, subject, files, dpi, pick, columns)
    if field and subject is None:
        raise SettingError("--field goes with --subject; a manifest's columns go in --fields")
    if field and subject:
        listing.fields[subject] = opt.assignments(field)
    if listing.ignored:
        warn(f"Columns not stored: {', '.join(listing.ignored)}. --fields names those to store.")
    return show(session.run(Enroll(duplicates), listing, detach=detach), session)


@command(app, "idsieve search --face visitor.jpg --finger visitor.png")
def search(
    session: Session,
    source: opt.Source = None,
    modality: opt.Modality = None,
    face: opt.Faces = None,
    finger: opt.Fingers = None,
    palm: opt.Palms = None,
    dpi: opt.Dpi = None,
    pick: opt.Pick = None,
    top: Annotated[int, typer.Option(metavar="K", help="Candidates to list.")] = SearchOptions.top,
    fpir: Annotated[
        float, typer.Option(metavar="P", help="The share of strangers that may be named.")
    ] = SearchOptions.fpir,
    mode: Annotated[Mode, typer.Option(help="How to choose whom to compare.")] = Mode.AUTO,
    fusion: Annotated[
        FusionMethod, typer.Option(help="How to combine the traits.")
    ] = FusionMethod.CONCAT,
    shortlist: Annotated[
        int | None, typer.Option(metavar="N", help="Compare only the index's best N subjects.")
    ] = None,
    index_threshold: Annotated[
        list[str] | None,
        typer.Option(
            metavar="T",
            help="Compare only those above T impostor standard deviations; or face=T. Repeats.",
        ),
    ] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD=VALUE", help="Name only subjects with this field. Repeats."),
    ] = None,
    case: Annotated[bool, typer.Option("--case", help="Open a case for each review.")] = False,
    explain: Annotated[
        bool, typer.Option("--explain", help="Show the plan, and each stage's count and time.")
    ] = False,
    csv: opt.Csv = False,
    report: opt.Report = None,
    detach: opt.Detach = False,
) -> Exit:
    """Find out who a probe is, or who each of many is."""
    thresholds = dict(map(_threshold, index_threshold or []))
    options = SearchOptions(top, mode, fusion, shortlist, thresholds, fpir)
    request = Search(options, explain, opt.assignments(where), case)
    files = {"face": face, "finger": finger, "palm": palm}
    listing = opt.list_either(source, modality, None if source else "probe", files, dpi, pick)
    _check_report(session, report, detach)
    result = session.run(request, listing, detach=detach)
    status = show_search(result, session, csv)
    if report:
        from ..workers.admin.reports import search_report

        with session.register() as register:
            warn(f"Wrote {search_report(register, result.found, listing, report)}")
    return status


@command(app, "idsieve verify 007 --finger visitor.png")
def verify(
    session: Session,
    subject: opt.SubjectId,
    face: opt.Faces = None,
    finger: opt.Fingers = None,
    palm: opt.Palms = None,
    dpi: opt.Dpi = None,
    pick: opt.Pick = None,
    fmr: Annotated[
        float, typer.Option(metavar="P", help="The share of impostors that may be accepted.")
    ] = Verify.fmr,
    detach: opt.Detach = False,
) -> Exit:
    """Check that samples are one subject's. The exit status is 3 if not."""
    request = Verify(subject_id(subject), fmr)
    listing = opt.list_files(subject, {"face": face, "finger": finger, "palm": palm}, dpi, pick)
    return show(session.run(request, listing, detach=detach), session)


@command(app, "idsieve dedup --report review")
def dedup(
    session: Session,
    false_pairs: Annotated[
        float,
        typer.Option(metavar="N", help="Pairs of different people to accept in the whole result."),
    ] = Dedup.false_pairs,
    csv: opt.Csv = False,
    report: opt.Report = None,
    detach: opt.Detach = False,
) -> None:
    """Find the people who are enrolled twice."""
    _check_report(session, report, detach)
    result = session.run(Dedup(false_pairs), detach=detach)
    if csv:
        print_csv(DUPLICATE_COLUMNS, duplicate_rows(result))
    else:
        show(result, session)
    if report:
        write_dedup_report(session, result, report)


def write_dedup_report(session: Session, result: Deduplicated, folder: Path) -> None:
    from ..workers.admin.reports import dedup_report

    with session.register() as register:
        warn(f"Wrote {dedup_report(register, result, folder)}")


def _check_report(session: Session, report: Path | None, detach: bool) -> None:
    if report and detach:
        raise SettingError("a report needs the command to wait; leave --detach out")
    if report and session.settings.is_remote:
        raise SettingError("a report shows the store's images; ask for it on the home node")


def _threshold(text: str) -> tuple[str, float]:
    modality, _, number = text.rpartition("=")
    try:
        return modality and modality_of(modality), float(number)
    except (ValueError, BadSampleError):
        raise SettingError(f"{text!r} is no index threshold; write 2.5 or face=2.5") from None
