"""Users and tokens, and the sessions of users. Every secret here is a hash."""

import json
import time
from dataclasses import dataclass
from enum import StrEnum

from ..database import Connection
from ..errors import NotFoundError, StoreError

IDLE_SECONDS = 30 * 60
SESSION_SECONDS = 12 * 3600

_SELECT = "SELECT kind, name, role, galleries, created FROM accounts"


class Kind(StrEnum):
    USER = "user"  # signs in with a password
    TOKEN = "token"  # is a program's secret


@dataclass(frozen=True)
class Account:
    kind: str
    name: str
    role: str
    galleries: list[str]  # if any are named, only those
    created: float


def _account(row: tuple) -> Account:
    kind, name, role, galleries, created = row
    return Account(kind, name, role, json.loads(galleries), created)


def every(db: Connection, kind: Kind) -> list[Account]:
    return list(map(_account, db.execute(f"{_SELECT} WHERE kind = ? ORDER BY name", (kind,))))


def add(db: Connection, account: Account, secret: str) -> None:
    about = account.kind, account.name, account.role, json.dumps(account.galleries)
    query = "INSERT OR IGNORE INTO accounts VALUES (random(), ?, ?, ?, ?, ?, ?)"
    if not db.execute(query, (*about, account.created, secret)).rowcount:
        raise StoreError(f"there is a {account.kind} named {account.name!r} already", "name_taken")


def remove(db: Connection, kind: Kind, name: str) -> Account:
    """It is recorded as erased, so that restoring a backup does not bring it back."""
    where = "WHERE kind = ? AND name = ?"
    if not (row := db.execute(f"{_SELECT} {where}", (kind, name)).fetchone()):
        raise NotFoundError(f"there is no {kind} named {name!r}", "no_account")
    db.execute(f"INSERT OR IGNORE INTO erasures SELECT uid FROM accounts {where}", (kind, name))
    db.execute(f"DELETE FROM accounts {where}", (kind, name))
    return _account(row)


def drop_void(db: Connection) -> None:
    """For a backup: the accounts that were removed since, and every session."""
    db.execute("DELETE FROM sessions")
    db.execute("DELETE FROM accounts WHERE uid IN (SELECT uid FROM erasures)")


def of_token(db: Connection, secret: str) -> Account | None:
    row = db.execute(f"{_SELECT} WHERE secret = ? AND kind = 'token'", (secret,)).fetchone()
    return row and _account(row)


def password_of(db: Connection, name: str) -> tuple[int, str] | None:
    """A user's uid and password hash."""
    query = "SELECT uid, secret FROM accounts WHERE kind = 'user' AND name = ?"
    return db.execute(query, (name,)).fetchone()


def begin_session(db: Connection, uid: int, secret: str) -> None:
    now = time.time()
    db.execute("DELETE FROM sessions WHERE used < ?", (now - IDLE_SECONDS,))
    db.execute("INSERT INTO sessions VALUES (?, ?, ?, ?)", (secret, uid, now, now))


def of_session(db: Connection, secret: str) -> tuple[Account, float] | None:
    """A live session's user, and when it was last noted as used."""
    now = time.time()
    row = db.execute(
        "SELECT kind, name, role, galleries, created, used FROM sessions"
        " JOIN accounts ON uid = account WHERE sessions.secret = ? AND used > ? AND began > ?",
        (secret, now - IDLE_SECONDS, now - SESSION_SECONDS),
    ).fetchone()
    return row and (_account(row[:-1]), row[-1])


def note_use(db: Connection, secret: str) -> None:
    db.execute("UPDATE sessions SET used = ? WHERE secret = ?", (time.time(), secret))


def end_session(db: Connection, secret: str) -> None:
    db.execute("DELETE FROM sessions WHERE secret = ?", (secret,))
