"""The routes that find, show and correct subjects. Ids and names go in the body, not the URL."""

from fastapi import Response

from ...workers.admin.exports import subject_archive, suffix_of
from ...workers.callers import Role
from ...workers.register import SubjectDetail, SubjectSummary
from ...workers.validation import checked_id
from ..problems import HttpError
from .bodies import Body, Id
from .jobs import Fields, Limit
from .routing import GALLERY, Call, route

PICTURE, ARCHIVE = "*/*", "application/zip"


class One(Body):
    subject: Id


class Text(Body):
    text: str = ""
    limit: Limit = 100


@route("POST", f"{GALLERY}/subjects/find", Role.REVIEWER, list[SubjectSummary])
def find_subjects(call: Call, body: Text) -> list[SubjectSummary]:
    """Find subjects by any part of their id or fields. With no text, list the latest."""
    return call.register.find(body.text, body.limit)


@route("POST", f"{GALLERY}/subjects/show", Role.REVIEWER, SubjectDetail)
def show_subject(call: Call, body: One) -> SubjectDetail:
    """List what is stored on a subject."""
    return call.register.subject(checked_id(body.subject))


class Correction(One):
    fields: Fields


@route("POST", f"{GALLERY}/subjects/set", Role.REVIEWER, dict[str, str | dict[str, str]])
def set_fields(call: Call, body: Correction) -> object:
    """Set or correct a subject's fields. An empty value removes one."""
    id = checked_id(body.subject)
    return {"subject": id, "fields": call.register.set_fields(id, body.fields)}


class Renaming(One):
    new: Id


@route("POST", f"{GALLERY}/subjects/rename", Role.REVIEWER, dict[str, str])
def rename_subject(call: Call, body: Renaming) -> object:
    """Give a subject another id."""
    old = checked_id(body.subject)
    return {"subject": call.register.rename(old, checked_id(body.new)), "was": old}


@route("GET", GALLERY + "/samples/{number}/picture", Role.REVIEWER, PICTURE)
def sample_picture(call: Call) -> Response:
    """A sample's kept picture. The look is audited."""
    return picture(call.register.image(call.number()))


@route("POST", f"{GALLERY}/export", Role.ADMIN, ARCHIVE)
def export(call: Call, body: One) -> Response:
    """A subject's records, pictures and templates, as a zip file."""
    archive = subject_archive(call.register, checked_id(body.subject))
    return Response(
        archive, 200, {"Content-Disposition": 'attachment; filename="export.zip"'}, ARCHIVE
    )


def picture(data: bytes | None) -> Response:
    if data is None:
        raise HttpError("there is no such sample, or its picture was not kept", "no_sample")
    kind = suffix_of(data)[1:]
    known = kind in ("png", "jpeg", "webp")
    return Response(data, media_type=f"image/{kind}" if known else "application/octet-stream")
