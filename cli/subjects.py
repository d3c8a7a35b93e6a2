"""The commands on subjects and galleries."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from ..workers.register import SubjectSummary
from ..workers.requests import Delete, DeleteGallery
from ..workers.sources import subject_id
from . import options as opt
from .outcomes import show
from .session import Exit, Session, command, group
from .terminal import count, named_values, say, table, warn, when

app = group("")
subject_app = group("Find, correct, export, merge and part subjects.")
gallery_app = group("List, set up and delete galleries.")

WAITS = "Recorded. It takes effect once a second person agrees: see `idsieve case list`."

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
        _show_subjects(session, list(register.subjects(held, without)))


@command(subject_app, 'idsieve subject find "north 1984"')
def find(
    session: Session,
    text: Annotated[list[str], typer.Argument(metavar="TEXT", help="Words, or parts of them.")],
    limit: Annotated[int, typer.Option(min=1, max=10**6, metavar="N", help="How many.")] = 100,
) -> None:
    """Find subjects by their id or fields."""
    with session.register() as register:
        found = register.find(" ".join(text), limit + 1)
    _show_subjects(session, found[:limit])
    if len(found) > limit:
        warn(f"There are more than {limit:,}. Add a word, or raise --limit.")


def _show_subjects(session: Session, found: list[SubjectSummary]) -> None:
    header = ("subject", "samples", "held", "fields" * any(one.fields for one in found))
    rows = (
        (
            one.subject,
            ", ".join(f"{n} {name}" for name, n in one.modalities.items()),
            one.held or "",
            named_values(one.fields),
        )
        for one in found
    )
    session.show(found, *([] if session.json else table(header, rows)))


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
    lines += [f"  {name}: {value}" for name, value in found.fields.items()]
    lines += [f"Last matched {when(found.last_matched)}"] if found.last_matched else []
    lines += [f"Cases: {', '.join(map(str, found.cases))}"] * bool(found.cases)
    lines += [f"Also enrolled as: {', '.join(found.merged)}"] * bool(found.merged)
    lines += [f"Not the same person as: {', '.join(found.distinct)}"] * bool(found.distinct)
    header = ("sample", "trait", "quality", "matcher", "enrolled", "image", "")
    session.show(found, *lines, *table(header, rows))


@command(subject_app, "idsieve subject set 007 site=north born=1984", "set")
def set_fields(
    session: Session,
    subject: opt.SubjectId,
    values: Annotated[
        list[str], typer.Argument(metavar="FIELD=VALUE...", help="An empty value removes it.")
    ],
) -> None:
    """Set or correct a subject's fields."""
    with session.register() as register:
        fields = register.set_fields(subject, opt.assignments(values))
    line = f"{subject_id(subject)}: {named_values(fields) or 'no fields'}"
    session.show({"subject": subject_id(subject), "fields": fields}, line)


@command(subject_app, "idsieve subject rename 007 A-007")
def rename(
    session: Session,
    old: Annotated[str, typer.Argument(metavar="OLD", help="The subject's id.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="An id that nobody has.")],
) -> None:
    """Give a subject another id."""
    with session.register() as register:
        new = register.rename(old, new)
    session.show({"subject": new, "was": subject_id(old)}, f"{subject_id(old)} is now {new}.")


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
        f"Confirmed {count(len(ids), 'sample')}. `idsieve dedup` checks for duplicates."
        if ids
        else WAITS,
    )


@command(subject_app, "idsieve subject merge 007 153")
def merge(session: Session, subject: opt.SubjectId, other: OtherId) -> None:
    """Join two subjects who are one person, under the first id."""
    kept, merged = subject_id(subject), subject_id(other)
    with session.register() as register:
        if not register.merge(kept, merged):
            return session.show({"waiting": [kept, merged]}, WAITS)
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
        if not register.mark_distinct(*names):
            return session.show({"waiting": names}, WAITS)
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
    second_opinion: Annotated[
        bool | None,
        typer.Option("--second-opinion/--one-opinion", help="Whether a case takes two people."),
    ] = None,
    yes: opt.Yes = False,
) -> None:
    """Choose a gallery's matchers, whether it keeps images, and how cases are settled."""
    if keep_images is False:
        session.confirm("Erase the kept images? Review and `reextract` need them.", yes)
    with session.register(create=True) as register:
        register.configure(matcher or [], keep_images, second_opinion)
    list_galleries(session)
    if matcher and not session.json:
        say("Run `idsieve reextract` to renew the templates of any earlier matcher.")


@command(gallery_app, "idsieve gallery delete trial", "delete")
def delete_gallery(
    session: Session,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The gallery.")],
    yes: opt.Yes = False,
    detach: opt.Detach = False,
) -> None:
    """Erase a gallery and everyone in it, for good."""
    session.confirm(f"Erase the gallery {name} and everyone in it? This cannot be undone.", yes)
    result = replace(session, gallery=name).run(DeleteGallery(), detach=detach)
    if result.subjects:
        show(result, session)
    else:
        session.show(result, "Erased the gallery, which was empty.")
