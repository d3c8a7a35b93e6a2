"""The routes that run jobs, and those that follow them."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Response
from msgspec import UNSET, Meta, UnsetType

from ...biometrics.answers import FusionMethod, Mode, SearchOptions
from ...biometrics.errors import BadSampleError
from ...workers import requests, results
from ...workers.callers import Role
from ...workers.errors import USER_ERRORS, JobTimeoutError, TooManyError
from ...workers.service import Patience
from ...workers.shown import JobShown, shown
from ...workers.sources import Listing
from ...workers.validation import checked_fields, checked_id
from ..problems import problem
from .bodies import Body, Id, Samples
from .routing import GALLERY, Call, as_response, route

WAIT_SECONDS = 120
MAX_QUEUED = 2000  # jobs, in the whole store

Fields = Annotated[
    dict[str, str | int | None], Meta(description="In a form, repeat it with NAME=VALUE.")
]
SampleNumber = Annotated[int, Meta(ge=1, le=10**18, description="Erase only this sample.")]
Limit = Annotated[int, Meta(ge=1, le=1000)]


@dataclass(frozen=True)
class Accepted:
    job: str


def run_job(call: Call, request: requests.Request[Any], listing: Listing | None = None) -> Response:
    """Wait for the job unless the caller prefers not to. It goes on whatever becomes of them."""
    service, headers = call.service, call.request.headers
    if service.unfinished_jobs(MAX_QUEUED) >= MAX_QUEUED:
        raise TooManyError(f"{MAX_QUEUED:,} jobs are waiting already; try again later", 10)
    job = service.detach(
        call.who, call.gallery, request, listing, headers.get("Idempotency-Key") or None
    )
    where = {"Location": f"/v1/jobs/{job}"}
    if "respond-async" in ",".join(headers.getlist("Prefer")).lower():
        return as_response(Accepted(job), 202, where | {"Preference-Applied": "respond-async"})
    try:
        result = service.wait(call.who, job, Patience(WAIT_SECONDS))
    except JobTimeoutError as error:
        return problem(JobTimeoutError(f"{error}, and goes on", "job_waits"), job=job)
    except USER_ERRORS as error:
        return problem(error, job=job)
    try:
        return as_response(getattr(result, "or_raise", lambda: result)())
    except BadSampleError as error:  # a program that looks only at the status must not go on
        unusable = result.refused[0] if isinstance(result, results.Searched) else result
        return problem(error, **shown(unusable) | {"job": job})


class Enrollment(Samples, kw_only=True):
    subject: Id
    fields: Fields = {}
    duplicates: requests.Duplicates = requests.Duplicates.REPORT
    only_new: Annotated[bool, Meta(description="Refuse an id that is taken.")] = False


@route("POST", f"{GALLERY}/enroll", Role.CLERK, results.Enrolled, is_job=True)
def enroll(call: Call, body: Enrollment) -> Response:
    """Add a person, or more samples of them. The gallery is made if there is none."""
    listing = body.listing(body.subject, call.uploads)
    listing.fields[checked_id(body.subject)] = checked_fields(body.fields)
    return run_job(call, requests.Enroll(body.duplicates, body.only_new), listing)


class Probe(Samples):
    top: int = SearchOptions.top
    fpir: float = SearchOptions.fpir
    where: Fields = {}
    case: Annotated[bool, Meta(description="Open a case if the answer is review.")] = False
    mode: Mode = Mode.AUTO
    fusion: FusionMethod = FusionMethod.CONCAT
    shortlist: Annotated[int, Meta(le=10**9)] | None = None
    index_thresholds: dict[str, float] = {}
    explain: bool = False
    probe: Annotated[str, Meta(description="A name for it in the answer.")] = "probe"


@route("POST", f"{GALLERY}/search", Role.CLERK, results.Found, is_job=True)
def search(call: Call, body: Probe) -> Response:
    """Find out who a person is."""
    narrowing = body.mode, body.fusion, body.shortlist, body.index_thresholds
    options = SearchOptions(body.top, *narrowing, body.fpir)
    request = requests.Search(options, body.explain, checked_fields(body.where), body.case)
    return run_job(call, request, body.listing(body.probe, call.uploads))


class Claim(Samples, kw_only=True):
    subject: Id
    fmr: float = requests.Verify.fmr


@route("POST", f"{GALLERY}/verify", Role.CLERK, results.Verified, is_job=True)
def verify(call: Call, body: Claim) -> Response:
    """Check that samples are one subject's."""
    request = requests.Verify(checked_id(body.subject), body.fmr)
    return run_job(call, request, body.listing(body.subject, call.uploads))


class Deduplication(Body):
    false_pairs: float = requests.Dedup.false_pairs


@route("POST", f"{GALLERY}/dedup", Role.REVIEWER, results.Deduplicated, is_job=True)
def dedup(call: Call, body: Deduplication) -> Response:
    """Find the people who are enrolled twice, and open their cases."""
    return run_job(call, requests.Dedup(body.false_pairs))


class Erasure(Body):
    subject: Id
    # Never null: a script that has lost the number must not erase the whole person.
    sample: SampleNumber | UnsetType = UNSET


@route("POST", f"{GALLERY}/delete", Role.ADMIN, results.Deleted, is_job=True)
def delete(call: Call, body: Erasure) -> Response:
    """Erase a subject, or one sample, for good."""
    return run_job(call, requests.Delete(checked_id(body.subject), body.sample or None))


@route("DELETE", GALLERY, Role.ADMIN, results.Deleted, is_job=True)
def delete_gallery(call: Call) -> Response:
    """Erase a gallery and everyone in it, for good."""
    return run_job(call, requests.DeleteGallery())


class Latest(Body):
    limit: Limit = 100


@route("GET", "/v1/jobs", Role.CLERK, list[JobShown])
def list_jobs(call: Call, body: Latest) -> list[JobShown]:
    """List your latest jobs. An admin sees everyone's."""
    return list(map(JobShown.of, call.service.jobs(call.who, body.limit)))


@route("GET", "/v1/jobs/{id}", Role.CLERK, JobShown)
def show_job(call: Call) -> JobShown:
    """Show one of your jobs, with its result once it is done."""
    job = call.service.job(call.who, call.request.path_params["id"])
    result = call.service.result(call.who, job.id) if job.state == "done" else None
    if isinstance(result, results.Searched) and len(result.probes) == 1:
        result = shown(result) | shown(result.probes[0].found or result.probes[0].refused)
    return JobShown.of(job, result)


@route("POST", "/v1/jobs/{id}/cancel", Role.CLERK, JobShown)
def cancel_job(call: Call) -> JobShown:
    """Stop one of your jobs. What it has stored stays."""
    call.service.cancel(call.who, call.request.path_params["id"])
    return show_job(call)


@route("POST", "/v1/jobs/{id}/retry", Role.CLERK, JobShown)
def retry_job(call: Call) -> JobShown:
    """Queue what is left of one of your failed jobs."""
    call.service.retry(call.who, call.request.path_params["id"], detached=True)
    return show_job(call)
