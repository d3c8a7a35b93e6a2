"""Users and tokens, and the sessions of users. Every secret here is a hash."""

import json
import secrets
import time
from dataclasses import asdict, dataclass, fields
from enum import StrEnum

from ..database import Connection
from ..errors import NotFoundError, StoreError
from ..tables import table

IDLE_SECONDS = 30 * 60
SESSION_SECONDS = 12 * 3600
NOBODY = 0  # whose session is an invitation to make the first admin

_NAMED = "kind = ? AND name = ?"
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
    accounts = table(db, "accounts")
    if accounts.count_where(_NAMED, [account.kind, account.name]):
        raise StoreError(f"there is a {account.kind} named {account.name!r} already", "name_taken")
    accounts.insert(asdict(account) | {"uid": secrets.randbits(63), "secret": secret})


def remove(db: Connection, kind: Kind, name: str) -> Account:
    """It is recorded as erased, so that restoring a backup does not bring it back."""
    accounts = table(db, "accounts")
    if not (row := next(accounts.rows_where(_NAMED, [kind, name]), None)):
        raise NotFoundError(f"there is no {kind} named {name!r}", "no_account")
    table(db, "erasures").insert({"uid": row["uid"]}, ignore=True)
    accounts.delete_where("uid = ?", [row["uid"]])
    return _account(tuple(row[column.name] for column in fields(Account)))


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


def is_invitation(db: Connection, secret: str) -> bool:
    query = "SELECT 1 FROM sessions WHERE secret = ? AND account = ? AND used > ?"
    return bool(db.execute(query, (secret, NOBODY, time.time() - IDLE_SECONDS)).fetchone())


def end_invitations(db: Connection) -> None:
    db.execute("DELETE FROM sessions WHERE account = ?", (NOBODY,))


def note_use(db: Connection, secret: str) -> None:
    db.execute("UPDATE sessions SET used = ? WHERE secret = ?", (time.time(), secret))


def end_session(db: Connection, secret: str) -> None:
    db.execute("DELETE FROM sessions WHERE secret = ?", (secret,))
