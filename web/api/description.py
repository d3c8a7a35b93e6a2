"""The OpenAPI description, made from the table of routes."""

import re
from importlib.metadata import version
from typing import Any

import msgspec

from ..forms import MULTIPART
from ..problems import MEDIA_TYPE, STATUSES, Problem
from ..site import COOKIE, CSRF_HEADER
from .bodies import Body, Samples
from .jobs import Accepted
from .routing import Route

_REFERENCE = "#/components/schemas/{name}"
_FILES = {"type": "array", "items": {"type": "string", "format": "binary"}}
_PATH_VALUES: dict[str, dict[str, Any]] = {
    "gallery": {"type": "string", "minLength": 1, "examples": ["default"]},
    "id": {"type": "string", "minLength": 1},
    "number": {"type": "integer", "minimum": 1, "examples": [1]},
    "place": {"type": "integer", "minimum": 0, "examples": [0]},
}
_JOB_HEADERS = {
    "Idempotency-Key": "Any text. The same key makes a retry the same job, for 7 days.",
    "Prefer": "`respond-async` answers 202 with the job's id, and does not wait.",
}


def describe(routes: list[Route]) -> dict[str, Any]:
    given = (route.gives for route in routes if not isinstance(route.gives, str))
    types = [Problem, Accepted, *given, *(route.takes for route in routes)]
    listed, components = msgspec.json.schema_components(types, ref_template=_REFERENCE)
    schemas = dict(zip(types, listed, strict=True))
    paths: dict[str, dict[str, Any]] = {}
    for route in routes:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(
            route, schemas, components
        )
    cookie = f"The desk's. Any request but a GET also needs its page's {CSRF_HEADER}."
    ways_in = {
        "token": {"type": "http", "scheme": "bearer"},
        "session": {"type": "apiKey", "in": "cookie", "name": COOKIE, "description": cookie},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "idsieve", "version": version("idsieve")},
        "paths": paths,
        "security": [{name: []} for name in ways_in],
        "components": {"schemas": components, "securitySchemes": ways_in},
    }


def _operation(route: Route, schemas: dict[Any, Any], components: dict[str, Any]) -> dict[str, Any]:
    takes = components[schemas[route.takes]["$ref"].rpartition("/")[2]]
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": _PATH_VALUES[name]}
        for name in re.findall(r"{(\w+)}", route.path)
    ]
    for name, use in _JOB_HEADERS.items() if route.is_job else ():
        schema = {"type": "string"}
        parameters.append({"name": name, "in": "header", "description": use, "schema": schema})
    for name, schema in takes["properties"].items() if route.method == "GET" else ():
        parameters.append({"name": name, "in": "query", "schema": schema})
    operation = {
        "operationId": route.handle.__name__,
        "summary": route.summary,
        "description": f"The lowest role that may ask: {route.role}.",
        "tags": [route.handle.__module__.rpartition(".")[2]],
        "parameters": parameters,
        "responses": _responses(route, schemas),
    }
    if route.method == "GET" or route.takes is Body:
        return operation
    content = {"application/json": {"schema": schemas[route.takes]}}
    if issubclass(route.takes, Samples):
        takes["patternProperties"] = {"^[^:]+:": takes["properties"]["finger"]}
        texts = {name: own for name, own in takes["properties"].items() if name != "samples"}
        parts = texts | dict.fromkeys(("face", "finger", "palm"), _FILES)
        form = {"properties": parts, "patternProperties": {"^[^:]+:": _FILES}}
        content[MULTIPART] = {"schema": takes | form}
    return operation | {"requestBody": {"required": bool(takes["required"]), "content": content}}


def _responses(route: Route, schemas: dict[Any, Any]) -> dict[str, Any]:
    def response(description: str, media_type: str, kind: Any) -> dict[str, Any]:
        schema = {"schema": schemas[kind]} if kind else {}
        return {"description": description, "content": {media_type: schema}}

    if isinstance(route.gives, str):
        responses = {"200": response("The file.", route.gives, None)}
    else:
        responses = {"200": response("The answer.", "application/json", route.gives)}
    if route.is_job:
        responses["202"] = response("The job is accepted.", "application/json", Accepted)
    codes = {status: f"Codes: {', '.join(own)}." for status, own in STATUSES.items()}
    codes[422] = "A value or a sample cannot be used. The code and the detail say why."
    return responses | {str(s): response(codes[s], MEDIA_TYPE, Problem) for s in sorted(codes)}
