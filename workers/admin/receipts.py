"""The copies that an erasure cannot reach, as the audit log knows them."""

from collections.abc import Iterable

from ...storage.database import Connection
from ...storage.protection import audit
from ...storage.protection.audit import Event
from ...storage.register import subjects
from ...storage.register.galleries import GalleryRow
from ..results import Copy

_OUTSIDE = ("export", "report")


def copies_of_subject(db: Connection, gallery: GalleryRow, number: int) -> list[Copy]:
    family = subjects.family(db, gallery.id, number)
    enrolled = min(one.enrolled for one in subjects.by_number(db, gallery.id, family).values())
    own = [one for one in audit.latest(db, gallery.name, -1, family) if one.action in _OUTSIDE]
    return _copies([*own, *audit.backups_since(db, enrolled)])


def copies_of_gallery(db: Connection, gallery: GalleryRow) -> list[Copy]:
    return _copies([*audit.of_actions(db, gallery.name, _OUTSIDE), *audit.backups_since(db, 0)])


def _copies(events: Iterable[Event]) -> list[Copy]:
    """A report is logged for each person on it, all at one time."""
    each = {Copy(one.action, one.at, one.actor) for one in events}
    return sorted(each, key=lambda copy: copy.at)
