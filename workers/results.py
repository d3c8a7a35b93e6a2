"""What jobs return. The JSON output has the same fields.

Erasure finds subject ids by field name: `subject`, `subjects` and `other` hold whole ids, and
`probe`, `file` and `error` hold text that may contain one. Subjects' fields are never stored
with a result: `described` adds them when it is read.
"""

from dataclasses import dataclass, field
from typing import Any

from ..biometrics.answers import Decision, Reason, Stage
from ..biometrics.errors import BadSampleError
from ..biometrics.samples import Rejected as Rejected
from ..biometrics.samples import listed_errors


@dataclass(frozen=True)
class Held:
    subject: str
    sample: int
    file: str
    error: str  # why
    code: str = "misfit"
    case: int | None = None


@dataclass(frozen=True)
class Duplicate:
    subject: str
    other: str
    score: float
    traits: dict[str, float]
    # As in a search's review. A plain duplicate has none of these.
    code: Reason | None = None
    reason: str | None = None
    next_step: str | None = None
    case: int | None = None  # none if the newcomer was refused, or for a placeholder
    fields: dict[str, str] = field(default_factory=dict)
    other_fields: dict[str, str] = field(default_factory=dict)


@dataclass
class Enrolled:
    subjects: int = 0  # new ones
    samples: int = 0  # stored, held ones included
    unchanged: int = 0  # files that were enrolled already
    rejected: list[Rejected] = field(default_factory=list)
    doubted: list[Rejected] = field(default_factory=list)  # stored, but perhaps misread
    held: list[Held] = field(default_factory=list)
    duplicates: list[Duplicate] = field(default_factory=list)
    possible: list[Duplicate] = field(default_factory=list)  # alike, but short of a match
    unchecked: int = 0  # new subjects whom outdated templates kept from the duplicate check
    # The most subjects that any one person could not be compared with, for want of a shared trait.
    not_compared: int = field(default=0, metadata={"join": max})
    new_gallery: bool = False
    updated: int = 0  # subjects, new ones aside, whose fields changed

    def or_raise(self) -> "Enrolled":
        """For one person: it is an error if no sample could be used."""
        unusable = [one for one in self.rejected if one.code != "duplicate"]
        if unusable and not (self.samples or self.unchanged or self.duplicates):
            problems = listed_errors(unusable)
            raise BadSampleError(problems, unusable[0].code)
        return self


@dataclass(frozen=True)
class Candidate:
    rank: int
    subject: str
    score: float
    traits: dict[str, float]
    named: bool = False  # the answer is about this one: the match, or one to look at
    fields: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Found:
    job: str
    probe: str
    decision: Decision
    candidates: list[Candidate]
    gallery_size: int
    compared: int
    not_compared: int
    reason: str
    threshold: float
    extrapolated: bool
    rejected: list[Rejected]  # the probe's samples that could not be used
    plan: str | None = None
    stages: list[Stage] | None = None
    code: Reason | None = None  # this and the next: only for a review
    next_step: str | None = None
    last_matched: float | None = None  # for a match: when that person matched before, if ever
    left_out: int | None = None  # subjects whose fields are not those of the search's filter
    case: int | None = None


@dataclass(frozen=True)
class Refused:
    """A probe of which no sample could be used."""

    job: str
    probe: str
    error: str
    code: str = "bad_sample"


@dataclass(frozen=True)
class Probe:
    found: Found | None = None
    refused: Refused | None = None


@dataclass
class Searched:
    probes: list[Probe] = field(default_factory=list)  # in the source's order

    @property
    def found(self) -> list[Found]:
        return [probe.found for probe in self.probes if probe.found]

    @property
    def refused(self) -> list[Refused]:
        return [probe.refused for probe in self.probes if probe.refused]

    def or_raise(self) -> Found:
        """For one probe: its answer. It is an error if no sample could be used."""
        for refused in self.refused:
            raise BadSampleError(refused.error, refused.code)
        return self.found[0]


@dataclass(frozen=True)
class Verified:
    subject: str
    verified: bool = False
    error: str | None = None  # why nothing could be compared; then the rest is empty
    decision: Decision | None = None
    reason: str = ""
    score: float = 0
    traits: dict[str, float] = field(default_factory=dict)
    threshold: float = 0
    extrapolated: bool = False
    code: Reason | None = None  # this and the next: only for a review
    next_step: str | None = None
    last_matched: float | None = None  # if verified: when that person matched before, if ever
    fields: dict[str, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return self.verified

    def or_raise(self) -> "Verified":
        if self.error:
            raise BadSampleError(self.error)
        return self


@dataclass(frozen=True)
class Group:
    """Subjects who seem to be one person, and the pairs that link them."""

    subjects: list[str]
    pairs: list[Duplicate]


@dataclass(frozen=True)
class Deduplicated:
    groups: list[Group] = field(default_factory=list)
    gallery_size: int = 0
    not_compared: int = 0
    threshold: float = 0
    extrapolated: bool = False
    possible: list[Duplicate] = field(default_factory=list)  # short of it, but an enrollment's pass
    placeholders: list[Group] = field(
        default_factory=list
    )  # each has one picture under all its ids


@dataclass(frozen=True)
class Copy:
    """An export, a report or a backup. It lies outside the store, where erasure cannot reach."""

    kind: str
    at: float
    by: str
    place: str | None = None  # its folder or file, unless it was downloaded


@dataclass(frozen=True)
class Deleted:
    subjects: int
    samples: int
    copies: list[Copy] = field(default_factory=list)


@dataclass(frozen=True)
class IndexBuilt:
    modality: str
    references: int
    code_bytes: int
    samples: int


@dataclass(frozen=True)
class Indexed:
    indexes: list[IndexBuilt]
    rejected: list[Rejected]


@dataclass(frozen=True)
class Trained:
    modalities: list[str]
    classes: int


@dataclass
class CalibratedTrait:
    matcher: str
    people: int
    returning: int  # those of them with two samples or more


@dataclass
class Calibrated:
    traits: list[CalibratedTrait] = field(default_factory=list)
    rejected: list[Rejected] = field(default_factory=list)


@dataclass
class Reextracted:
    renewed: int = 0
    rejected: list[Rejected] = field(default_factory=list)


@dataclass(frozen=True)
class Evaluated:
    summary: dict[str, Any]
    page: str
    rejected: list[Rejected]
