"""The desk's scripts and styles. Their address changes with them, so a browser may keep them."""

import hashlib

from fastapi import Response

from ...biometrics.evaluation import pages
from ..problems import HttpError
from .languages import FOLDER

_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FILES = {
    file.name: (file.read_bytes(), _TYPES[file.suffix])
    for file in (*sorted((FOLDER / "static").iterdir()), pages.FOLDER / "review.css")
    if file.suffix in _TYPES
}
VERSION = hashlib.sha256(b"".join(data for data, _ in _FILES.values())).hexdigest()[:12]


def asset(name: str) -> Response:
    if name not in _FILES:
        raise HttpError("there is no such file", "not_found")
    data, media_type = _FILES[name]
    return Response(data, 200, {"Cache-Control": "max-age=31536000, immutable"}, media_type)
