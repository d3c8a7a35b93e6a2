"""Puts the desk's pages on the server."""

from collections.abc import Callable

from fastapi import FastAPI, Request, Response

from ..site import Site
from . import administration, cases, counter, entrance, jobs, people  # noqa: F401  (they fill it)
from .languages import Languages
from .routing import PAGES, Visit


def mount(app: FastAPI, site: Site) -> Callable[[Request, Exception], Response]:
    """Returns what shows an error as one of the desk's pages."""
    languages = Languages()
    for page in PAGES:
        app.add_route(page.path, page.endpoint(site, languages), [page.method])
    return lambda request, error: Visit(site, languages, request).show_error(error)
