"""What a person sees to compare two people: on the desk, and on the pages of a report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from .figures import Pair, Picture, pair_off
from .pages import render

# How many of a gallery's strangers would look as alike. The first is a search's default risk.
STRONG, MODERATE = 0.001, 0.1
ORDINARY_SCORE = 10  # one stranger in ten scores this much
HIGHEST_TOLD = 90  # one in a billion; beyond that the figure is far outside anything measured


@dataclass(frozen=True)
class Panel:
    """One person: a subject, or a probe."""

    subject: str | None  # None for a visitor who has no id
    pictures: Sequence[Picture]
    fields: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Evidence:
    trait: str
    score: float
    weight: Literal["strong", "moderate", "weak", "none"]
    one_in: int  # strangers looks as alike
    rarer: bool  # than that


@dataclass(frozen=True)
class FieldRow:
    name: str
    left: str
    right: str

    @property
    def differs(self) -> bool:
        return bool(self.left and self.right) and self.left.casefold() != self.right.casefold()


@dataclass(frozen=True)
class Comparison:
    left: Panel
    right: Panel
    score: float
    evidence: list[Evidence]
    fields: list[FieldRow]
    pairs: list[Pair]


@dataclass(frozen=True)
class Case:
    """On a report. The comparisons after the first `shown` are folded away."""

    heading: str
    note: str
    comparisons: Sequence[Comparison]
    shown: int = 1


def compare(
    left: Panel, right: Panel, score: float, traits: Mapping[str, float], size: int, slip: str = ""
) -> Comparison:
    """`size` is the gallery's: a likeness that is rare among a hundred is common in a million."""
    names = dict.fromkeys([*left.fields, *right.fields])
    rows = [FieldRow(n, left.fields.get(n, ""), right.fields.get(n, "")) for n in names]
    evidence = [weigh(trait, own, size) for trait, own in traits.items()]
    pairs = pair_off(left.pictures, right.pictures, slip)
    return Comparison(left, right, score, evidence, rows, pairs)


def weigh(trait: str, score: float, size: int) -> Evidence:
    """A score is -10 log10 of the chance that a stranger looks as alike."""
    one_in = int(float(f"{10 ** (min(max(score, 0), HIGHEST_TOLD) / 10):.1g}"))
    expected, rarer = max(size, 1) * 10 ** (-max(score, 0) / 10), score > HIGHEST_TOLD
    if score < ORDINARY_SCORE:
        return Evidence(trait, score, "none", one_in, rarer)
    if expected > MODERATE:
        return Evidence(trait, score, "weak", one_in, rarer)
    return Evidence(trait, score, "moderate" if expected > STRONG else "strong", one_in, rarer)


def review_page(title: str, cases: Sequence[Case]) -> str:
    return render("review.html", title=title, cases=cases, drawn=set())
