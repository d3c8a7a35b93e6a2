"""One search, stage by stage; and verification, which is its last stage on one subject."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import or_

import numpy as np

from ..answers import Answer, Decision, FusionMethod, SearchOptions, Stage
from ..arrays import Rows
from ..fusion.decision import Verdict, clearly_different, decide, match_threshold
from ..index.retrieval import retrieve
from ..samples import Extracted
from .bank import rank_by_filter_bank
from .gallery import Gallery
from .plan import Plan, choose_plan, shortlist_fusion
from .probes import Trait, group_traits, with_sides_swapped
from .stages import Evidence, index_channels, leading_subjects, weigh

# Subjects that a stage passes on for each trait, at least. The screen passes on the square root of
# the samples that it saw if that is more: of 100,000 fingers, the best 300 hold 99.8% of FVC mates.
SCREEN_DEPTH = 100
FINALISTS = 32
BANK_FINALISTS = 1000
# A few subjects cannot show how alike the register's people are, so they count as this many.
FEWEST_COUNTED = 10

_MIXED = "The probe's own samples of one trait seem to be of different people."
_SWAPPED = "Nobody matches as labelled, but someone does with left and right exchanged."


def search(gallery: Gallery, probe: Sequence[Extracted], options: SearchOptions) -> Answer:
    answer = search_as_labelled(gallery, probe, options)
    if answer.decision == Decision.NO_MATCH and (swapped := with_sides_swapped(gallery, probe)):
        other = search_as_labelled(gallery, swapped, options)
        if other.ranking and other.ranking[0].score >= other.threshold:
            return replace(other, decision=Decision.REVIEW, reason=_SWAPPED)
    return answer


def search_as_labelled(
    gallery: Gallery, probe: Sequence[Extracted], options: SearchOptions
) -> Answer:
    traits = group_traits(gallery, probe)
    run = _Search(gallery, traits, options)
    plan = choose_plan(traits, len(gallery), options)
    shortlist = run.shortlist(plan)
    for trait in traits:
        run.nominate(trait, plan, shortlist if trait in plan.indexed else None)
    evidence, verdict = run.judge()
    described = plan.describe(traits)

    if plan.may_widen and not _settled(plan, traits, evidence, verdict):
        described += "; the shortlist did not settle it, so everyone was searched"
        shortlist = None
        for trait in plan.indexed:
            run.nominate(trait, plan, None)
        evidence, verdict = run.judge()
    if options.fusion == FusionMethod.CFB and len(evidence.subjects):
        evidence, verdict = rank_by_filter_bank(gallery.filter_bank, traits, evidence, verdict)
        run.timed("filter bank", len(evidence.subjects))

    verdict = _unless_mixed(verdict, traits)
    comparable = gallery.count(_mask(traits))
    not_compared = len(gallery) - comparable
    if verdict.decision == Decision.NO_MATCH:
        verdict = _unless_unseen(verdict, not_compared, comparable, shortlist)
    return Answer(
        verdict.decision,
        verdict.reason,
        [evidence.ranked(place) for place in range(min(options.top, len(evidence.subjects)))],
        round(verdict.threshold, 2),
        verdict.extrapolated,
        len(gallery),
        run.compared(),
        not_compared,
        described,
        run.stages,
    )


def verify(
    gallery: Gallery, probe: Sequence[Extracted], subject: int, fmr: float
) -> tuple[Evidence, Verdict] | None:
    """Judge a probe against all of one subject's samples. None if they share no trait."""
    traits = group_traits(gallery, probe)
    evidence = weigh(traits, np.array([subject]))
    if not len(evidence.subjects):
        return None
    verdict = decide(evidence.by_trait, [trait.shelf.calibration for trait in traits], 1, fmr)
    return evidence, _unless_mixed(verdict, traits)


