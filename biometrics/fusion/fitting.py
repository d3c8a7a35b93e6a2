"""Refines a calibration from a gallery's own impostors and mates."""

import math
import time
from dataclasses import replace

import numpy as np

from ..arrays import Floats, Owners, Rows, Templates
from ..errors import TooLittleDataError
from ..matchers.base import Matcher, qualities_of
from .calibration import FEWEST_COUNTED, Calibration, shipped, shipped_normalised
from .cohort import COHORT_SIZE, SMALLEST_COHORT, Cohort
from .decision import match_threshold
from .mates import Mates
from .scores import from_chance, to_chance
from .tail import SUPPORT, Tail, fit_tail, strictest

CALIBRATION_SAMPLES = 3000
FEWEST_SUBJECTS = 5  # from here on a fit is worth running
TAIL_FROM = 16  # fewer subjects show only how alike they usually are
LARGEST_SHIFT = 20.0  # and may be one person under several ids, so they can take only this much
SHIFT_GAIN = 1.7  # likeness at the median makes rare scores this much more common, in evidence
TRUSTED_FROM = 24  # subjects, for a matcher with no shipped values
CONVINCING = 100  # subjects, from whom the spread of their impostor scores counts in full
MOST_SUBJECTS = 1500
GRAINS = 2000  # the comparisons to spend, in units of `Matcher.grain`
DEADLINE = 4.0  # seconds, for a matcher that is much slower than its grain says

COPIES = 3  # other ids that each person may have, on average, without bending the first fit
FALSE_COPIES = 0.1  # the share of the pairs set aside as one person that may be two
# Cohort sizes, and the share of evidence granted: a small one may hold nobody like the probe.
SMALL_COHORTS = (SMALLEST_COHORT, 200), (0.93, 1.0)
FEWEST_MATES = 30
ONCE_FITTED = 3  # a gallery that has been fitted counts as this many times fewer than `fewest`
QUALITIES = 25  # kept to stand for the gallery's
SAME_VISIT = 0.7  # samples enrolled together are more alike than a later probe is


