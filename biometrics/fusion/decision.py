"""From the evidence for the leading candidates to match, review or no_match.

The stated FPIR guards `match`. `no_match` is guarded by a likelihood ratio: how likely these scores
are if the person is enrolled, as any of the subjects, against how likely if they are a stranger.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..answers import Decision, Reason
from ..arrays import Floats
from .calibration import FEWEST_COUNTED, Calibration
from .scores import best_of, from_chance, fuse

# These are policy: what share of each kind of search may be spent on caution.
# A candidate whom only this share of strangers' searches would turn up is always looked at, since
# a capture can be spoilt in ways that its quality does not show.
NOTABLE_FPIR = 0.002
DIFFERENT_BELOW = 20.0  # a sample is called someone else's only where 99% of strangers' are,
RARE_FOR_MATES = 0.05  # and at most this share of true samples of its quality
MOST_UNSEEN = 0.015  # of mates may be lost in the crowd; with more, no score earns no_match

WEIGHED = 8  # about so many of a trait's best strangers are weighed one by one; the rest, in bulk


@dataclass(frozen=True)
class Witness:
    """What a decision needs to know of one of the probe's traits."""

    calibration: Calibration
    quality: float = 1.0
    doubted: bool = False  # it may have been misread, so it rules nobody out

    @property
    def strength(self) -> float:
        return float(self.calibration.mates.quantile(0.5, self.quality))


@dataclass(frozen=True)
class Crowd:
    """The subjects among whom the probe is sought."""

    size: int
    threshold: float  # the fused evidence that a match needs
    notable: float  # and that a candidate needs to be looked at, whatever else is known
    sharing: Mapping[tuple[int, ...], int]  # how many subjects share just these of the traits

    @classmethod
    def of(
        cls,
        size: int,
        fpir: float,
        witnesses: Sequence[Witness],
        sharing: Mapping[tuple[int, ...], int] | None = None,
        claimed: bool = False,
    ) -> "Crowd":
        """Without `sharing`, all have every trait. A `claimed` subject is compared one to one."""
        counted = size if claimed else counted_size(size, [one.calibration for one in witnesses])
        threshold = match_threshold(fpir, counted)
        slack = max((witness.calibration.slack for witness in witnesses), default=1)
        notable = min(slack, 1) * match_threshold(
            NOTABLE_FPIR, min(counted, max(size, FEWEST_COUNTED))
        )
        sharing = {tuple(range(len(witnesses))): size} if sharing is None else sharing
        return cls(max(size, 1), threshold, min(max(notable, DIFFERENT_BELOW), threshold), sharing)


@dataclass(frozen=True)
class Verdict:
    decision: Decision
    code: Reason | None = None
    named: tuple[int, ...] = ()  # the places of the candidates whom it is about
    trait: int = 0  # the place of the trait that it is about

    @classmethod
    def review(cls, code: Reason, named: ArrayLike = (), trait: int = 0) -> "Verdict":
        return cls(Decision.REVIEW, code, tuple(np.unique(named).astype(int).tolist()), int(trait))


def match_threshold(fpir: float, subjects: int) -> float:
    """The evidence that the best of `subjects` impostors reaches with the chance `fpir`."""
    return float(from_chance(-np.expm1(np.log1p(-fpir) / max(subjects, 1))))


def counted_size(subjects: int, calibrations: Sequence[Calibration]) -> int:
    """The size that a search's thresholds are set for."""
    return max(subjects, FEWEST_COUNTED, *(calibration.fewest for calibration in calibrations))


def clearly_different(
    calibration: Calibration, evidence: ArrayLike, quality: ArrayLike | None = None
) -> np.ndarray:
    """Whether this evidence is usual for strangers, and rare for mates of this quality."""
    evidence = np.asarray(evidence)
    different = (evidence < DIFFERENT_BELOW) & calibration.trusted
    if not different.any():
        return different
    quality = calibration.usual_quality if quality is None else quality
    return different & (calibration.mates.below(evidence, quality) <= RARE_FOR_MATES)


def decide(
    evidence: Floats, qualities: Floats, witnesses: Sequence[Witness], crowd: Crowd
) -> Verdict:
    """Both arrays are (traits, leading candidates), best first. Evidence is NaN where a trait is
    not shared, and a quality is that of the poorer of the two samples compared.
    """
    if not evidence.size:
        return Verdict(Decision.NO_MATCH)
    trusted = np.array([witness.calibration.trusted for witness in witnesses])
    counted = np.where(trusted[:, None], evidence, np.nan)
    fused, strongest = fuse(counted), np.fmax.reduce(counted)
    passing = np.flatnonzero(fused >= crowd.threshold)
    if len(passing) > 1:
        return Verdict.review(Reason.SEVERAL_MATCH, passing)
    if len(convincing := np.union1d(passing, np.flatnonzero(strongest >= crowd.threshold))):
        if not trusted.all():  # its evidence only ranks, but it should not rank another first
            convincing = np.union1d(convincing, [0])
        if len(convincing) > 1:
            return Verdict.review(Reason.TRAITS_DISAGREE, convincing)
        if verdict := _contradicted(int(convincing[0]), counted, qualities, witnesses, crowd):
            return verdict
        if len(passing):
            return Verdict(Decision.MATCH, named=(int(passing[0]),))
        return Verdict.review(Reason.POSSIBLE_MATCH, convincing)
    if not trusted.all():
        return Verdict.review(Reason.UNCALIBRATED, trait=int(trusted.argmin()))
    notable = np.fmax(fused, best_of(strongest, len(witnesses))) >= crowd.notable
    return _rule_out(evidence, qualities, witnesses, crowd, notable)


