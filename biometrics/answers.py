"""What a search is asked, and what it answers. Light to import: clients use it too."""

import math
from dataclasses import dataclass, field
from enum import StrEnum

from .errors import SettingError

MAX_TOP = 1000


class Mode(StrEnum):
    AUTO = "auto"  # the cheapest path that keeps exhaustive search's answers
    EXHAUSTIVE = "exhaustive"  # the full matcher on everyone
    PEARSON = "pearson"  # this and the rest: a shortlist from index codes, by that measure
    SPEARMAN = "spearman"
    KENDALL = "kendall"
    HAMMING = "hamming"


class FusionMethod(StrEnum):
    CONCAT = "concat"  # this and the next two fuse the traits' index codes into one shortlist
    UNION = "union"
    INTERSECTION = "intersection"
    CFB = "cfb"  # rank by the correlation filter bank's features


class Decision(StrEnum):
    MATCH = "match"  # one subject passed, at the stated risk
    REVIEW = "review"  # a person should look at the candidates
    NO_MATCH = "no_match"  # everyone was compared, and nobody is plausible


class Reason(StrEnum):
    """Why a person must look. Programs rely on these codes, so they never change."""

    POSSIBLE_MATCH = "possible_match"  # a candidate is plausible, but short of a match
    SEVERAL_MATCH = "several_match"
    PLACEHOLDER = "placeholder"  # the probe's very picture is enrolled under several ids
    TRAITS_DISAGREE = "traits_disagree"  # they point at different subjects
    CONTRADICTION = "contradiction"  # one trait matches, and another is clearly someone else's
    MIXED_PROBE = "mixed_probe"  # its own samples of one trait are of different people
    BANK_DISAGREES = "bank_disagrees"
    # Someone matches at a second look.
    MIRRORED = "mirrored"
    RESOLUTION = "resolution"
    OTHER_POSITION = "other_position"
    OTHER_SLIP = "other_slip"  # one that a user's matcher knows of
    HELD_SAMPLE = "held_sample"
    # Nobody stands out, but no_match is not earned.
    DOUBTFUL_SAMPLE = "doubtful_sample"  # its matcher may have misread it
    POOR_SAMPLE = "poor_sample"
    WEAK_TRAIT = "weak_trait"  # even a good sample of it could not rule out so many
    MISSING_TRAIT = "missing_trait"  # some subjects have none of the probe's traits
    OTHER_FRAMING = "other_framing"  # some were captured in a way that it cannot rule out
    OUTDATED_TEMPLATES = "outdated_templates"
    DAMAGED_TEMPLATE = "damaged_template"
    UNCALIBRATED = "uncalibrated"
    SHORTLIST_ONLY = "shortlist_only"
    LEFT_OUT = "left_out"  # they may be among those whom the search's filter left out


def check_rate(name: str, rate: float) -> None:
    if not 0 < rate < 1:
        raise SettingError(f"{name} must lie between 0 and 1, such as 0.001; it is {rate}")


@dataclass(frozen=True)
class SearchOptions:
    top: int = 5
    mode: Mode = Mode.AUTO
    fusion: FusionMethod = FusionMethod.CONCAT
    shortlist: int | None = None
    # In impostor standard deviations, by modality. The key "" stands for every other modality.
    index_thresholds: dict[str, float] = field(default_factory=dict)
    fpir: float = 0.001

    def __post_init__(self) -> None:
        check_rate("fpir", self.fpir)
        if not 1 <= self.top <= MAX_TOP:
            raise SettingError(f"top must lie between 1 and {MAX_TOP}")
        if self.shortlist is not None and self.shortlist < 1:
            raise SettingError("a shortlist must hold at least 1 subject")
        if self.shortlist and self.index_thresholds:
            raise SettingError("give a shortlist or an index threshold, not both")
        if not all(map(math.isfinite, self.index_thresholds.values())):
            raise SettingError("an index threshold must be a number, such as 2.5")
        if self.mode == Mode.EXHAUSTIVE and self.limits_shortlist:
            raise SettingError("an exhaustive search takes no shortlist or index threshold")

    @property
    def limits_shortlist(self) -> bool:
        return bool(self.shortlist or self.index_thresholds)

    @property
    def needs_index(self) -> bool:
        return self.limits_shortlist or self.mode not in (Mode.AUTO, Mode.EXHAUSTIVE)


@dataclass(frozen=True)
class Ranked:
    """A subject's evidence: -10 log10 of the chance that an impostor scores as high."""

    subject: int
    score: float
    traits: dict[str, float]  # the same, for each trait that it shares with the probe
    named: bool = False  # the answer is about this subject: the match, or one to look at


@dataclass(frozen=True)
class Stage:
    name: str
    count: int  # how many subjects or samples it took in
    ms: float


@dataclass(frozen=True)
class Answer:
    decision: Decision
    code: Reason | None  # this and `next_step`: only for a review
    reason: str
    next_step: str | None
    ranking: list[Ranked]
    threshold: float  # the score that a match needs, in this gallery at this risk
    extrapolated: bool  # the threshold lies beyond every impostor score seen
    gallery_size: int
    compared: int  # subjects that reached the full matcher
    not_compared: int  # subjects with no current template of any of the probe's traits
    plan: str
    stages: list[Stage]
