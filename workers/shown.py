"""The JSON of answers and jobs, which is the same at the command line and over HTTP."""

from dataclasses import dataclass
from typing import Any

import msgspec

from ..storage.ledger.jobs import Job, JobState
from .results import Found, Refused, Verified


@dataclass(frozen=True)
class JobShown:
    job: str
    kind: str
    gallery: str
    state: JobState
    accepted: bool  # all of its input is in the store
    done: int
    total: int
    created: float
    actor: str
    error: str | None
    code: str | None
    result: Any = None  # once it is done, where one job is asked for

    @classmethod
    def of(cls, job: Job, result: Any = None) -> "JobShown":
        about = job.id, job.kind, job.gallery, job.state, job.accepted, job.done, job.total
        return cls(*about, job.created, job.actor, job.error, job.code, result)


def shown(value: Any) -> Any:
    """A probe's answer leaves out what does not apply to it."""
    plain = msgspec.to_builtins(value)
    if isinstance(value, Found | Refused):
        return {name: part for name, part in plain.items() if part is not None}
    if isinstance(value, Verified):
        kept = ("subject", "verified", "error") if value.error else plain.keys() - {"error"}
        return {name: part for name, part in plain.items() if name in kept}
    return plain
