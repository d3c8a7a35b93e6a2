"""The commands on subjects and galleries."""

from pathlib import Path
from typing import Annotated

import typer

from ..biometrics.modalities import modality_of
from ..workers.requests import Delete
from ..workers.sources import subject_id
from . import options as opt
from .outcomes import show
from .session import Exit, Session, command, group
from .terminal import count, say, table, when

app = group("")
subject_app = group("Look at, export, merge and part subjects.")
gallery_app = group("List galleries, and choose their settings.")

OtherId = Annotated[str, typer.Argument(metavar="OTHER", help="Another subject's id.")]
SampleNumber = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="One sample, as `subject show` numbers it.")
]


@command(app, "idsieve delete 007")
def delete(
    session: Session,
    subject: opt.SubjectId,
    sample: SampleNumber = None,
    yes: opt.Yes = False,
    detach: opt.Detach = False,
) -> Exit:
    """Erase a subject, or one sample, for good."""
    request = Delete(subject_id(subject), sample)
    what = f"sample {sample} of" if sample else "all that is stored on"
    session.confirm(f"Erase {what} {request.subject}? This cannot be undone.", yes)
    return show(session.run(request, detach=detach), session)


@command(subject_app, "idsieve subject list --held", "list")
def list_subjects(
    session: Session,
    held: Annotated[bool, typer.Option("--held", help="Only those with held samples.")] = False,
    without: Annotated[
        str | None, typer.Option(metavar="M", help="Only those with no sample of this modality.")
    ] = None,
) -> None:
    """List the subjects, in the order of their enrollment."""
    with session.register() as register:
        found = list(register.subjects(held, without and modality_of(without)))
    rows = (
        (
            one.subject,
            ", ".join(f"{n} {name}" for name, n in one.modalities.items()),
            one.held or "",
        )
        for one in found
    )
    session.show(found, *([] if session.json else table(("subject", "samples", "held"), rows)))


@command(subject_app, "idsieve subject show 007", "show")
def show_subject(session: Session, subject: opt.SubjectId) -> None:
    """List what is stored on a subject."""
    with session.register() as register:
        found = register.subject(subject_id(subject))
    rows = (
        (
            one.sample,
            " ".join(filter(None, (one.modality, one.position))),
            f"{one.quality:.2f}",
            one.matcher,
            when(one.enrolled),
            "kept" if one.image_kept else "none",
            "held" * one.held,
        )
        for one in found.samples
    )
    lines = [f"{found.subject}, enrolled {when(found.enrolled)}"]
    lines += [f"Also enrolled as: {', '.join(found.merged)}"] * bool(found.merged)
    lines += [f"Not the same person as: {', '.join(found.distinct)}"] * bool(found.distinct)
    header = ("sample", "trait", "quality", "matcher", "enrolled", "image", "")
    session.show(found, *lines, *table(header, rows))


@command(subject_app, "idsieve subject export 007 exports/007")
def export(
    session: Session,
    subject: opt.SubjectId,
    folder: Annotated[
        Path | None,
        typer.Argument(metavar="[DIR]", file_okay=False, help="Default: a new folder here."),
    ] = None,
) -> None:
    """Write a subject's records, images and templates to a private folder."""
    from ..workers.admin.exports import export_subject

    with session.register() as register:
        files = export_subject(register, subject_id(subject), folder)
    paths = {"folder": str(files[0].parent), "files": list(map(str, files))}
    session.show(paths, f"Wrote {count(len(files), 'file')} to {files[0].parent}")


@command(subject_app, "idsieve subject confirm 007 --sample 12")
def confirm(session: Session, subject: opt.SubjectId, sample: SampleNumber = None) -> None:
    """Let a subject's held samples into searches."""
    with session.register() as register:
        ids = register.confirm(subject_id(subject), sample)
    session.show(
        {"confirmed": ids},
        f"Confirmed {count(len(ids), 'sample')}. `idsieve dedup` checks for duplicates.",
    )


@command(subject_app, "idsieve subject merge 007 153")
def merge(session: Session, subject: opt.SubjectId, other: OtherId) -> None:
    """Join two subjects who are one person, under the first id."""
    kept, merged = subject_id(subject), subject_id(other)
    with session.register() as register:
        register.merge(kept, merged)
    undo = "`idsieve subject unmerge` undoes it."
    session.show({"subject": kept, "merged": merged}, f"Merged {merged} into {kept}. {undo}")


@command(subject_app, "idsieve subject unmerge 153")
def unmerge(session: Session, subject: opt.SubjectId) -> None:
    """Undo a merge, given either of its ids."""
    with session.register() as register:
        kept, parted = register.unmerge(subject_id(subject))
    session.show({"subject": kept, "parted": parted}, f"Parted {parted} from {kept}.")


@command(subject_app, "idsieve subject distinct 007 153")
def distinct(session: Session, subject: opt.SubjectId, other: OtherId) -> None:
    """Record that two subjects are different people, so that `dedup` leaves them out."""
    names = [subject_id(subject), subject_id(other)]
    with session.register() as register:
        register.mark_distinct(*names)
    session.show({"distinct": names}, f"Recorded that {' and '.join(names)} are different people.")


@command(gallery_app, "idsieve gallery list", "list")
def list_galleries(session: Session) -> None:
    """List the store's galleries."""
    with session.register() as register:
        found = register.galleries()
    rows = (
        (
            g.gallery,
            g.subjects,
            g.samples,
            "kept" if g.keep_images else "none",
            ", ".join(g.matchers.values()),
        )
        for g in found
    )
    session.show(found, *table(("gallery", "subjects", "samples", "images", "matchers"), rows))


@command(gallery_app, "idsieve gallery set --matcher onnx-face:models/sface.onnx", "set")
def set_gallery(
    session: Session,
    matcher: Annotated[
        list[str] | None,
        typer.Option(metavar="SPEC", help="NAME or NAME:ARGUMENT, for its modality. Repeats."),
    ] = None,
    keep_images: Annotated[
        bool | None,
        typer.Option("--keep-images/--templates-only", help="Templates only erases kept images."),
    ] = None,
    yes: opt.Yes = False,
) -> None:
    """Choose a gallery's matchers, and whether it keeps images."""
    if keep_images is False:
        session.confirm("Erase the kept images? Review and `reextract` need them.", yes)
    with session.register(create=True) as register:
        register.configure(matcher or [], keep_images)
    list_galleries(session)
    if matcher and not session.json:
        say("Run `idsieve reextract` to renew the templates of any earlier matcher.")
