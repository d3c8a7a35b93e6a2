"""One search, stage by stage. Verification and the duplicate check are the same search."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import or_

import numpy as np

from ..answers import Answer, Decision, FusionMethod, Mode, Ranked, Reason, SearchOptions
from ..arrays import Rows
from ..fusion.decision import DIFFERENT_BELOW, Crowd, Verdict, decide
from ..samples import Extracted
from .bank import rank_by_filter_bank
from .gallery import DAMAGED, ENROLLED, Gallery
from .nomination import Nomination
from .placeholders import find_placeholder
from .plan import Plan, choose_plan
from .probes import Trait, group_traits
from .scope import Scope
from .second_look import Hit, look_at_held, looks_at, second_look
from .stages import Evidence, weigh
from .wording import Facts, trait_words, word_review, word_settled

# Reviews in which someone passes the threshold, so that a second look has nobody to add.
_FOUND = {Reason.SEVERAL_MATCH, Reason.PLACEHOLDER, Reason.TRAITS_DISAGREE, Reason.MIXED_PROBE}
_INCONCLUSIVE = {None, Reason.POOR_SAMPLE, Reason.WEAK_TRAIT}


def search(
    gallery: Gallery,
    probe: Sequence[Extracted],
    options: SearchOptions,
    among: Rows | None = None,
    size: int | None = None,
) -> Answer:
    """Search everyone, or only the subjects `among`, as if they were the whole gallery.

    `size` is for a gallery that is a part of a larger one: the thresholds are then the larger's.
    """
    scope = Scope(gallery, among)
    return _Search(scope, probe, options, size or len(scope), claimed=False).run()


def search_within(
    gallery: Gallery, probe: Sequence[Extracted], options: SearchOptions, among: Rows
) -> Answer:
    """Name only the subjects `among`. `no_match` clears a person, so it takes the others too."""
    answer = search(gallery, probe, options, among)
    if answer.decision != Decision.NO_MATCH or answer.gallery_size == len(gallery):
        return answer
    if (whole := search(gallery, probe, options)).decision == Decision.NO_MATCH:
        return replace(answer, reason=whole.reason)
    code = Reason.LEFT_OUT
    reason, step = word_review(code, Facts())
    return replace(answer, decision=Decision.REVIEW, code=code, reason=reason, next_step=step)


def verify(gallery: Gallery, probe: Sequence[Extracted], subject: int, fmr: float) -> Answer:
    """Judge a probe against all of one subject's samples."""
    options = SearchOptions(top=1, mode=Mode.EXHAUSTIVE, fpir=fmr)
    return _Search(Scope(gallery, np.array([subject])), probe, options, 1, claimed=True).run()


