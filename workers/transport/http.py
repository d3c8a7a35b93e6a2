"""The service of another machine, through its HTTP API. Its token says who is asking."""

import secrets
import time
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any
from urllib.parse import quote, urlsplit

import httpx2
import msgspec

from ...biometrics.errors import BadSampleError, SettingError
from ...biometrics.samples import Entry, Rejected, listed_errors
from ...storage.errors import NotFoundError
from ...storage.ledger.jobs import Job, JobState
from .. import requests, results
from ..admin.status import Status
from ..callers import Caller
from ..dispatch.chunks import read_subjects
from ..errors import (
    BrokerError,
    ConflictError,
    ForbiddenError,
    JobError,
    JobFailedError,
    SignInError,
    TooManyError,
)
from ..requests import Request
from ..service import Patience
from ..shown import JobShown
from ..sources import Listing
from ..validation import checked_listing, checked_request

SILENCE_SECONDS = 150  # longer than the server waits for a job
TRIES = 5
POLL_SECONDS = 0.1

_ERRORS = {401: SignInError, 403: ForbiddenError, 404: NotFoundError, 409: ConflictError}
_ERRORS |= {422: SettingError, 500: JobFailedError, 503: BrokerError}


class HttpService:
    """`Service`'s methods for jobs. A listing goes as one request for each subject."""

    def __init__(self, url: str, token: str | None) -> None:
        if not ((token := (token or "").strip()) and token.isascii() and token.isprintable()):
            raise SettingError("a server takes a token; give one, or set IDSIEVE_TOKEN")
        headers = {"Authorization": f"Bearer {token}"}
        try:
            # A proxy from the environment would see the token of a connection without TLS.
            secure = urlsplit(url).scheme == "https"
            self._http = httpx2.Client(base_url=url, headers=headers, trust_env=secure)
        except (httpx2.InvalidURL, ValueError) as error:
            raise SettingError(f"the server's address cannot be used: {error}") from None

    def close(self) -> None:
        self._http.close()

    def run(
        self,
        who: Caller,
        gallery: str,
        request: Request[Any],
        listing: Listing | None,
        patience: Patience,
    ) -> Any:
        outcomes = []
        for body, unread in _bodies(request := checked_request(request), listing):
            answer = self._submit(gallery, request, body, patience) if body is not None else None
            if answer and answer.get("code") == "job_waits":
                outcomes.append(self.wait(who, answer["job"], patience))
            else:
                outcomes.append(_result(request, answer, unread))
        return request.collect(list(map(requests.to_json, outcomes)))

    def detach(
        self, who: Caller, gallery: str, request: Request[Any], listing: Listing | None
    ) -> str:
        bodies = _bodies(request := checked_request(request), listing)
        body, unread = next(bodies)
        for one in unread:
            raise BadSampleError(f"{one.file}: {one.error}", one.code)
        if body is None or next(bodies, None):
            raise SettingError("over HTTP a detached job holds one subject's samples")
        return self._submit(gallery, request, body, Patience(), Prefer="respond-async")["job"]

    def wait(self, who: Caller, job: str, patience: Patience) -> Any:
        while not self.job(who, job).state.ended:
            time.sleep(min(POLL_SECONDS, patience.left(job)))
        return self.result(who, job)

    def job(self, who: Caller, job: str) -> Job:
        return _job(self._ask("GET", _job_path(job)))

    def result(self, who: Caller, job: str) -> Any:
        found = msgspec.convert(self._ask("GET", _job_path(job)), JobShown)
        if found.state != JobState.DONE:
            raise JobFailedError(found.error or f"job {job} is {found.state}", found.code)
        return msgspec.convert(found.result, requests.KINDS[found.kind].result)

    def jobs(self, who: Caller, limit: int) -> list[Job]:
        return list(map(_job, self._ask("GET", "/v1/jobs", params={"limit": limit})))

    def cancel(self, who: Caller, job: str) -> None:
        self._ask("POST", f"{_job_path(job)}/cancel")

    def retry(self, who: Caller, job: str, detached: bool) -> None:
        self._ask("POST", f"{_job_path(job)}/retry")

    def status(self, who: Caller, gallery: str) -> Status:
        return msgspec.convert(self._ask("GET", "/v1/status", params={"gallery": gallery}), Status)

    def has_worker_here(self, role: str) -> bool:
        return False

    def _submit(
        self, gallery: str, request: Request[Any], body: Any, patience: Patience, **headers: str
    ) -> dict[str, Any]:
        path = f"/v1/galleries/{quote(gallery, safe='')}/{request.kind}"
        headers |= {"Idempotency-Key": secrets.token_hex(16), "Content-Type": "application/json"}
        return self._ask("POST", path, patience, headers=headers, content=msgspec.json.encode(body))

    def _ask(self, method: str, path: str, patience: Patience | None = None, **given: Any) -> Any:
        """A request that is safe to repeat is repeated, if the line drops or the server is busy."""
        if self._http.is_closed:
            raise JobError("the client is closed; make a new one", "closed")
        tries = TRIES if patience or method == "GET" else 1
        patience = patience or Patience()
        for attempt in range(1, tries + 1):
            timeout = min(SILENCE_SECONDS, patience.left("at the server"))
            try:
                return _content(self._http.request(method, path, timeout=timeout, **given))
            except httpx2.HTTPError as error:
                failure: JobError = BrokerError(
                    f"the server does not answer ({error})", "no_server"
                )
            except TooManyError as error:
                failure = error
            pause = getattr(failure, "seconds", 0.1 * 2**attempt)
            if attempt < tries:
                time.sleep(min(pause, patience.left("at the server")))
        raise failure


