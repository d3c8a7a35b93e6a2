"""The stages of a search: shortlist, quick screen, full matcher, and the finalists' evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..answers import Ranked
from ..arrays import Floats, Rows
from ..errors import SettingError
from ..fusion.decision import DIFFERENT_BELOW
from ..fusion.scores import best_of, fuse
from ..index.retrieval import Channel
from ..index.selection import best
from ..matchers.base import framings_of, qualities_of, score_rows
from .gallery import Shelf
from .probes import Trait
from .scope import Scope


@dataclass(frozen=True)
class Evidence:
    """What the full matcher says of some subjects, best first."""

    names: list[str]  # (traits,)
    subjects: Rows  # (subjects,)
    by_trait: Floats  # (traits, subjects), NaN where the trait is not shared
    qualities: Floats  # (traits, subjects), of the poorer of the two samples that scored best
    fused: Floats  # (subjects,)

    def by(self, fused: Floats) -> "Evidence":
        """Ranked by these scores."""
        order = np.argsort(-fused, kind="stable")
        by_trait, qualities = self.by_trait[:, order], self.qualities[:, order]
        return Evidence(self.names, self.subjects[order], by_trait, qualities, fused[order])

    def strengths(self) -> Floats:
        """The fused evidence, or one trait's if that is more: the others may be someone else's."""
        alone = np.fmax.reduce(self.by_trait, initial=0)
        return np.maximum(self.fused, best_of(alone, (~np.isnan(self.by_trait)).sum(axis=0)))

    def ranked(self, place: int, named: bool = False) -> Ranked:
        values = zip(self.names, self.by_trait[:, place].tolist(), strict=True)
        shared = {name: round(value, 2) for name, value in values if not np.isnan(value)}
        return Ranked(int(self.subjects[place]), round(float(self.fused[place]), 2), shared, named)


def index_channels(
    scope: Scope, traits: Sequence[Trait], thresholds: Mapping[str, float]
) -> list[Channel]:
    """The probe's index codes, for each trait that has an index."""
    channels = []
    for trait in traits:
        shelf = trait.shelf
        if shelf.index is None:
            continue
        threshold = thresholds.get(trait.modality, thresholds.get(""))
        if thresholds and threshold is None:
            raise SettingError(f"give an index threshold for {trait.modality} too")
        queries = shelf.index.encoder.query(shelf.matcher, trait.templates)
        channels.append(Channel(shelf.index.table, queries, scope.owners(trait), threshold))
    return channels


def leading_subjects(shelf: Shelf, rows: Rows, scores: Floats, count: int) -> Rows:
    """The `count` subjects whose best row scores highest."""
    depth = count
    while True:
        top = best(scores, depth)
        owners = shelf.owners[rows[top[np.argsort(-scores[top])]]].astype(np.int64)
        _, first = np.unique(owners, return_index=True)
        if len(first) >= count or depth >= len(rows):
            return owners[np.sort(first)[:count]]
        depth *= 4


def weigh(traits: Sequence[Trait], subjects: Rows) -> Evidence:
    """Compare every sample of these sorted, distinct subjects, and fuse their traits."""
    found = np.full((2, len(traits), len(subjects)), np.nan, np.float32)
    for shelf in {trait.shelf for trait in traits}:
        places = [place for place, trait in enumerate(traits) if trait.shelf is shelf]
        found[:, places] = _weigh_shelf(shelf, [traits[place] for place in places], subjects)
    shared = ~np.isnan(found[0]).all(axis=0)
    by_trait, qualities = found[:, :, shared]
    fused = fuse(by_trait) if shared.any() else np.empty(0, np.float32)
    names = [trait.name for trait in traits]
    return Evidence(names, subjects[shared], by_trait, qualities, fused).by(fused)


def _weigh_shelf(shelf: Shelf, traits: Sequence[Trait], subjects: Rows) -> Floats:
    """Evidence and qualities: (2, traits, subjects)."""
    rows = shelf.rows(None, subjects)
    rows = rows[shelf.intact[rows]]
    columns = np.searchsorted(subjects, shelf.owners[rows])
    evidence, qualities = _compare(shelf, traits, rows)
    fits = evidence > -np.inf
    tries = np.array([len(trait.templates) for trait in traits]) @ fits
    result = np.full((2, len(traits), len(subjects)), np.nan, np.float32)
    counts = np.array([np.bincount(columns[fit], tries[fit], len(subjects)) for fit in fits])
    # An enrolled sample of unknown position speaks for one of the probe's traits only. So each
    # subject's best pair of a trait and a sample is taken, then the best of the rest, and so on.
    recognised = np.where(evidence.max(axis=0) >= DIFFERENT_BELOW, evidence.argmax(axis=0), -1)
    evidence[(recognised >= 0) & (recognised != np.arange(len(traits))[:, None])] = -np.inf
    for _ in traits:
        choices, most = evidence.argmax(axis=0), evidence.max(axis=0)
        order = np.lexsort((-most, columns))
        taken = order[(np.diff(columns[order], prepend=-1) > 0) & (most[order] > -np.inf)]
        places, owners = choices[taken], columns[taken]
        result[0, places, owners] = best_of(most[taken], counts[places, owners])
        result[1, places, owners] = qualities[places, taken]
        evidence[:, taken] = evidence[~np.isnan(result[0][:, columns])] = -np.inf
    return result


def _compare(shelf: Shelf, traits: Sequence[Trait], rows: Rows) -> tuple[Floats, Floats]:
    """Each trait's best evidence against each row, -inf if they don't meet, and its quality."""
    matcher, enrolled = shelf.matcher, shelf.templates
    evidence = np.full((len(traits), len(rows)), -np.inf, np.float32)
    qualities, framings = np.zeros_like(evidence), framings_of(matcher, enrolled[rows])
    for trait, most, quality in zip(traits, evidence, qualities, strict=True):
        fit = np.flatnonzero(shelf.fits(trait.position, rows))
        for probe, own in zip(trait.templates, trait.qualities, strict=True) if len(fit) else ():
            raw = score_rows(matcher.compare, probe, enrolled, rows[fit], matcher.grain)
            found = shelf.calibration.evidence(matcher, probe, enrolled, rows[fit], raw)
            # Samples that are framed differently can match, but a low score says nothing of them.
            unlike = framings[fit] != framings_of(matcher, probe[np.newaxis])
            found = np.where(unlike & (found < DIFFERENT_BELOW), -np.inf, found)
            quality[fit[found > most[fit]]] = own
            most[fit] = np.fmax(most[fit], found)
    return evidence, np.minimum(qualities, qualities_of(matcher, enrolled[rows]))
