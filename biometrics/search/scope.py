"""The subjects that one search covers: the whole gallery, or some of it."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..arrays import Owners, Rows
from .gallery import ENROLLED, Gallery
from .probes import Trait


class Scope:
    def __init__(self, gallery: Gallery, among: Rows | None = None) -> None:
        self.gallery = gallery
        self.among = among if among is None else gallery.having(ENROLLED, _distinct(among))
        self._census = gallery.census(self.among)

    def __len__(self) -> int:
        return sum(self._census.values())

    @property
    def share(self) -> float:
        """Of the gallery."""
        return 1.0 if self.among is None else len(self.among) / max(len(self.gallery), 1)

    def count(self, mask: int, without: int = 0) -> int:
        """How many subjects have any of these traits, and none of those `without`."""
        return sum(
            n for traits, n in self._census.items() if traits & mask and not traits & without
        )

    def rows(self, trait: Trait) -> Rows:
        return trait.shelf.rows(trait.position, self.among)

    def owners(self, trait: Trait) -> Owners:
        """Each row's subject, or -1 where the trait is not to be compared with it."""
        owners = trait.shelf.owners_for(trait.position)
        if self.among is None:
            return owners
        rows, some = self.rows(trait), np.full_like(owners, -1)
        some[rows] = owners[rows]
        return some

    def sharing(self, traits: Sequence[Trait]) -> dict[tuple[int, ...], int]:
        """How many subjects share each set of the probe's traits, given by their places."""
        masks = {place: traits[place].rules_out(self.gallery) for place in self._sure(traits)}
        counts: Counter[tuple[int, ...]] = Counter()
        for mask, count in self._census.items():
            if shared := tuple(place for place, own in masks.items() if own & mask):
                counts[shared] += count
        return counts

    def _sure(self, traits: Sequence[Trait]) -> list[int]:
        """Of more fingers than a subject has, the poorest may be the ones that are enrolled."""
        places: list[int] = []
        for place in sorted(range(len(traits)), key=lambda place: traits[place].quality):
            trait = traits[place]
            before = sum(traits[other].mask == trait.mask for other in places)
            if not before or len(self.rows(trait)) >= (before + 1) * self.count(trait.mask):
                places.append(place)
        return sorted(places)


def _distinct(subjects: Rows) -> Rows:
    subjects = np.sort(subjects).astype(np.int64)
    return subjects[np.diff(subjects, prepend=-1) > 0]
