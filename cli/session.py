"""What every command shares: its three common options, its exit status, and running a job."""

import functools
import inspect
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from ..biometrics.errors import SettingError
from ..workers.client import Client
from ..workers.dispatch.overruns import ending_with
from ..workers.errors import USER_ERRORS, explaining_errors
from ..workers.requests import Request
from ..workers.settings import Settings
from ..workers.sources import Listing
from ..workers.validation import gallery_name
from .progress import progress_bar
from .remedies import worded
from .terminal import print_json, say, warn

if TYPE_CHECKING:
    from ..workers.register import Register

R = TypeVar("R")


class Exit(IntEnum):
    DONE = 0
    FAILED = 1  # the job failed, or some input was rejected
    USAGE = 2
    NOT_VERIFIED = 3


@dataclass(frozen=True)
class Session:
    store: Path | None  # as given on the command line
    gallery: str
    json: bool
    gallery_named: bool = False

    @functools.cached_property
    def settings(self) -> Settings:
        return Settings.from_environment(self.store)

    @contextmanager
    def client(self) -> Iterator[Client]:
        with progress_bar() as show, Client(self.settings, self.gallery, show) as client:
            yield client

    def register(self, *, create: bool = False) -> "Register":
        from ..workers.register import Register

        return Register(self.settings, self.gallery, create=create)

    def run(self, request: Request[R], listing: Listing | None = None, *, detach: bool) -> R:
        """Run a job. With `detach`, print its id and end the command."""
        with self.client() as client:
            if not detach:
                return client.run(request, listing)
            job = client.detach(request, listing)
        self.show({"job": job}, job)
        raise typer.Exit

    def show(self, value: object, *lines: str) -> None:
        """Print `value` as JSON if that was asked for, and otherwise the lines."""
        if self.json:
            print_json(value)
        else:
            say(*lines)

    def confirm(self, question: str, yes: bool) -> None:
        if not yes and sys.stdin.isatty():
            typer.confirm(question, abort=True, err=True)


def _common_options(
    store: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The store's folder.  [env var: IDSIEVE_STORE]"),
    ] = None,
    gallery: Annotated[
        str | None, typer.Option(metavar="NAME", help="The gallery.  [default: default]")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None: ...


def group(help: str) -> typer.Typer:
    # Rich's help is slow to import, and its tracebacks would print local variables.
    return typer.Typer(
        help=help,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


def _report(error: Exception, json: bool) -> Exit:
    code = getattr(error, "code", "system")
    warn(f"error: {worded(str(error), code)}")
    if json:
        print_json({"error": worded(str(error), code), "code": code})
    return Exit.USAGE if isinstance(error, SettingError) else Exit.FAILED


def _end_now(error: Exception, json: bool) -> None:
    """From another thread, when the command's own is stuck."""
    status = _report(error, json)
    sys.stdout.flush()
    os._exit(status)


def command(app: typer.Typer, example: str, name: str | None = None) -> Callable[[Any], Any]:
    """Register `function(session, ...)`, which returns an `Exit` or None, as a command."""

    def register(function: Callable[..., Exit | None]) -> Callable[..., Exit | None]:
        @functools.wraps(function)
        def run(store: Path | None, gallery: str | None, json: bool, **options: Any) -> None:
            try:
                with explaining_errors(), ending_with(functools.partial(_end_now, json=json)):
                    name = gallery_name("default" if gallery is None else gallery)
                    status = function(Session(store, name, json, gallery is not None), **options)
            except BrokenPipeError:  # the reader, such as `head`, has seen enough
                raise
            except (*USER_ERRORS, OSError) as error:
                status = _report(error, json)
            raise typer.Exit(int(status or Exit.DONE))

        own = list(inspect.signature(function).parameters.values())[1:]
        parameters = [*own, *inspect.signature(_common_options).parameters.values()]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        app.command(name, epilog=f"\b\nExample:\n  {example}")(run)
        return function

    return register
