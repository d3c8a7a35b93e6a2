"""The Python client: the service, for one gallery and whoever runs the program."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

from ..biometrics.answers import SearchOptions
from ..biometrics.errors import SettingError
from ..storage.ledger.jobs import Job
from .admin.status import Status
from .callers import Caller
from .dispatch.home import Progress
from .errors import USER_ERRORS
from .requests import Duplicates, Enroll, Request, Search, Verify
from .results import Enrolled, Found, Verified
from .service import Patience, Service
from .settings import Settings, read_secret
from .sources import Listing
from .sources.memory import Samples, entries_of
from .validation import checked_entry, checked_fields, checked_id, gallery_name, typed

if TYPE_CHECKING:
    from .transport.http import HttpService

R = TypeVar("R")

REMEDIES = {
    "job_waits": "Wait for it with Client.wait.",
    "bad_dpi": "Give the scanner's resolution as dpi=.",
    "no_dpi": "Give the scanner's resolution as dpi=.",
    "several_faces": "Give the face's number as pick=.",
    "unknown_format": "Give a scanner's bare pixels as an array.",
    "no_filter_bank": "Fit one with Client.run(Train()).",
    "no_index": "Build one with Client.run(BuildIndex(IndexSettings())).",
    "no_matcher": "Choose one with Register.configure.",
    "no_samples": "Give one as face=, finger= or palm=.",
    "no_store": "Check the folder that Client was given, or enroll first.",
    "no_worker": "Start `idsieve up`, or use Client.run.",
    "outdated": "Renew them with Client.run(Reextract()).",
}


@contextmanager
def _noting_remedies() -> Iterator[None]:
    try:
        yield
    except USER_ERRORS as error:
        if error.code in REMEDIES and not hasattr(error, "__notes__"):
            error.add_note(REMEDIES[error.code])
        raise


class Client:
    """Enrolls, searches and verifies in one gallery. Any number of threads may share it.

    `store` is a folder, or a server's URL, which takes a `token`.
    A sample is a path, bytes, an open file, a PIL image or an array. Each modality takes one, a
    list, or a mapping from positions. `timeout` is in seconds, for calls that give none.
    """

    def __init__(
        self,
        store: Path | str | Settings | None = None,
        gallery: str = "default",
        on_progress: Callable[[Progress], None] = lambda progress: None,
        *,
        timeout: float | None = None,
        token: str | None = None,
    ) -> None:
        self.gallery, self.on_progress, self.timeout = gallery_name(gallery), on_progress, timeout
        self._who = Caller.local()
        self._service: Service | HttpService
        if isinstance(store, str) and store.lower().startswith(("http://", "https://")):
            from .transport import http

            self._service = http.HttpService(store, token or read_secret("IDSIEVE_TOKEN"))
            return
        if token:
            raise SettingError("a token is for a server, whose address starts with https://")
        self.settings = store if isinstance(store, Settings) else Settings.from_environment(store)
        self._service = Service(self.settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._service.close()

    @_noting_remedies()
    def enroll(
        self,
        subject: str | int,
        *,
        dpi: int | None = None,
        pick: int | None = None,
        fields: Mapping[str, object] | None = None,
        duplicates: str = Duplicates.REPORT,
        timeout: float | None = None,
        **samples: Samples,
    ) -> Enrolled:
        """Add a person, or more samples of them. Raises `BadSampleError` if none can be used."""
        request = Enroll(cast(Duplicates, duplicates))
        listing = _listing(subject, samples, dpi, pick)
        listing.fields[checked_id(subject)] = checked_fields(fields or {})
        return self.run(request, listing, timeout).or_raise()

    @_noting_remedies()
    def search(
        self,
        *,
        dpi: int | None = None,
        pick: int | None = None,
        top: int = SearchOptions.top,
        fpir: float = SearchOptions.fpir,
        where: Mapping[str, object] | None = None,
        case: bool = False,
        timeout: float | None = None,
        **samples: Samples,
    ) -> Found:
        """Find out who a person is. Raises `BadSampleError` if no sample can be used."""
        options = SearchOptions(typed("top", top, int), fpir=typed("fpir", fpir, float))
        request = Search(options, False, checked_fields(where or {}), case)
        return self.run(request, _listing("probe", samples, dpi, pick), timeout).or_raise()

    @_noting_remedies()
    def verify(
        self,
        subject: str | int,
        *,
        dpi: int | None = None,
        pick: int | None = None,
        fmr: float = Verify.fmr,
        timeout: float | None = None,
        **samples: Samples,
    ) -> Verified:
        """Check that samples are a subject's. The result is true only if they are."""
        request = Verify(checked_id(subject), typed("fmr", fmr, float))
        return self.run(request, _listing(subject, samples, dpi, pick), timeout).or_raise()

    @_noting_remedies()
    def run(
        self, request: Request[R], listing: Listing | None = None, timeout: float | None = None
    ) -> R:
        """Run any job and return its result. An interruption or a timeout cancels what is left."""
        patience = self._patience(timeout)
        return self._service.run(self._who, self.gallery, request, listing, patience)

    @_noting_remedies()
    def detach(self, request: Request[Any], listing: Listing | None = None) -> str:
        """Hand a job to the workers, and return its id once all its input is committed."""
        return self._service.detach(self._who, self.gallery, request, listing)

    @_noting_remedies()
    def wait(self, job: str, timeout: float | None = None) -> Any:
        """Wait for a job to end, and return its result. Raises `JobFailedError` if it failed."""
        return self._service.wait(self._who, job, self._patience(timeout))

    def job(self, job: str) -> Job:
        return self._service.job(self._who, job)

    def result(self, job: str) -> Any:
        """The result of a job that is done, without waiting."""
        return self._service.result(self._who, job)

    def jobs(self, limit: int = 20) -> list[Job]:
        return self._service.jobs(self._who, limit)

    def cancel(self, job: str) -> None:
        self._service.cancel(self._who, job)

    @_noting_remedies()
    def retry(self, job: str, detached: bool = False) -> None:
        """Queue what is left of a failed job. Unless it is `detached`, `wait` for it next."""
        self._service.retry(self._who, job, detached)

    def status(self) -> Status:
        return self._service.status(self._who, self.gallery)

    def has_worker_here(self, role: str) -> bool:
        return self._service.has_worker_here(role)

    def _patience(self, timeout: float | None) -> Patience:
        return Patience(self.timeout if timeout is None else timeout, self.on_progress)


def _listing(
    subject: str | int, samples: Mapping[str, Samples], dpi: int | None, pick: int | None
) -> Listing:
    """One person's samples. A slip in a label stops the call, before any of them is stored."""
    entries = entries_of(checked_id(subject), samples, dpi, pick)
    return Listing(list(map(checked_entry, entries)), [])
