"""When nobody matches: would someone, but for a slip in a capture, a label or an id?"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..answers import Ranked, Reason, SearchOptions
from ..arrays import Rows, Template
from ..fusion.scores import best_of
from ..modalities import about
from ..samples import Extracted
from .gallery import Gallery, OtherThan
from .nomination import Nomination
from .plan import THOROUGH, plan_second_look
from .probes import Trait, group_traits
from .scope import Scope
from .stages import weigh

FINALISTS = 6  # for each trait. Only a high score counts here, and that leads the earlier stages.
_SLIPS = {"mirrored": Reason.MIRRORED, "resolution": Reason.RESOLUTION}


@dataclass(frozen=True)
class Look:
    """The probe as it would be without one slip."""

    slip: Reason
    scope: Scope
    traits: list[Trait]

    def scouts(self) -> Iterator[Trait]:
        """The traits to search with. In a large gallery the best will do, if everyone has it."""
        reached = 0
        for trait in sorted(self.traits, key=lambda trait: -trait.witness.strength):
            if len(trait.shelf) <= THOROUGH or self.scope.count(trait.mask, without=reached):
                yield trait
            reached |= trait.mask if trait.position else 0


@dataclass(frozen=True)
class Hit:
    slip: Reason
    trait: Trait  # the one that scored best
    found: Ranked  # its score allows for all the looks that were taken

    @property
    def may_be_other_hand(self) -> bool:
        """A palm is a little like the mirror image of its fellow, so a near hit shows no slip."""
        return self.slip == Reason.MIRRORED and about(self.trait.modality).per_person == 2


def looks_at(scope: Scope, traits: Sequence[Trait]) -> list[Look]:
    """The looks that would reach someone."""
    gallery, by_slip = scope.gallery, defaultdict(list)
    for trait in traits:
        if trait.shelf.calibration.trusted:
            for slip, other in _without_slips(gallery, trait):
                if len(scope.rows(other)):
                    by_slip[slip].append(other)
    return [Look(slip, scope, others) for slip, others in by_slip.items()]


def look_at_held(scope: Scope, probe: Sequence[Extracted]) -> list[Look]:
    """A held sample matches nobody, but whoever gave it is not new. Its label may be wrong too."""
    if not (held := scope.gallery.held):
        return []
    traits = group_traits(held, [replace(sample, position=None) for sample in probe])
    within = Scope(held, scope.among)
    traits = [one for one in traits if one.shelf.calibration.trusted and len(within.rows(one))]
    return [Look(Reason.HELD_SAMPLE, within, traits)] if traits else []


def second_look(looks: Sequence[Look], options: SearchOptions, least: float) -> list[Hit]:
    """The subjects who reach `least` at some look, the likeliest first."""
    hits = []
    for look in looks:
        nomination = Nomination(look.scope, options, FINALISTS)
        for scout in look.scouts():
            nomination.follow(plan_second_look(look.scope, scout, options), [scout])
        hits += hits_among(look, nomination.finalists, len(looks), least)
    best = {hit.found.subject: hit for hit in sorted(hits, key=lambda hit: hit.found.score)}
    return sorted(best.values(), key=lambda hit: -hit.found.score)


def hits_among(look: Look, subjects: Rows, looks: int, least: float) -> list[Hit]:
    evidence = weigh(look.traits, subjects)
    strengths = best_of(evidence.strengths(), looks)
    evidence = replace(evidence, by_trait=best_of(evidence.by_trait, looks)).by(strengths)
    return [
        Hit(look.slip, look.traits[np.nanargmax(evidence.by_trait[:, n])], evidence.ranked(n, True))
        for n in range((evidence.fused >= least).sum())
    ]


def _without_slips(gallery: Gallery, trait: Trait) -> Iterator[tuple[Reason, Trait]]:
    if isinstance(trait.position, str):
        others = OtherThan(trait.position)
        mask = gallery.mask(trait.modality, others)
        yield Reason.OTHER_POSITION, replace(trait, position=others, mask=mask)
    by_slip: dict[Reason, list[tuple[Template, float]]] = defaultdict(list)
    for template, quality in zip(trait.templates, trait.qualities, strict=True):
        for name, templates in trait.shelf.matcher.other_looks(template).items():
            by_slip[_SLIPS.get(name, Reason.OTHER_SLIP)] += [(one, quality) for one in templates]
    # A mirrored hand passes for the other one, so where there are only two, both are looked at.
    position = None if about(trait.modality).per_person == 2 else trait.position
    moved = replace(trait, position=position, mask=gallery.mask(trait.modality, position))
    for slip, pairs in by_slip.items():
        if pairs:
            templates, qualities = map(np.array, zip(*pairs, strict=True))
            yield slip, replace(moved, templates=templates, qualities=qualities)
