"""One caller's access to one gallery. Every read and write says which role it takes."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..storage.database import Connection, Store
from ..storage.register import galleries, subjects
from ..storage.register.galleries import GalleryRow
from ..storage.register.subjects import Subject
from .callers import Caller, Role
from .validation import checked_id, gallery_name


class Access:
    def __init__(self, store: Store, gallery: str, who: Caller) -> None:
        self.store, self.gallery, self.who = store, gallery_name(gallery), who

    @contextmanager
    def reading(self, role: Role) -> Iterator[tuple[Connection, GalleryRow]]:
        self.who.require(role, self.gallery)
        with self.store.read() as db:
            yield db, galleries.get(db, self.gallery)

    @contextmanager
    def writing(self, role: Role, lightly: bool = False) -> Iterator[tuple[Connection, GalleryRow]]:
        self.who.require(role, self.gallery)
        with (self.store.write_lightly if lightly else self.store.write)() as db:
            yield db, galleries.get(db, self.gallery)


def named(db: Connection, gallery: GalleryRow, id: object) -> Subject:
    return subjects.get(db, gallery.id, checked_id(id))


def keeper_named(db: Connection, gallery: GalleryRow, id: object) -> Subject:
    """The subject of this id, or the one that it was merged into."""
    return subjects.keeper(db, gallery.id, named(db, gallery, id))