def fit_calibration(
    matcher: Matcher,
    templates: Templates,
    owners: Owners,
    prior: Calibration | None = None,
    normalise: bool = True,
) -> tuple[Calibration, Rows]:
    """A calibration for this sample of a gallery, and the rows that it holds copies of."""
    prior, held = prior or shipped(matcher), np.empty(0, np.int64)
    rows = _one_each(matcher, templates, owners)
    if len(rows) < FEWEST_SUBJECTS:
        return prior, held
    scores = _all_pairs(matcher, templates, rows)
    try:
        tail, distinct = _fit_impostors(scores, prior.tail if prior.trusted else None)
    except TooLittleDataError:
        return prior, held
    if prior.trusted:
        # Probes may come from another sensor than the gallery did, so it can only add caution.
        calibration = prior.with_tail(strictest([tail, prior.tail]))
    else:
        calibration = replace(prior, tail=tail, trusted=len(distinct) >= TRUSTED_FROM)

    normalised = shipped_normalised(matcher)
    if normalise and normalised and len(distinct) >= SMALLEST_COHORT:
        members = distinct[:COHORT_SIZE]
        held = rows[members]
        cohort, scores = normalise_pairs(templates[held], scores, members)
        tail, _ = _fit_impostors(scores, normalised.tail)
        granted = np.interp(len(held), *SMALL_COHORTS)
        tail = replace(tail, levels=granted * tail.levels, slope=granted * tail.slope)
        calibration = replace(normalised.with_tail(tail), cohort=cohort)

    calibration = replace(calibration, qualities=even_draw(qualities_of(matcher, templates)))
    if len(distinct) >= TAIL_FROM:
        slack = measure_slack(calibration.tail, scores[np.ix_(distinct, distinct)])
        # A few subjects may be unlike by luck.
        calibration = replace(calibration, slack=max(slack, calibration.slack * prior.trusted))
    evidence = _same_owner_evidence(calibration, matcher, templates, owners)
    mates = _fit_mates(evidence, calibration, prior.trusted)
    unmoved = calibration.unmoved if mates is calibration.mates else None
    fewest = max(prior.fewest // ONCE_FITTED, FEWEST_COUNTED)
    return replace(calibration, mates=mates, unmoved=unmoved, fewest=fewest), held


def even_draw(qualities: Floats) -> np.ndarray:
    return np.quantile(qualities, (np.arange(QUALITIES) + 0.5) / QUALITIES)


def measure_slack(tail: Tail, impostors: Floats) -> float:
    """The evidence of each row's best stranger in a square matrix, over what chance would give."""
    best = np.where(np.eye(len(impostors), dtype=bool), -np.inf, impostors).max(axis=1)
    return float(np.median(tail.evidence(best))) / match_threshold(0.5, len(impostors) - 1)


def normalise_pairs(templates: Templates, scores: Floats, members: Rows) -> tuple[Cohort, Floats]:
    """The cohort of these `members` of a square score matrix, and the matrix normalised by it."""
    cohort = Cohort(templates, float(np.median(scores.diagonal())))
    nearest = cohort.nearest(scores[:, members])
    rows = [cohort.scale(raw, own[None], nearest) for raw, own in zip(scores, nearest, strict=True)]
    return cohort, np.array(rows)


def _one_each(matcher: Matcher, templates: Templates, owners: Owners) -> Rows:
    """Each subject's first row, without identical files, in a random order."""
    firsts = np.unique(owners, return_index=True)[1]
    rows = np.array(list({templates[row].tobytes(): row for row in firsts}.values()), np.int64)
    affordable = min(math.isqrt(2 * GRAINS * matcher.grain), MOST_SUBJECTS)
    return np.random.default_rng(0).permutation(rows)[:affordable]


def _all_pairs(matcher: Matcher, templates: Templates, rows: Rows) -> Floats:
    """The square score matrix of as many of `rows` as there is time for. Each pair is met once."""
    scores = np.zeros((len(rows), len(rows)), np.float32)
    deadline = math.inf
    for count, row in enumerate(rows, 1):
        found = matcher.compare(templates[row], templates, rows[:count])
        scores[count - 1, :count] = scores[:count, count - 1] = found
        if count == 2 * TRUSTED_FROM:
            deadline = time.thread_time() + DEADLINE
        if time.thread_time() > deadline:
            break
    return scores[:count, :count]


def _fit_impostors(scores: Floats, prior: Tail | None) -> tuple[Tail, Rows]:
    """The tail of a square score matrix, and the rows that are not copies of an earlier person.

    People enrolled twice are among the rarest pairs, so a first fit stops short of those and finds
    them. Some are too unlike to be found, so the second fit stops shorter for each one that was.
    """
    subjects = len(scores)
    earlier = np.tri(subjects, k=-1, dtype=bool)
    pairs = scores[earlier]
    if prior and subjects < TAIL_FROM:
        return _shift(prior, float(np.median(pairs))), np.arange(subjects)
    first = _refine(pairs, COPIES / subjects, subjects, prior)
    # Benjamini and Hochberg's rule (1995): the most pairs of which few can be impostors.
    leading = np.sort(pairs)[::-1][: COPIES * subjects]
    expected = len(pairs) * to_chance(first.evidence(leading))
    found = leading[expected <= FALSE_COPIES * np.arange(1, len(leading) + 1)]
    copies = (earlier & (scores >= found.min(initial=np.inf))).any(axis=1)
    distinct = np.flatnonzero(~copies)
    if len(distinct) < TAIL_FROM:
        return first, distinct
    impostors = scores[earlier & ~copies & ~copies[:, None]]
    rarest = min(2 * (SUPPORT + copies.sum()) / len(impostors), COPIES / len(distinct))
    return _refine(impostors, rarest, subjects, prior), distinct


def _shift(prior: Tail, median: float) -> Tail:
    """The prior for people whose usual score is `median`, if that is higher than its own."""
    shift = np.clip(SHIFT_GAIN * (prior.evidence(median) - from_chance(0.5)), 0, LARGEST_SHIFT)
    return replace(prior, scores=prior.score_at(prior.levels + shift))


def _refine(impostors: Floats, rarest: float, subjects: int, prior: Tail | None) -> Tail:
    """The impostors' own tail down to the chance `rarest`, and the prior's shape beyond it."""
    own = fit_tail(impostors, float(from_chance(rarest)))
    if prior is None:
        return own
    # People who are more alike than the prior's are already further along its tail.
    edge = own.seen + max(float(prior.evidence(own.scores[-1])) - own.seen, 0)
    back = np.array([0, own.seen / 2])
    spread = np.ptp(own.score_at(own.seen - back)) / np.ptp(prior.score_at(edge - back))
    stretch = 1 + min(subjects / CONVINCING, 1) * max(spread - 1, 0)

    further = np.arange(3.0, max(prior.levels[-1] - own.seen, 0) + 6, 3)
    rise = stretch * (prior.score_at(edge + further) - prior.score_at(edge))
    levels = np.r_[own.levels, own.seen + further]
    scores = np.r_[own.scores, own.scores[-1] + rise]
    return Tail(scores, levels, prior.slope / stretch, max(own.seen, prior.seen))


def _same_owner_evidence(
    calibration: Calibration, matcher: Matcher, templates: Templates, owners: Owners
) -> Floats:
    """For each subject with several samples, the last against the best of the others."""
    order = np.argsort(owners, kind="stable")
    subjects = np.split(order, np.flatnonzero(np.diff(owners[order])) + 1)
    found = []
    for rows in (rows for rows in subjects if len(rows) > 1):
        probe, others = templates[rows[-1]], rows[:-1]
        raw = matcher.compare(probe, templates, others)
        found.append(calibration.evidence(matcher, probe, templates, others, raw).max())
    return np.array(found, np.float32)


def _fit_mates(evidence: Floats, calibration: Calibration, known: bool) -> Mates:
    """A subject's samples may be of different fingers, which are not mates."""
    expected = calibration.mates
    if not known:
        # Different fingers stay in, as weak mates can't be told from them: more goes to review.
        return (
            Mates.from_evidence(SAME_VISIT * evidence)
            if len(evidence) >= FEWEST_MATES
            else expected
        )
    # Evidence below 10 is nearly all of different fingers. Drop as far up as they would reach.
    mates = evidence[evidence > 20 + from_chance(1 / (1 + np.sum(evidence < 10)))]
    if len(mates) < FEWEST_MATES:
        return expected
    pairs = np.minimum.outer(calibration.qualities, calibration.qualities)
    kept = np.median(mates) / np.median(expected.quantile(0.5, pairs))
    return expected if kept >= 1 else expected.moved(lambda evidence: kept * evidence)