class _Search:
    def __init__(
        self,
        scope: Scope,
        probe: Sequence[Extracted],
        options: SearchOptions,
        size: int,
        claimed: bool,
    ) -> None:
        self.scope, self.probe, self.options, self.claimed = scope, probe, options, claimed
        self.nomination = Nomination(scope, options)
        self.given = group_traits(scope.gallery, probe)
        self.traits = [trait for trait in self.given if len(scope.rows(trait))]
        self.mask = reduce(or_, (trait.rules_out(scope.gallery) for trait in self.traits), 0)
        self.witnesses, sharing = [one.witness for one in self.traits], scope.sharing(self.traits)
        self.crowd = Crowd.of(size, options.fpir, self.witnesses, sharing, claimed)

    def run(self) -> Answer:
        scope, traits, nomination = self.scope, self.traits, self.nomination
        plan = choose_plan(scope, traits, self.options)
        described = plan.describe(traits)
        shortlist = nomination.follow(plan, traits)
        evidence, verdict = self._judge()
        if plan.may_widen and not _settled(plan, traits, evidence, verdict):
            described += "; the shortlist did not settle it, so everyone was searched"
            shortlist = None
            for trait in plan.indexed:
                nomination.nominate(trait, plan, None)
            evidence, verdict = self._judge()
        seen = min((trait.shelf.calibration.seen for trait in traits), default=np.inf)
        if self.options.fusion == FusionMethod.CFB and len(evidence.subjects):
            bank, threshold = scope.gallery.filter_bank, self.crowd.threshold
            evidence, verdict, seen = rank_by_filter_bank(
                bank, traits, evidence, verdict, threshold
            )
            nomination.clock.timed("filter bank", len(evidence.subjects))

        verdict = self._check_samples(evidence, verdict)
        code, facts = self._check_reach(verdict, shortlist)
        places = range(min(self.options.top, len(evidence.subjects)))
        named = verdict.named if code == verdict.code else ()
        ranking = [evidence.ranked(place, place in named) for place in places]
        if hits := self._look_again(evidence, verdict):
            code, facts = self._slip(hits[0])
            ranking = _merged(hits, ranking)[: self.options.top]

        if code:
            reason, next_step = word_review(code, facts)
        else:
            reason, next_step = word_settled(verdict.decision, len(scope), self.claimed), None
        return Answer(
            Decision.REVIEW if code else verdict.decision,
            code,
            reason,
            next_step,
            ranking,
            round(self.crowd.threshold, 2),
            bool(self.crowd.threshold > seen),
            len(scope),
            nomination.compared(),
            len(scope) - scope.count(self.mask),
            described,
            nomination.clock.stages,
        )

    def _judge(self) -> tuple[Evidence, Verdict]:
        evidence = weigh(self.traits, self.nomination.finalists)
        verdict = decide(evidence.by_trait, evidence.qualities, self.witnesses, self.crowd)
        self.nomination.clock.timed("score fusion", len(evidence.subjects))
        return evidence, verdict

    def _check_samples(self, evidence: Evidence, verdict: Verdict) -> Verdict:
        """Samples that are of several people, or of nobody in particular, settle nothing."""
        if verdict.decision == Decision.MATCH:
            for place, trait in enumerate(self.traits):
                if trait.mixed:
                    return Verdict.review(Reason.MIXED_PROBE, verdict.named, place)
        elif verdict.code in {*_FOUND, Reason.UNCALIBRATED} and (
            found := find_placeholder(self.traits, evidence.subjects)
        ):
            named = [*verdict.named, *np.flatnonzero(np.isin(evidence.subjects, found[1]))]
            return Verdict.review(Reason.PLACEHOLDER, named, found[0])
        return verdict

    def _check_reach(self, verdict: Verdict, shortlist: Rows | None) -> tuple[Reason | None, Facts]:
        """`no_match` speaks for everyone, so it stands only if nobody was left out."""
        scope, mask = self.scope, self.mask
        facts = _facts(self.traits[verdict.trait]) if self.traits else Facts()
        if verdict.decision == Decision.MATCH or verdict.code not in _INCONCLUSIVE:
            return verdict.code, facts
        if verdict.code:
            return verdict.code, replace(facts, other=self._most_helpful(without=0))
        if damaged := scope.count(DAMAGED, without=mask):
            return Reason.DAMAGED_TEMPLATE, Facts(people=damaged)
        for trait in self.traits:
            if unlike := scope.count(trait.mask, without=mask):
                facts = replace(_facts(trait), people=unlike, remedy=trait.shelf.matcher.reframe)
                return Reason.OTHER_FRAMING, facts
        if unseen := scope.count(ENROLLED, without=mask):
            if scope.gallery.outdated & {sample.modality for sample in self.probe}:
                return Reason.OUTDATED_TEMPLATES, Facts(people=unseen)
            given = dict.fromkeys(trait_words(one.modality, one.position) for one in self.probe)
            return Reason.MISSING_TRAIT, Facts(" or ".join(given), self._most_helpful(mask), unseen)
        if shortlist is not None and len(shortlist) < scope.count(mask):
            return Reason.SHORTLIST_ONLY, facts
        return None, facts

    def _most_helpful(self, without: int) -> str | None:
        """Of the traits that the probe lacks, the one that most subjects `without` those have."""
        gallery = self.scope.gallery
        counts = {
            trait: self.scope.count(gallery.mask(*trait) & ~self.mask, without)
            for trait in reversed(gallery.traits())  # so that a position wins a tie with none
        }
        best = max(counts, key=counts.__getitem__, default=None)
        return trait_words(*best) if best and counts[best] else None

    def _look_again(self, evidence: Evidence, verdict: Verdict) -> list[Hit]:
        """Those who match but for a slip; or come near it, if nobody else is worth a look."""
        if verdict.decision == Decision.MATCH or verdict.code in _FOUND:
            return []
        scope, crowd, traits = self.scope, self.crowd, self.given
        if evidence.strengths().max(initial=0) >= crowd.threshold:  # one trait has found them
            scope = Scope(scope.gallery, evidence.subjects[list(verdict.named)])
        looks = looks_at(scope, traits) + look_at_held(scope, self.probe)
        least = crowd.notable if verdict.code in _INCONCLUSIVE else crowd.threshold
        hits = second_look(looks, self.options, least)
        if looks:
            self.nomination.clock.timed("second look", len(looks))
        sure = [hit for hit in hits if hit.found.score >= crowd.threshold]
        return sure or [hit for hit in hits if not hit.may_be_other_hand]

    def _slip(self, hit: Hit) -> tuple[Reason, Facts]:
        sure = hit.found.score >= self.crowd.threshold or hit.slip == Reason.HELD_SAMPLE
        return hit.slip if sure else Reason.POSSIBLE_MATCH, _facts(hit.trait)


def _facts(trait: Trait) -> Facts:
    doubt, _, remedy = (trait.doubt or "").partition("; ")
    return Facts(trait_words(trait.modality, trait.position), doubt=doubt, remedy=remedy)


def _settled(plan: Plan, traits: list[Trait], evidence: Evidence, verdict: Verdict) -> bool:
    """A match that every indexed trait supports: none of them belongs to someone left out."""
    if verdict.decision != Decision.MATCH:
        return False
    return all(
        value >= DIFFERENT_BELOW
        for trait, value in zip(traits, evidence.by_trait[:, verdict.named[0]], strict=True)
        if trait in plan.indexed
    )


def _merged(hits: Sequence[Hit], ranking: Sequence[Ranked]) -> list[Ranked]:
    """The hits, and below them the other candidates of the first look."""
    found = {hit.found.subject: hit.found for hit in hits}
    others = [replace(one, named=False) for one in ranking if one.subject not in found]
    return [*found.values(), *others]