class _Search:
    """What the stages have found so far, and what each one cost."""

    def __init__(self, gallery: Gallery, traits: list[Trait], options: SearchOptions) -> None:
        self.gallery, self.traits, self.options = gallery, traits, options
        self.stages: list[Stage] = []
        self._finalists = self._compared = np.empty(0, np.int64)
        self._compared_all = 0  # the mask of the traits on which everyone met the full matcher
        self._clock = time.perf_counter()

    def timed(self, name: str, count: int) -> None:
        started, self._clock = self._clock, time.perf_counter()
        self.stages.append(Stage(name, count, round(1000 * (self._clock - started), 3)))

    def shortlist(self, plan: Plan) -> Rows | None:
        if not plan.indexed:
            return None
        channels = index_channels(self.traits, self.options.index_thresholds)
        found = retrieve(channels, plan.measure, shortlist_fusion(self.options), plan.shortlist)
        self.timed(f"{plan.measure} scan", len(self.gallery))
        return np.sort(found).astype(np.int64)

    def nominate(self, trait: Trait, plan: Plan, subjects: Rows | None) -> None:
        """Add the best of `subjects` (None: everyone) on this trait to the finalists."""
        shelf, matcher = trait.shelf, trait.shelf.matcher
        rows = shelf.rows(trait.position, subjects)
        wanted = max(FINALISTS, self.options.top)
        if self.options.fusion == FusionMethod.CFB:
            wanted = max(wanted, BANK_FINALISTS)
        depth = max(SCREEN_DEPTH, wanted, math.isqrt(len(rows)))
        if trait in plan.screened and len(rows) > depth:
            scores = trait.best_scores(matcher.screen, rows)
            subjects = leading_subjects(shelf, rows, scores, depth)
            self.timed(f"{trait.name} quick screen", len(rows))
            rows = shelf.rows(trait.position, subjects)
        if len(rows):
            scores = trait.best_scores(matcher.compare, rows)
            leaders = leading_subjects(shelf, rows, scores, wanted)
            self._finalists = np.union1d(self._finalists, leaders)
        if subjects is None:
            self._compared_all |= trait.mask
        else:
            self._compared = np.union1d(self._compared, self.gallery.having(trait.mask, subjects))
        self.timed(f"{trait.name} full matcher", len(rows))

    def judge(self) -> tuple[Evidence, Verdict]:
        evidence = weigh(self.traits, self._finalists)
        size, fpir = max(len(self.gallery), FEWEST_COUNTED), self.options.fpir
        if len(evidence.subjects):
            calibrations = [trait.shelf.calibration for trait in self.traits]
            verdict = decide(evidence.by_trait, calibrations, size, fpir)
        else:
            reason = "There was nobody to compare with."
            verdict = Verdict(Decision.NO_MATCH, reason, match_threshold(fpir, size), False)
        self.timed("score fusion", len(evidence.subjects))
        return evidence, verdict

    def compared(self) -> int:
        twice = self.gallery.having(self._compared_all, self._compared)
        return self.gallery.count(self._compared_all) + len(self._compared) - len(twice)


def _mask(traits: Sequence[Trait]) -> int:
    return reduce(or_, (trait.mask for trait in traits), 0)


def _settled(plan: Plan, traits: list[Trait], evidence: Evidence, verdict: Verdict) -> bool:
    """A match that every indexed trait supports: none of them belongs to someone left out."""
    if verdict.decision != Decision.MATCH:
        return False
    return not any(
        np.isnan(value) or clearly_different(trait.shelf.calibration, float(value))
        for trait, value in zip(traits, evidence.by_trait[:, 0], strict=True)
        if trait in plan.indexed
    )


def _unless_mixed(verdict: Verdict, traits: Sequence[Trait]) -> Verdict:
    if verdict.decision == Decision.MATCH and any(trait.mixed for trait in traits):
        return replace(verdict, decision=Decision.REVIEW, reason=_MIXED)
    return verdict


def _unless_unseen(
    verdict: Verdict, not_compared: int, comparable: int, shortlist: Rows | None
) -> Verdict:
    """`no_match` speaks for the whole gallery, so it stands only if nobody was left out."""
    if not_compared:
        reason = (
            f"No candidate is plausible, but {not_compared} of the subjects could not be compared:"
            " they have none of the probe's traits, or their templates need `idsieve reextract`."
        )
    elif shortlist is not None and len(shortlist) < comparable:
        reason = "Nobody on the shortlist is plausible; search without one to rule out the rest."
    else:
        return verdict
    return replace(verdict, decision=Decision.REVIEW, reason=reason)
