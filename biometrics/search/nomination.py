"""Narrows a scope down to the few subjects who are worth weighing, and times each stage."""

import math
import time
from collections.abc import Sequence

import numpy as np

from ..answers import FusionMethod, SearchOptions, Stage
from ..arrays import Rows
from ..index.retrieval import retrieve
from .plan import Plan, shortlist_fusion
from .probes import Trait
from .scope import Scope
from .stages import index_channels, leading_subjects

# Subjects that a stage passes on for each trait, at least. The screen passes on the square root of
# the samples that it saw if that is more: of 100,000 fingers, the best 300 hold 99.8% of FVC mates.
SCREEN_DEPTH = 100
QUICK_DEPTH = 24  # where only high scores matter
DEEPEST = 1500  # for a poor probe: the screen loses low scores, and so far more of its mates
LOW_SCORE = 60.0
FINALISTS = 32
BANK_FINALISTS = 1000


class Clock:
    def __init__(self) -> None:
        self.stages: list[Stage] = []
        self._last = time.perf_counter()

    def timed(self, name: str, count: int) -> None:
        started, self._last = self._last, time.perf_counter()
        self.stages.append(Stage(name, count, round(1000 * (self._last - started), 3)))


class Nomination:
    """What the stages have found so far."""

    def __init__(self, scope: Scope, options: SearchOptions, wanted: int | None = None) -> None:
        """`wanted` is the number of finalists for each trait, where only high scores matter."""
        self.scope, self.options, self.clock = scope, options, Clock()
        usual = BANK_FINALISTS if options.fusion == FusionMethod.CFB else FINALISTS
        self._wanted, self._thorough = wanted or max(usual, options.top), not wanted
        self.finalists = self._compared = np.empty(0, np.int64)
        self._compared_all = 0  # the mask of the traits on which everyone met the full matcher

    def follow(self, plan: Plan, traits: Sequence[Trait]) -> Rows | None:
        """Nominate on each trait as planned. Returns the shortlist, if there is one."""
        shortlist = None
        if plan.indexed:
            channels = index_channels(self.scope, traits, self.options.index_thresholds)
            found = retrieve(channels, plan.measure, shortlist_fusion(self.options), plan.shortlist)
            shortlist = np.sort(found).astype(np.int64)
            self.clock.timed(f"{plan.measure} scan", len(self.scope))
        for trait in traits:
            self.nominate(trait, plan, shortlist if trait in plan.indexed else None)
        return shortlist

    def nominate(self, trait: Trait, plan: Plan, subjects: Rows | None) -> None:
        """Add the best of `subjects` (None: the whole scope) on this trait to the finalists."""
        shelf, matcher = trait.shelf, trait.shelf.matcher
        rows = self.scope.rows(trait) if subjects is None else shelf.rows(trait.position, subjects)
        depth = max(
            SCREEN_DEPTH if self._thorough else QUICK_DEPTH, self._wanted, math.isqrt(len(rows))
        )
        if subjects is None and trait in plan.screened and self._thorough:
            depth = max(depth, min(round(SCREEN_DEPTH * _poorness(trait)), DEEPEST))
        if trait in plan.screened and len(rows) > depth:
            scores = trait.best_scores(matcher.screen, rows)
            subjects = leading_subjects(shelf, rows, scores, depth)
            self.clock.timed(f"{trait.name} quick screen", len(rows))
            rows = shelf.rows(trait.position, subjects)
        if len(rows):
            scores = trait.best_scores(matcher.compare, rows)
            leaders = leading_subjects(shelf, rows, scores, self._wanted)
            self.finalists = np.union1d(self.finalists, leaders)
        if subjects is None:
            self._compared_all |= trait.mask
        else:
            having = self.scope.gallery.having(trait.mask, subjects)
            self._compared = np.union1d(self._compared, having)
        self.clock.timed(f"{trait.name} full matcher", len(rows))

    def compared(self) -> int:
        """How many subjects met the full matcher."""
        twice = self.scope.gallery.having(self._compared_all, self._compared)
        return self.scope.count(self._compared_all) + len(self._compared) - len(twice)


def _poorness(trait: Trait) -> float:
    """How many times as often as the best samples' mates this one's get a low score."""
    own, least = trait.shelf.calibration.mates.below(LOW_SCORE, [trait.quality, 1])
    return float(own / max(least, 1e-6))
