"""The stages of a search: shortlist, quick screen, full matcher, and the finalists' evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..answers import Ranked
from ..arrays import Floats, Rows
from ..errors import SettingError
from ..fusion.scores import best_of, fuse
from ..index.retrieval import Channel
from ..index.selection import best
from ..matchers.base import score_rows
from .gallery import Shelf
from .probes import Trait


@dataclass(frozen=True)
class Evidence:
    """What the full matcher says of some subjects, best first."""

    names: list[str]  # (traits,)
    subjects: Rows  # (subjects,)
    by_trait: Floats  # (traits, subjects), NaN where the trait is not shared
    fused: Floats  # (subjects,)

    def ranked(self, place: int) -> Ranked:
        values = zip(self.names, self.by_trait[:, place].tolist(), strict=True)
        shared = {name: round(value, 2) for name, value in values if not np.isnan(value)}
        return Ranked(int(self.subjects[place]), round(float(self.fused[place]), 2), shared)


def index_channels(traits: Sequence[Trait], thresholds: Mapping[str, float]) -> list[Channel]:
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
        owners = shelf.owners_for(trait.position)
        channels.append(Channel(shelf.index.table, queries, owners, threshold))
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
    by_trait = np.full((len(traits), len(subjects)), np.nan, np.float32)
    for shelf in {trait.shelf for trait in traits}:
        places = [place for place, trait in enumerate(traits) if trait.shelf is shelf]
        by_trait[places] = _weigh_shelf(shelf, [traits[place] for place in places], subjects)
    shared = ~np.isnan(by_trait).all(axis=0)
    subjects, by_trait = subjects[shared], by_trait[:, shared]
    fused = fuse(by_trait) if len(subjects) else np.empty(0, np.float32)
    order = np.argsort(-fused, kind="stable")
    names = [trait.name for trait in traits]
    return Evidence(names, subjects[order], by_trait[:, order], fused[order])


def _weigh_shelf(shelf: Shelf, traits: Sequence[Trait], subjects: Rows) -> Floats:
    matcher, enrolled, rows = shelf.matcher, shelf.templates, shelf.rows(None, subjects)
    columns = np.searchsorted(subjects, shelf.owners[rows])
    fits = np.array([shelf.fits(trait.position, rows) for trait in traits])  # (traits, rows)
    evidence = np.full(fits.shape, -np.inf, np.float32)
    for trait, fit, own in zip(traits, fits, evidence, strict=True):
        mine = rows[fit]
        for probe in trait.templates if len(mine) else ():
            raw = score_rows(matcher.compare, probe, enrolled, mine, matcher.grain)
            found = shelf.calibration.evidence(matcher, probe, enrolled, mine, raw)
            own[fit] = np.maximum(own[fit], found)
    # An enrolled sample of unknown position speaks for one of the probe's traits only.
    winners = evidence.argmax(axis=0)
    tries = np.array([len(trait.templates) for trait in traits]) @ fits
    result = np.full((len(traits), len(subjects)), np.nan, np.float32)
    for place, fit in enumerate(fits):
        won = fit & (winners == place)
        np.fmax.at(result[place], columns[won], evidence[place, won])
        counts = np.bincount(columns[fit], tries[fit], len(subjects))
        shared = ~np.isnan(result[place])
        result[place, shared] = best_of(result[place, shared], counts[shared])
    return result