def _contradicted(
    leader: int, evidence: Floats, qualities: Floats, witnesses: Sequence[Witness], crowd: Crowd
) -> Verdict | None:
    for trait, witness in enumerate(witnesses):
        own, quality = evidence[trait, leader], qualities[trait, leader]
        if own < crowd.threshold and clearly_different(witness.calibration, own, quality):
            if len(rivals := np.flatnonzero(evidence[trait] >= crowd.notable)):
                return Verdict.review(Reason.TRAITS_DISAGREE, [leader, *rivals], trait)
            code = Reason.DOUBTFUL_SAMPLE if witness.doubted else Reason.CONTRADICTION
            return Verdict.review(code, [leader], trait)
    return None


def _rule_out(
    evidence: Floats,
    qualities: Floats,
    witnesses: Sequence[Witness],
    crowd: Crowd,
    notable: np.ndarray,
) -> Verdict:
    """Nobody matches. The ratios are in tolerances, so no_match needs less than 1 in all."""
    cut = max(float(from_chance(WEIGHED / crowd.size)), 0)
    together, alone, tolerances = _ratios(evidence, qualities, witnesses)
    weighed = np.fmax.reduce(evidence) >= cut
    together, alone = (np.where(weighed, ratio / crowd.size, 0) for ratio in (together, alone))
    plausible = notable | (np.maximum(together, alone) >= tolerances)
    named = np.flatnonzero(plausible)
    for shared in crowd.sharing:
        if all(witnesses[trait].doubted for trait in shared):
            return Verdict.review(Reason.DOUBTFUL_SAMPLE, [0, *named], shared[0])
    unweighed = _unweighed(witnesses, crowd, cut)
    if not len(named) and (together / tolerances).sum() + unweighed < 1:
        return Verdict(Decision.NO_MATCH)

    lead = max(range(len(witnesses)), key=lambda trait: _standing(witnesses[trait]))
    usual = witnesses[lead].calibration.qualities
    poor = witnesses[lead].quality < usual[len(usual) // 4]
    if notable.any() or together.max() >= 1 or (len(named) and not poor and unweighed < 1):
        return Verdict.review(Reason.POSSIBLE_MATCH, [0, *named])
    return Verdict.review(Reason.POOR_SAMPLE if poor else Reason.WEAK_TRAIT, [0, *named], lead)


def _standing(witness: Witness) -> float:
    return 0 if witness.doubted else witness.strength


def _ratios(
    evidence: Floats, qualities: Floats, witnesses: Sequence[Witness]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each candidate: the likelihood ratio of all traits, of the strongest, and its tolerance.

    A weaker trait counts against a candidate only where it is clearly someone else's.
    """
    ratios, strengths = np.ones(evidence.shape), np.zeros(evidence.shape)
    against = np.zeros(evidence.shape, bool)
    for trait, witness in enumerate(witnesses):
        mates, own, quality = witness.calibration.mates, evidence[trait], qualities[trait]
        ratios[trait] = np.maximum(mates.ratio(own, quality), witness.doubted)
        strengths[trait] = 0 if witness.doubted else mates.quantile(0.5, quality)
        against[trait] = clearly_different(witness.calibration, own, quality)
    unshared, columns = np.isnan(evidence), np.arange(evidence.shape[1])
    lead = np.where(unshared, -1, strengths).argmax(axis=0)
    against[lead, columns] = True
    factors = np.where(unshared, 1, np.where(against, ratios, np.maximum(ratios, 1)))
    tolerances = np.array([witness.calibration.tolerance for witness in witnesses])
    return factors.prod(axis=0), factors[lead, columns], tolerances[lead]


def _unweighed(witnesses: Sequence[Witness], crowd: Crowd, cut: float) -> float:
    """The chance that a mate is below `cut` on every trait, in tolerances; or infinite."""
    if not cut:
        return 0.0
    misses, telling = [], []
    for witness in witnesses:
        calibration = witness.calibration
        pairs = np.minimum(calibration.qualities, witness.quality)
        misses.append(1.0 if witness.doubted else calibration.mates.below(cut, pairs).mean())
        telling.append(clearly_different(calibration, 0, witness.quality))
    unseen = total = 0.0
    for shared, count in crowd.sharing.items():
        lead = max(shared, key=lambda trait: _standing(witnesses[trait]))
        missed = np.prod([misses[trait] for trait in shared if trait == lead or telling[trait]])
        unseen += count / crowd.size * missed
        total += count / crowd.size * missed / witnesses[lead].calibration.tolerance
    return total if unseen <= MOST_UNSEEN else np.inf
