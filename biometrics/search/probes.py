"""A probe's samples, grouped into traits whose evidence is independent."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Rows, Templates
from ..fusion.decision import clearly_different
from ..matchers.base import Kernel, score_matrix, score_rows
from ..modalities import about, other_side
from ..samples import Extracted
from .gallery import Gallery, Shelf


@dataclass(frozen=True, eq=False)
class Trait:
    """One or more samples of one face, finger or palm."""

    name: str
    shelf: Shelf
    position: str | None
    templates: Templates
    mask: int  # the enrolled traits that it may be compared with; see `Gallery.mask`
    mixed: bool = False  # its samples seem to be of different people

    @property
    def modality(self) -> str:
        return self.shelf.matcher.modality

    def best_scores(self, kernel: Kernel, rows: Rows) -> Floats:
        """The best score of any of the trait's samples against each row."""
        enrolled, grain = self.shelf.templates, self.shelf.matcher.grain
        best = score_rows(kernel, self.templates[0], enrolled, rows, grain)
        for template in self.templates[1:]:
            np.maximum(best, score_rows(kernel, template, enrolled, rows, grain), out=best)
        return best


def group_traits(gallery: Gallery, probe: Sequence[Extracted]) -> list[Trait]:
    """The probe's traits that some subject can be compared on."""
    by_place = defaultdict(list)
    for sample in probe:
        by_place[sample.modality, sample.position].append(sample.template)
    traits = []
    for (modality, position), listed in by_place.items():
        mask = gallery.mask(modality, position)
        if not gallery.count(mask):
            continue
        shelf = gallery.shelves[modality]
        templates = shelf.matcher.stack(listed)
        name = f"{modality}/{position}" if position else modality
        groups = alike_groups(shelf, templates)
        if position or about(modality).per_person == 1:
            traits.append(Trait(name, shelf, position, templates, mask, mixed=len(groups) > 1))
            continue
        for number, group in enumerate(groups, 1):
            label = f"{name}#{number}" if len(groups) > 1 else name
            traits.append(Trait(label, shelf, position, templates[group], mask))
    return traits


def with_sides_swapped(gallery: Gallery, probe: Sequence[Extracted]) -> list[Extracted]:
    """The probe as if left and right had been confused; empty if that would reach nobody new."""
    swapped = [replace(sample, position=other_side(sample.position)) for sample in probe]
    reaches_more = any(
        gallery.count(
            gallery.mask(one.modality, other.position) & ~gallery.mask(one.modality, one.position)
        )
        for one, other in zip(probe, swapped, strict=True)
    )
    return swapped if reaches_more else []


def alike_groups(shelf: Shelf, templates: Templates) -> list[Rows]:
    """Group samples that may show one finger, palm or face. The largest group comes first.

    Two impressions of one finger resemble the same impostors, so they must not count twice.
    """
    rows = np.arange(len(templates))
    calibration, matcher = shelf.calibration, shelf.matcher
    if len(rows) == 1 or not calibration.trusted:
        return [rows]
    labels = rows.copy()
    # One chance likeness joins two groups, so the more pairs there are, the more a link needs.
    by_chance = 15 * np.log10(len(rows) * (len(rows) - 1) / 2)
    for row, raw in enumerate(score_matrix(matcher.compare, templates[:-1], templates)):
        later = rows[row + 1 :]
        evidence = calibration.evidence(matcher, templates[row], templates, later, raw[later])
        alike = [v >= by_chance and not clearly_different(calibration, float(v)) for v in evidence]
        joined = np.append(labels[later[alike]], labels[row])
        labels[np.isin(labels, joined)] = joined.min()
    return sorted((rows[labels == label] for label in np.unique(labels)), key=len, reverse=True)
