"""Users and tokens: making and removing them, and telling who is asking."""

import hashlib
import secrets
import threading
import time
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

from ...biometrics.errors import SettingError
from ...storage.database import Store
from ...storage.protection import accounts, audit
from ...storage.protection.accounts import IDLE_SECONDS as IDLE_SECONDS
from ...storage.protection.accounts import Account
from ...storage.protection.accounts import Kind as Kind
from ..callers import Caller, Role
from ..errors import ConflictError, ForbiddenError, SignInError
from ..throttle import Throttle
from ..validation import account_name, gallery_name

SHORTEST_PASSWORD, LONGEST_PASSWORD = 10, 1000
TOKEN_PREFIX = "idsieve_"
TRIES_A_NAME, TRIES_AN_ADDRESS, TRIES_SECONDS = 5, 30, 5 * 60
NOTE_USE_SECONDS = 60

_hashing = threading.Semaphore(2)  # each takes 64 MB


class Accounts:
    """For an admin of the whole store."""

    def __init__(self, store: Store, who: Caller) -> None:
        who.require(Role.ADMIN, None)
        self._store, self._who = store, who

    def every(self, kind: Kind) -> list[Account]:
        return accounts.every(self._store.db, kind)

    def add_user(
        self, name: str, role: Role, password: str, galleries: Sequence[str] = ()
    ) -> Account:
        return self._add(Kind.USER, name, role, galleries, _hash_password(password))

    def create_token(self, name: str, role: Role, galleries: Sequence[str] = ()) -> str:
        """The token is returned this once; the store keeps its hash."""
        token = TOKEN_PREFIX + secrets.token_urlsafe(32)
        self._add(Kind.TOKEN, name, role, galleries, _digest(token))
        return token

    def set_password(self, name: str, password: str) -> None:
        """It ends the user's sessions."""
        hashed = _hash_password(password)
        with self._store.write() as db:
            user = accounts.remove(db, Kind.USER, account_name(name))
            accounts.add(db, user, hashed)
            audit.record(db, self._who.name, f"password set: {user.name}")

    def remove(self, kind: Kind, name: str) -> Account:
        with self._store.write() as db:
            gone = accounts.remove(db, kind, account_name(name))
            audit.record(db, self._who.name, f"{kind} removed: {gone.name}")
        return gone

    def _add(
        self, kind: Kind, name: str, role: Role, galleries: Sequence[str], secret: str
    ) -> Account:
        only = sorted(set(map(gallery_name, galleries)))
        account = Account(kind, account_name(name), Role(role), only, time.time())
        with self._store.write() as db:
            accounts.add(db, account, secret)
            audit.record(db, self._who.name, f"{kind} added: {account.name}, {account.role}")
        return account


class Door:
    """Turns credentials into a caller. It asks the store each time, so removal takes at once."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._by_name = Throttle(TRIES_A_NAME, TRIES_SECONDS, "wrong passwords")
        self._by_address = Throttle(TRIES_AN_ADDRESS, TRIES_SECONDS, "wrong passwords")

    def has_users(self) -> bool:
        return bool(accounts.every(self._store.db, Kind.USER))

    def invitation(self) -> str | None:
        """While there is no user: a secret for whoever starts the server. It lasts half an hour."""
        if self.has_users():
            return None
        secret = secrets.token_urlsafe(32)
        with self._store.write() as db:
            accounts.begin_session(db, accounts.NOBODY, _digest(secret))
        return secret

    def require_invitation(self, secret: str) -> None:
        if not accounts.is_invitation(self._store.db, _digest(secret)):
            problem = "this link is wrong, or too old; start the server again for a new one"
            raise ForbiddenError(problem, "bad_invitation")

    def add_first_admin(self, name: str, password: str) -> None:
        """For whoever has shown that they started the server."""
        hashed = _hash_password(password)
        with self._store.write():
            if self.has_users():
                raise ConflictError("the first admin has been made already; sign in")
            admins = Accounts(self._store, Caller(account_name(name), Role.ADMIN))
            admins._add(Kind.USER, name, Role.ADMIN, (), hashed)
            accounts.end_invitations(self._store.db)

    def by_token(self, token: str) -> Caller:
        if account := accounts.of_token(self._store.db, _digest(token)):
            return _caller(account)
        raise SignInError("the token is not known, or has been revoked")

    def by_session(self, session: str) -> Caller:
        if not (found := accounts.of_session(self._store.db, _digest(session))):
            raise SignInError("the session has ended; sign in again")
        if found[1] < time.time() - NOTE_USE_SECONDS:
            with self._store.write_lightly() as db:
                accounts.note_use(db, _digest(session))
        return _caller(found[0])

    def sign_in(self, name: str, password: str, address: str) -> str:
        """A new session's secret. A wrong name takes as long as a wrong password."""
        name = unicodedata.normalize("NFC", name.strip()[:200].encode(errors="replace").decode())
        # Counted first and forgiven after, so that guesses made side by side count too.
        self._by_address.count(address)
        self._by_name.count(name.lower())
        uid, hashed = accounts.password_of(self._store.db, name) or (0, None)
        if not _is_password(hashed, password):
            raise SignInError("the name or the password is wrong", "wrong_password")
        self._by_address.forgive(address)
        self._by_name.forgive(name.lower())
        session = secrets.token_urlsafe(32)
        with self._store.write() as db:
            accounts.begin_session(db, uid, _digest(session))
            audit.record(db, self.by_session(session).name, "sign in")
        return session

    def change_password(self, who: Caller, old: str, new: str, address: str) -> str:
        """A user's own. Their sessions end, and a new one begins."""
        self.sign_in(who.name, old, address)
        Accounts(self._store, replace(who, role=Role.ADMIN, galleries=())).set_password(
            who.name, new
        )
        return self.sign_in(who.name, new, address)

    def sign_out(self, session: str) -> None:
        with self._store.write() as db:
            accounts.end_session(db, _digest(session))


def new_password() -> str:
    return secrets.token_urlsafe(15)


def _caller(account: Account) -> Caller:
    return Caller(account.name, Role(account.role), tuple(account.galleries))


def _digest(secret: str) -> str:
    """A quick hash is enough for 256 random bits."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _encoded(password: str) -> bytes:
    return unicodedata.normalize("NFKC", password[: 2 * LONGEST_PASSWORD]).encode(errors="replace")


def _hash_password(password: str) -> str:
    from nacl.pwhash import argon2id

    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
        lengths = f"{SHORTEST_PASSWORD} to {LONGEST_PASSWORD:,}"
        raise SettingError(f"a password must have {lengths} characters", "weak_password")
    with _hashing:
        return argon2id.str(_encoded(password)).decode()


def _is_password(hashed: str | None, password: str) -> bool:
    from nacl.exceptions import InvalidkeyError
    from nacl.pwhash import argon2id

    with _hashing:
        if hashed is None:
            argon2id.str(_encoded(password))
            return False
        try:
            return argon2id.verify(hashed.encode(), _encoded(password))
        except InvalidkeyError:
            return False
