"""From the evidence for the leading candidates to match, review or no_match."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress

import numpy as np

from ..answers import Decision
from ..arrays import Floats
from .calibration import MATE_SHARES, Calibration
from .scores import from_chance, fuse, to_chance

# A candidate whom only this share of strangers' searches would turn up is always looked at,
# however well mates are thought to score.
NOTABLE_FPIR = 0.05
FLOOR_LEEWAY = 4  # in any gallery, at most this many times the lost share is below the floor
DIFFERENT_BELOW = 20.0  # 99% of strangers score less
HELD_SHARE = 0.02  # of true samples, at most, may be taken for someone else's
SIMULATED_MATES = 4000
TOGETHER = 0.25  # the share of people whose fingers are all equally good or poor


@dataclass(frozen=True)
class Verdict:
    decision: Decision
    reason: str
    threshold: float  # the fused evidence that a match needs
    extrapolated: bool  # the threshold lies beyond the impostor scores that were seen


def match_threshold(fpir: float, subjects: int) -> float:
    """The evidence that the best of `subjects` impostors reaches with the chance `fpir`."""
    return float(from_chance(-np.expm1(np.log1p(-fpir) / max(subjects, 1))))


def review_floor(calibrations: Sequence[Calibration], subjects: int = 1) -> float:
    """The fused evidence below which mates who share these traits almost never fall.

    A search for an enrolled person ends in no_match only if the other subjects fall below it too,
    so it may be a little higher in a larger gallery.
    """
    lost = min(calibration.lost_share for calibration in calibrations)
    floors = _fused_mates(calibrations)[: int(FLOOR_LEEWAY * lost * SIMULATED_MATES) + 1]
    below = np.arange(len(floors)) / SIMULATED_MATES
    return float(floors[below * (1 - to_chance(floors)) ** max(subjects - 1, 0) <= lost][-1])


def decide(
    evidence: Floats, calibrations: Sequence[Calibration], gallery_size: int, fpir: float
) -> Verdict:
    """`evidence` is (traits, leading candidates), NaN where a trait is not shared."""
    threshold = match_threshold(fpir, gallery_size)
    extrapolated = any(threshold > calibration.seen for calibration in calibrations)
    return Verdict(*_judge(evidence, calibrations, gallery_size, fpir), threshold, extrapolated)


def settled_share(
    calibrations: Sequence[Calibration], subjects: int, fpir: float
) -> tuple[float, float]:
    """The shares of enrolled people's and of strangers' searches that need no review."""
    trusted = [calibration for calibration in calibrations if calibration.trusted]
    if not trusted:
        return 0.0, 0.0
    matched = float(np.mean(_fused_mates(trusted) >= match_threshold(fpir, subjects)))
    if len(trusted) < len(calibrations):
        return matched, 0.0
    floor = min(review_floor(trusted, subjects), _notable(fpir, subjects))
    return matched, float((1 - to_chance(floor)) ** subjects)


def clearly_different(calibration: Calibration, evidence: float) -> bool:
    """Whether a sample with this evidence against a subject is most likely someone else's."""
    return _rarer_than(HELD_SHARE, calibration, evidence)


def _judge(
    evidence: Floats, calibrations: Sequence[Calibration], subjects: int, fpir: float
) -> tuple[Decision, str]:
    threshold, notable = match_threshold(fpir, subjects), _notable(fpir, subjects)
    if not evidence.size:
        return Decision.NO_MATCH, "There was nobody to compare with."
    trusted = np.array([calibration.trusted for calibration in calibrations])
    counted = np.where(trusted[:, None], evidence, np.nan)
    fused = fuse(counted)
    passing = np.flatnonzero(fused >= threshold)
    if len(passing) > 1:
        return Decision.REVIEW, "More than one subject matches: they may be one person, or alike."
    if len(passing):
        leader = int(passing[0])
        if leader != fuse(evidence).argmax() or _has_rival(
            counted, calibrations, leader, threshold, notable
        ):
            return Decision.REVIEW, "The traits point at different subjects."
        if any(_rarer_than(0, *own) for own in zip(calibrations, counted[:, leader], strict=True)):
            return Decision.REVIEW, "One trait matches a subject, but another clearly does not."
        return Decision.MATCH, "One subject matches."
    if not trusted.all():
        return Decision.REVIEW, "A matcher is not calibrated yet, as too few subjects are enrolled."
    if (
        fused.max() >= notable
        or (evidence >= threshold).any()
        or _reaches_floor(evidence, fused, calibrations, subjects)
    ):
        return Decision.REVIEW, "A candidate is plausible, but falls short of a match."
    return Decision.NO_MATCH, "No subject is alike enough to be this person."


def _has_rival(
    evidence: Floats,
    calibrations: Sequence[Calibration],
    leader: int,
    threshold: float,
    notable: float,
) -> bool:
    """Whether a trait speaks for someone else. Less will do where it speaks against the leader."""
    for calibration, trait in zip(calibrations, evidence, strict=True):
        own, best = trait[leader], np.nan_to_num(trait).max()
        needed = notable if clearly_different(calibration, own) else threshold
        if best >= needed and best > np.nan_to_num(own):
            return True
    return False


def _notable(fpir: float, subjects: int) -> float:
    return match_threshold(max(fpir, NOTABLE_FPIR), subjects)


def _reaches_floor(
    evidence: Floats, fused: Floats, calibrations: Sequence[Calibration], subjects: int
) -> bool:
    """Whether any candidate reaches the review floor of the traits that they share."""
    shared = map(tuple, (~np.isnan(evidence)).T.tolist())
    best = dict(sorted(zip(shared, fused.tolist(), strict=True)))
    return any(
        score >= review_floor(list(compress(calibrations, traits)), subjects)
        for traits, score in best.items()
        if any(traits)
    )


def _rarer_than(share: float, calibration: Calibration, evidence: float) -> bool:
    """Whether this evidence is usual for strangers, and at most `share` of mates have less."""
    limit = min(DIFFERENT_BELOW, np.interp(share, MATE_SHARES, calibration.genuine))
    return calibration.trusted and bool(evidence < limit)


def _fused_mates(calibrations: Sequence[Calibration]) -> Floats:
    return _simulate_mates(tuple(tuple(calibration.genuine) for calibration in calibrations))


@lru_cache(maxsize=256)
def _simulate_mates(quantiles: tuple[tuple[float, ...], ...]) -> Floats:
    """The sorted fused evidence of mates whose traits have these quantiles.

    Traits of one matcher tend to fail together, as dry skin spoils every finger.
    """
    shares = (np.arange(SIMULATED_MATES) + 0.5) / SIMULATED_MATES
    random = np.random.default_rng(0)
    traits = []
    for kind in sorted(set(quantiles)):
        mates = random.permutation(np.interp(shares, MATE_SHARES, kind))
        for _ in range(quantiles.count(kind)):
            traits.append(mates.copy())
            random.shuffle(mates[int(TOGETHER * SIMULATED_MATES) :])
    return np.sort(fuse(np.array(traits)))
