"""The kinds of job. A request is a job's parameters; `jobs/<kind>.py` does its work."""

from dataclasses import dataclass, field, fields, replace
from enum import StrEnum
from itertools import chain
from typing import Any, ClassVar, Generic, TypeVar

import msgspec

from ..biometrics.answers import SearchOptions, check_rate
from ..biometrics.errors import SettingError
from ..biometrics.index.settings import IndexSettings
from . import results
from .callers import Role

R = TypeVar("R")
MAX_FORECAST = 10**10

_JOINS: dict[type, Any] = {list: lambda lists: list(chain(*lists)), int: sum, bool: any}


class Queue(StrEnum):
    EXTRACT = "extract"  # samples to templates: any enrollment or extraction worker
    UPKEEP = "upkeep"  # long work on the store: an enrollment worker
    SEARCH = "search"  # someone is waiting at a desk: the search worker, at once
    RESIDENT = "resident"  # bulk work on the resident gallery: the search worker, in turn


class Request(Generic[R]):
    kind: ClassVar[str]
    result: ClassVar[type]
    # Where a chunk of inputs goes after extraction. None keeps it for the closing task.
    chunk_queue: ClassVar[Queue | None] = None
    closing_queue: ClassVar[Queue | None] = None
    urgent: ClassVar[bool] = False  # a job of one probe goes straight to the search queue
    role: ClassVar[Role] = Role.ADMIN  # the lowest that may ask for it
    makes_store: ClassVar[bool] = False  # if there is none
    erases: ClassVar[bool] = False  # so it is never stopped halfway

    def for_ledger(self) -> "Request[R]":
        """As it is kept for a week with the job."""
        return self

    @classmethod
    def collect(cls, outcomes: list[str]) -> R:
        """Join the tasks' outcomes: lists follow each other and counts add up."""
        decoded: list[Any] = [msgspec.json.decode(text, type=cls.result) for text in outcomes]
        first, *rest = decoded
        joined: dict[str, Any] = {}
        for part in fields(first) if rest else ():
            values = [getattr(outcome, part.name) for outcome in (first, *rest)]
            joined[part.name] = part.metadata.get("join", _JOINS[type(values[0])])(values)
        return replace(first, **joined)


class Duplicates(StrEnum):
    REPORT = "report"  # store a likely duplicate, and say so
    REFUSE = "refuse"
    IGNORE = "ignore"  # do not look for duplicates


@dataclass(frozen=True)
class Enroll(Request[results.Enrolled]):
    duplicates: Duplicates = Duplicates.REPORT
    only_new: bool = False  # an id that is taken is a mistake, so its samples are rejected

    kind = "enroll"
    result = results.Enrolled
    role = Role.CLERK
    makes_store = True
    chunk_queue = Queue.RESIDENT


@dataclass(frozen=True)
class Search(Request[results.Searched]):
    options: SearchOptions = field(default_factory=SearchOptions)
    explain: bool = False
    where: dict[str, str] = field(default_factory=dict)  # only subjects with these fields
    case: bool = False  # open a case for each `review`

    kind = "search"
    result = results.Searched
    role = Role.CLERK
    chunk_queue = Queue.RESIDENT
    urgent = True

    def for_ledger(self) -> "Search":
        """A filter's values may be personal, so they go with the inputs, which are soon dropped."""
        return replace(self, where=dict.fromkeys(self.where, ""))


@dataclass(frozen=True)
class Verify(Request[results.Verified]):
    subject: str
    fmr: float = 0.0001

    kind = "verify"
    result = results.Verified
    role = Role.CLERK
    chunk_queue = Queue.SEARCH
    urgent = True

    def __post_init__(self) -> None:
        check_rate("fmr", self.fmr)


@dataclass(frozen=True)
class Dedup(Request[results.Deduplicated]):
    false_pairs: float = 0.2  # pairs of different people to be expected, in the whole gallery

    kind = "dedup"
    result = results.Deduplicated
    role = Role.REVIEWER
    closing_queue = Queue.RESIDENT

    def __post_init__(self) -> None:
        if not 0 < self.false_pairs < 1e6:
            raise SettingError("false pairs must be a number above 0, such as 0.2 or 5")


@dataclass(frozen=True)
class Delete(Request[results.Deleted]):
    subject: str
    sample: int | None = None

    kind = "delete"
    result = results.Deleted
    erases = True
    closing_queue = Queue.UPKEEP


@dataclass(frozen=True)
class DeleteGallery(Request[results.Deleted]):
    kind = "delete_gallery"
    result = results.Deleted
    erases = True
    closing_queue = Queue.UPKEEP


@dataclass(frozen=True)
class BuildIndex(Request[results.Indexed]):
    """Its inputs, if any, are a separate pool to take the references from."""

    settings: IndexSettings | None = None  # None: only where one is due, each as it was built

    kind = "index"
    result = results.Indexed
    closing_queue = Queue.UPKEEP


@dataclass(frozen=True)
class Train(Request[results.Trained]):
    kind = "train"
    result = results.Trained
    closing_queue = Queue.UPKEEP


@dataclass(frozen=True)
class Calibrate(Request[results.Calibrated]):
    """Its inputs are labelled samples, which are not enrolled."""

    kind = "calibrate"
    result = results.Calibrated
    closing_queue = Queue.UPKEEP


@dataclass(frozen=True)
class Reextract(Request[results.Reextracted]):
    matcher: str | None = None  # a spec: move the gallery to it, with no gap in service

    kind = "reextract"
    result = results.Reextracted
    closing_queue = Queue.UPKEEP


@dataclass(frozen=True)
class Evaluate(Request[results.Evaluated]):
    matchers: list[str] = field(default_factory=list)  # specs, in place of the gallery's
    size: int | None = None  # the subjects to be expected, for whom the verdict is then given

    kind = "evaluate"
    result = results.Evaluated
    makes_store = True
    closing_queue = Queue.UPKEEP

    def __post_init__(self) -> None:
        if self.size is not None and not 1 <= self.size <= MAX_FORECAST:
            raise SettingError(f"the size must be from 1 to {MAX_FORECAST:,} subjects")


KINDS: dict[str, type[Request[Any]]] = {
    request.kind: request
    for request in (
        *(Enroll, Search, Verify, Dedup, Delete, DeleteGallery),
        *(BuildIndex, Train, Calibrate, Reextract, Evaluate),
    )
}


def decode(kind: str, params: str) -> Request[Any]:
    return msgspec.json.decode(params, type=KINDS[kind])


def to_json(value: object) -> str:
    return msgspec.json.encode(value).decode()
