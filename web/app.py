"""Puts the routes together."""

import msgspec
from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.routing import Match
from starlette.types import ASGIApp

from .api import administration, cases, jobs, people  # noqa: F401  (they fill the table)
from .api.description import describe
from .api.routing import ROUTES
from .desk.mounting import mount
from .guard import Guard
from .listening import Listening
from .problems import HttpError, problem
from .site import Site


def create_app(site: Site, listening: Listening) -> ASGIApp:
    # Nothing about a request leaves the process, whatever the environment says of telemetry.
    app = FastAPI(
        openapi_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for route in ROUTES:
        app.add_route(route.path, route.endpoint(site), [route.method])
    error_page = mount(app, site)
    description = msgspec.json.encode(describe(ROUTES))

    async def openapi(request: Request) -> Response:
        return Response(description, media_type="application/json")

    async def no_route(request: Request, error: Exception) -> Response:
        if "text/html" in request.headers.get("Accept", ""):
            return error_page(request, HttpError("check the address", "not_found"))
        if getattr(error, "status_code", 0) != 405:
            return problem(HttpError("there is no such route; see /openapi.json", "not_found"))
        here = [one for one in app.routes if one.matches(request.scope)[0] != Match.NONE]
        allowed = ", ".join(sorted({name for one in here for name in getattr(one, "methods", ())}))
        response = problem(HttpError(f"this route takes {allowed}", "wrong_method"))
        response.headers["Allow"] = allowed
        return response

    app.add_route("/openapi.json", openapi)
    app.add_exception_handler(HTTPException, no_route)
    return Guard(app, listening)
