"""The copies that an erasure cannot reach, as the audit log knows them."""

import re
from collections.abc import Iterable
from dataclasses import replace

from ...storage.database import Connection
from ...storage.protection import audit, copies
from ...storage.protection.audit import Event
from ...storage.register import fields, subjects
from ...storage.register.galleries import GalleryRow
from ..results import Copy, Deleted

_OUTSIDE = ("export", "report")
_ID, _OTHER = "{id}", "*"


def copies_of_subject(db: Connection, gallery: GalleryRow, number: int) -> list[Copy]:
    """The receipt is kept with its job, so its paths lose the person's ids and fields."""
    family = subjects.family(db, gallery.id, number)
    members = subjects.by_number(db, gallery.id, family)
    texts = [text for own in fields.own(db, gallery.id, family).values() for text in own.values()]
    texts += [member.name for member in members.values()]
    words = "|".join({word for text in texts for word in re.findall(r"[^\W_]{2,}", text)})
    id = re.escape(members[number].name)
    personal = re.compile(rf"(?<![^\W_])(?:({id})|(?i:{words or id}))(?![^\W_])")
    places = {
        at: personal.sub(lambda found: _ID if found[1] else _OTHER, place)
        for at, place in copies.places(db, gallery.id, family).items()
    }
    own = [one for one in audit.latest(db, gallery.name, -1, family) if one.action in _OUTSIDE]
    enrolled = min(member.enrolled for member in members.values())
    return _copies([*own, *audit.backups_since(db, enrolled)], places)


def copies_of_gallery(db: Connection, gallery: GalleryRow) -> list[Copy]:
    events = [*audit.of_actions(db, gallery.name, _OUTSIDE), *audit.backups_since(db, 0)]
    return _copies(events, copies.places(db, gallery.id, []))


def with_id(receipt: Deleted, id: str) -> Deleted:
    """For the caller who asked for the erasure, and so knows the id."""
    listed = [
        replace(one, place=one.place and one.place.replace(_ID, id)) for one in receipt.copies
    ]
    return replace(receipt, copies=listed)


def _copies(events: Iterable[Event], places: dict[float, str]) -> list[Copy]:
    """A copy is logged for each id in it, all at one time."""
    each = {Copy(one.action, one.at, one.actor, places.get(one.at)) for one in events}
    return sorted(each, key=lambda copy: copy.at)