def _content(response: httpx2.Response) -> Any:
    """The answer. A problem that is a job's result, or that names a job under way, is one too."""
    try:
        content = msgspec.json.decode(response.content)
        if response.is_success or _is_result(content) or content["code"] == "job_waits":
            return content
        detail, code = content["detail"], content["code"]
    except (msgspec.DecodeError, KeyError, TypeError):
        problem = f"the address answers {response.status_code}, and not as idsieve does"
        raise BrokerError(problem, "no_server") from None
    if response.status_code == 429:
        raise TooManyError(detail, float(response.headers["Retry-After"]))
    raise _ERRORS.get(response.status_code, JobError)(detail, code)


def _is_result(problem: dict[str, Any]) -> bool:
    return bool(problem.keys() & {"rejected", "error"})


def _job_path(job: str) -> str:
    return f"/v1/jobs/{quote(str(job), safe='')}"


def _job(given: Any) -> Job:
    j = msgspec.convert(given, JobShown)
    about = j.job, j.kind, j.gallery, j.actor, j.state, j.accepted
    return Job(*about, 0, j.total, j.done, j.created, j.created, "", j.error, j.code, None)


def _bodies(request: Request[Any], listing: Listing | None) -> Iterator[tuple[Any, list[Rejected]]]:
    """Each request's JSON, or None if it has no sample, with the files that were not read."""
    if isinstance(request, requests.Delete | requests.Dedup):
        yield {name: value for name, value in asdict(request).items() if value is not None}, []
        return
    if not isinstance(request, requests.Enroll | requests.Search | requests.Verify):
        raise SettingError(f"{request.kind} runs only on the server's own machine", "not_home")
    listing, options = checked_listing(request, listing or Listing([], [])), asdict(request)
    for files in read_subjects(listing):
        entries = [one for one in files if isinstance(one, Entry)]
        unread = [one for one in files if isinstance(one, Rejected)]
        body: dict[str, Any] = options | {"samples": list(map(_sample, entries))}
        if isinstance(request, requests.Search):
            body |= body.pop("options") | {"probe": files[0].subject}
        elif isinstance(request, requests.Enroll) and entries:
            body |= {"subject": entries[0].subject, "fields": dict(entries[0].fields)}
        sent = entries and not (unread and isinstance(request, requests.Verify))
        yield body if sent else None, unread


def _sample(entry: Entry) -> dict[str, Any]:
    """msgspec writes bytes as base64."""
    settings = {name: getattr(entry, name) for name in ("modality", "position", "dpi", "pick")}
    return settings | {"data": entry.data, "name": str(entry.path)[-1000:]}


def _result(request: Request[Any], answer: Any, unread: list[Rejected]) -> Any:
    problems = listed_errors(unread)
    if isinstance(request, requests.Search):
        if answer is None:
            name = unread[0].subject or unread[0].file
            answer = asdict(results.Refused("", name, problems, unread[0].code))
        if "error" in answer:
            return results.Searched([results.Probe(None, msgspec.convert(answer, results.Refused))])
        found = msgspec.convert(answer, results.Found)
        return results.Searched([results.Probe(replace(found, rejected=unread + found.rejected))])
    if isinstance(request, requests.Verify) and (error := problems or answer.get("error")):
        return results.Verified(request.subject, error=error)
    result: Any = msgspec.convert(answer or {}, request.result)
    return replace(result, rejected=unread + result.rejected) if unread else result
