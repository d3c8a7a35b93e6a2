"""The commands on the users of the desk and the tokens of programs."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from ..workers.admin.accounts import Accounts, Kind, new_password
from ..workers.callers import Caller, Role
from ..workers.service import Service
from .session import Session, command, group
from .terminal import table, when

user_app = group("Add and remove the people who may sign in.")
token_app = group("Make and revoke the tokens that programs use over HTTP.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="Its name in the audit log.")]
RoleOption = Annotated[Role, typer.Option(help="What it may do.")]
Only = Annotated[
    list[str] | None, typer.Option(metavar="GALLERY", help="Limit it to this gallery. Repeats.")
]


@contextmanager
def _accounts(session: Session, create: bool = False) -> Iterator[Accounts]:
    with Service(session.settings) as service:
        yield service.accounts(Caller.local(), create=create)


def _galleries(session: Session, only: list[str] | None) -> list[str]:
    """Someone who names a gallery for an account means to limit it, whichever option they use."""
    return [*(only or []), *[session.gallery] * session.gallery_named]


def _password() -> tuple[str, bool]:
    """From the keyboard or the standard input, or else a new one. And whether it is new."""
    if sys.stdin.isatty():
        return typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True), False
    given = sys.stdin.readline().rstrip("\r\n")
    return given or new_password(), not given


def _show_user(session: Session, name: str, done: str, password: str, new: bool) -> None:
    told = [f"The password, shown this once: {password}"] * new
    session.show({"user": name} | ({"password": password} if new else {}), done, *told)


def _list(session: Session, kind: Kind) -> None:
    with _accounts(session) as accounts:
        found = accounts.every(kind)
    rows = ((a.name, a.role, ", ".join(a.galleries) or "all", when(a.created)) for a in found)
    session.show(found, *table((kind, "role", "galleries", "made"), rows))


@command(user_app, "idsieve user add desk-1 --role clerk")
def add(session: Session, name: Name, role: RoleOption, only: Only = None) -> None:
    """Add a user. It asks for the password, reads it from a pipe, or else makes one."""
    password, new = _password()
    with _accounts(session, create=True) as accounts:
        user = accounts.add_user(name, role, password, _galleries(session, only))
    _show_user(session, user.name, f"Added {user.name}, as {role}.", password, new)


@command(user_app, "idsieve user password desk-1")
def password(session: Session, name: Name) -> None:
    """Give a user a new password, and sign them out."""
    password, new = _password()
    with _accounts(session) as accounts:
        accounts.set_password(name, password)
    _show_user(session, name, f"Set the password of {name}.", password, new)


@command(user_app, "idsieve user list", "list")
def list_users(session: Session) -> None:
    """List the users."""
    _list(session, Kind.USER)


@command(user_app, "idsieve user remove desk-1")
def remove(session: Session, name: Name) -> None:
    """Remove a user, and sign them out."""
    with _accounts(session) as accounts:
        gone = accounts.remove(Kind.USER, name)
    session.show({"removed": gone.name}, f"Removed {gone.name}.")


@command(token_app, "idsieve token create kiosk --role clerk")
def create(session: Session, name: Name, role: RoleOption, only: Only = None) -> None:
    """Make a token, and print it this once."""
    with _accounts(session, create=True) as accounts:
        token = accounts.create_token(name, role, _galleries(session, only))
    session.show({"token": token, "name": name.strip(), "role": role}, token)


@command(token_app, "idsieve token list", "list")
def list_tokens(session: Session) -> None:
    """List the tokens, by name."""
    _list(session, Kind.TOKEN)


@command(token_app, "idsieve token revoke kiosk")
def revoke(session: Session, name: Name) -> None:
    """Make a token useless, at once."""
    with _accounts(session) as accounts:
        gone = accounts.remove(Kind.TOKEN, name)
    session.show({"revoked": gone.name}, f"Revoked {gone.name}.")
