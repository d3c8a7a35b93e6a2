"""A probe's samples, grouped into traits whose evidence is independent."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Rows, Templates
from ..fusion.decision import Witness, clearly_different
from ..matchers.base import Kernel, framings_of, qualities_of, score_matrix, score_rows
from ..modalities import about
from ..samples import Extracted
from .gallery import Gallery, Place, Shelf


@dataclass(frozen=True, eq=False)
class Trait:
    """One or more samples of one face, finger or palm."""

    name: str
    shelf: Shelf
    position: Place
    templates: Templates
    qualities: Floats  # (samples,)
    mask: int  # the enrolled traits that it may be compared with; see `Gallery.mask`
    mixed: bool = False  # its samples seem to be of different people
    doubt: str | None = None  # if every one of its samples may have been misread, why

    @property
    def modality(self) -> str:
        return self.shelf.matcher.modality

    @property
    def quality(self) -> float:
        return float(self.qualities.max())

    @property
    def witness(self) -> Witness:
        return Witness(self.shelf.calibration, self.quality, bool(self.doubt))

    def rules_out(self, gallery: Gallery) -> int:
        """The part of `mask` that a low score speaks against: samples that are framed alike."""
        framings = framings_of(self.shelf.matcher, self.templates).tolist()
        return gallery.mask(self.modality, self.position, framings)

    def best_scores(self, kernel: Kernel, rows: Rows) -> Floats:
        """The best score of any of the trait's samples against each row."""
        enrolled, grain = self.shelf.templates, self.shelf.matcher.grain
        best = score_rows(kernel, self.templates[0], enrolled, rows, grain)
        for template in self.templates[1:]:
            np.maximum(best, score_rows(kernel, template, enrolled, rows, grain), out=best)
        return best


def group_traits(gallery: Gallery, probe: Sequence[Extracted]) -> list[Trait]:
    """The probe's traits, in the modalities that the gallery has."""
    by_place = defaultdict(list)
    for sample in probe:
        if len(gallery.shelves.get(sample.modality) or ()):
            by_place[sample.modality, sample.position].append(sample)
    traits = []
    for (modality, position), samples in by_place.items():
        shelf, mask = gallery.shelves[modality], gallery.mask(modality, position)
        templates = shelf.matcher.stack([sample.template for sample in samples])
        qualities = qualities_of(shelf.matcher, templates)
        name = f"{modality}/{position}" if position else modality
        groups, mixed = alike_groups(shelf, templates), False
        if position or about(modality).per_person == 1:
            groups, mixed = [np.arange(len(samples))], len(groups) > 1
        for number, rows in enumerate(groups, 1):
            label = f"{name}#{number}" if len(groups) > 1 else name
            doubts = [samples[row].doubt for row in rows]
            doubt = doubts[0] if all(doubts) else None
            own = templates[rows], qualities[rows]
            traits.append(Trait(label, shelf, position, *own, mask, mixed, doubt))
    return traits


def alike_groups(shelf: Shelf, templates: Templates) -> list[Rows]:
    """Group samples that may show one finger, palm or face. The largest group comes first.

    Two impressions of one finger resemble the same impostors, so they must not count twice.
    """
    rows = np.arange(len(templates))
    calibration, matcher = shelf.calibration, shelf.matcher
    if len(rows) == 1 or not calibration.trusted:
        return [rows]
    labels, qualities = rows.copy(), qualities_of(matcher, templates)
    # One chance likeness joins two groups, so the more pairs there are, the more a link needs.
    by_chance = 15 * np.log10(len(rows) * (len(rows) - 1) / 2)
    for row, raw in enumerate(score_matrix(matcher.compare, templates[:-1], templates)):
        later = rows[row + 1 :]
        evidence = calibration.evidence(matcher, templates[row], templates, later, raw[later])
        poorer = np.minimum(qualities[row], qualities[later])
        alike = (evidence >= by_chance) & ~clearly_different(calibration, evidence, poorer)
        joined = np.append(labels[later[alike]], labels[row])
        labels[np.isin(labels, joined)] = joined.min()
    return sorted((rows[labels == label] for label in np.unique(labels)), key=len, reverse=True)
