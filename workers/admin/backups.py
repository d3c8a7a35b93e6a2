"""Backup, restore, a change of key, and the check of a whole store."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ...storage.database import Connection
from ...storage.errors import DamagedError, NoRoomError
from ...storage.protection import integrity, safekeeping
from ...storage.protection.safekeeping import Restored
from ...storage.register import galleries, models, samples
from ...storage.register.models import ModelKind, ModelState
from ..client import Client
from ..errors import JobError
from ..register import Register
from ..requests import BuildIndex
from ..settings import Settings, actor, read_secret

PAGE = 4096


@dataclass(frozen=True)
class Checked:
    ok: bool
    problems: list[str]
    codes: int  # index codes that were computed again and compared


def backup(settings: Settings, target: Path) -> Path:
    """Returns the new file. In a folder it is named after the time and the store."""
    with suppress(NoRoomError):
        settings.open_store().close()  # a remote client's old store must not pass for the register
    return safekeeping.backup(settings.folder, settings.key, target, actor())


def restore(settings: Settings, source: Path) -> Restored:
    """`IDSIEVE_BACKUP_KEY` opens a backup made under another key."""
    source_key = read_secret("IDSIEVE_BACKUP_KEY") or settings.key
    restored = safekeeping.restore(settings.folder, settings.key, source, source_key, actor())
    alone = replace(settings, broker=None)
    with Register(alone) as register:
        db = register.store.db
        stale = [
            g.name for g in galleries.every(db) if models.of_gallery(db, g.id, ModelState.STALE)
        ]
    for gallery in stale:
        with Client(alone, gallery) as client:
            client.run(BuildIndex())
    return restored


def rekey(settings: Settings) -> None:
    if not (new_key := read_secret("IDSIEVE_NEW_KEY")):
        raise JobError(
            "put the new key in the file that IDSIEVE_NEW_KEY_FILE names, or in IDSIEVE_NEW_KEY"
        )
    safekeeping.rekey(settings.folder, settings.key, new_key, actor())


def check(settings: Settings) -> Checked:
    try:
        with Register(settings) as register, register.store.read() as db:
            problems = integrity.problems(db)
            return Checked(False, problems, 0) if problems else _check_indexes(db)
    except DamagedError as error:
        return Checked(False, [str(error)], 0)


def _check_indexes(db: Connection) -> Checked:
    problems, compared = [], 0
    for row in galleries.every(db):
        indexes = models.of_gallery(db, row.id, ModelState.LIVE)
        for modality in (model.modality for model in indexes if model.kind == ModelKind.INDEX):
            total, wrong = _check_codes(db, row.name, modality)
            compared += total
            if wrong:
                problems.append(
                    f"{wrong} {modality} codes in the gallery {row.name} do not agree with"
                    " their templates; run `idsieve index build`"
                )
    return Checked(not problems, problems, compared)


def _check_codes(db: Connection, gallery: str, modality: str) -> tuple[int, int]:
    from ..gallery.fitted import Fitted

    fitted = Fitted.read(db, gallery)
    if (ModelKind.INDEX, modality) not in fitted.live:
        return 0, 0
    (model, encoder), matcher = fitted.live[ModelKind.INDEX, modality], fitted.matchers[modality]
    total = wrong = last = 0
    while page := samples.templates_after(db, fitted.row.id, modality, model.stamp, last, PAGE):
        ids, templates = zip(*page, strict=True)
        fresh, stored = (
            encoder.encode(matcher, matcher.stack(templates)),
            models.codes(db, model.id, ids),
        )
        wrong += sum(bytes(new) != old for new, old in zip(fresh, stored, strict=True))
        total, last = total + len(ids), ids[-1]
    return total, wrong
