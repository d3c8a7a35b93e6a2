"""Finds one picture that stands under several ids, as when a spreadsheet fills its gaps with it."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Rows
from ..fusion.calibration import shipped
from ..fusion.scores import from_chance
from .probes import Trait

# Of the way from strangers' usual score to a sample's score with itself. A file that was saved
# again or resized gets this far, and another capture does not.
SAME_PICTURE = 0.9
FEWEST_HOLDERS = 2  # besides the probe


def holders(trait: Trait, subjects: Rows) -> Rows:
    """Those of the subjects who have the trait's very picture, if it is a placeholder."""
    shelf, matcher = trait.shelf, trait.shelf.matcher
    if len(subjects) < FEWEST_HOLDERS:
        return subjects[:0]
    rows, found = shelf.rows(trait.position, subjects), [np.empty(0, np.int64)]
    known = shipped(matcher)  # of raw scores. Without it, only identical templates count.
    usual = known.tail.score_at(from_chance(0.5))
    for template in trait.templates:
        same = (shelf.templates[rows] == template).all(axis=1)
        if known.trusted:
            own = matcher.compare(template, template[np.newaxis], np.zeros(1, np.int64))[0]
            scores = matcher.compare(template, shelf.templates, rows)
            same |= scores - usual >= SAME_PICTURE * (own - usual)
        found.append(shelf.owners[rows[same]])
    owners = np.unique(np.concatenate(found))
    return owners if len(owners) >= FEWEST_HOLDERS else owners[:0]


def find_placeholder(traits: Sequence[Trait], subjects: Rows) -> tuple[int, Rows] | None:
    """The place of the first trait that is a placeholder, and who of the subjects holds it."""
    found = ((place, holders(trait, subjects)) for place, trait in enumerate(traits))
    return next(((place, owners) for place, owners in found if len(owners)), None)
