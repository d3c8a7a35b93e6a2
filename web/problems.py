"""Errors as RFC 9457 problems, with each remedy in the words of HTTP."""

import logging
import math
import traceback
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

import msgspec
from fastapi import Response

from ..biometrics.errors import CodedError
from ..workers.errors import USER_ERRORS, JobFailedError, TooManyError

MEDIA_TYPE = "application/problem+json"

# By code. Whatever else is wrong with a request's content is 422.
STATUSES = {
    400: ["malformed"],
    401: ["not_signed_in", "wrong_password"],
    403: ["forbidden", "bad_csrf", "bad_invitation", "not_through_proxy"],
    404: ["not_found", "no_account", "no_case", "no_gallery", "no_sample", "no_subject"],
    405: ["wrong_method"],
    408: ["too_slow"],
    409: [
        *("cancelled", "claimed", "conflict", "contradiction", "id_taken", "key_reused"),
        *("name_taken", "open", "refused", "settled"),
    ],
    413: ["too_large"],
    415: ["wrong_type"],
    429: ["too_many_requests"],
    500: ["internal", "damaged_store"],
    503: [
        "bad_model",
        "closed",
        "job_waits",
        "missing_model",
        "no_broker",
        "no_room",
        "no_worker",
        "timeout",
    ],
}
_STATUS_OF = {code: status for status, codes in STATUSES.items() for code in codes}

REMEDIES = {
    "bad_dpi": "Send the scanner's resolution as `dpi`.",
    "job_waits": "Ask for the job later, or send the request again with the same Idempotency-Key.",
    "key_reused": "Use a new Idempotency-Key for each new request.",
    "no_matcher": "Name each file face, finger or palm, or with a position: finger:right-index.",
    "no_samples": "Send files named face, finger or palm.",
    "no_dpi": "Send the scanner's resolution as `dpi`.",
    "several_faces": "Send the face's number as `pick`.",
    "unknown_format": "For a scanner's bare pixels, send their `width`.",
    "not_signed_in": "Send `Authorization: Bearer TOKEN`, with a token from an admin.",
}

log = logging.getLogger("idsieve")


class HttpError(CodedError):
    """What is wrong with a request as HTTP, before the service sees it."""

    code = "malformed"


@dataclass(frozen=True)
class Problem:
    """Where no sample could be used, it also has the keys that the command line's JSON has."""

    type: str
    title: str
    status: int
    detail: str
    code: str
    remedy: str | None = None
    job: str | None = None


def explain(error: Exception) -> tuple[int, str, str]:
    """An error's status, code and message. An unforeseen one is logged, without its message."""
    if not isinstance(error, (*USER_ERRORS, HttpError)):
        trace = "".join(traceback.format_tb(error.__traceback__))
        log.error("request failed", extra={"cause": type(error).__name__, "trace": trace})
        return 500, "internal", "the server met an error of its own; its log says where"
    unforeseen = isinstance(error, JobFailedError) and error.code == JobFailedError.code
    return 500 if unforeseen else _STATUS_OF.get(error.code, 422), error.code, str(error)


def problem(error: Exception, /, **members: Any) -> Response:
    status, code, detail = explain(error)
    known = Problem(
        "about:blank", HTTPStatus(status).phrase, status, detail, code, REMEDIES.get(code)
    )
    body = members | {k: v for k, v in msgspec.to_builtins(known).items() if v is not None}
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    if isinstance(error, TooManyError):
        headers["Retry-After"] = str(math.ceil(error.seconds))
    return Response(msgspec.json.encode(body), status, headers, MEDIA_TYPE)
