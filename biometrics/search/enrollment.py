"""The two checks of new samples: are they this subject's, and is this person already enrolled?"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from ..answers import Answer, Ranked, Reason, SearchOptions
from ..fusion.decision import clearly_different
from ..modalities import about
from ..samples import Extracted
from .gallery import Gallery
from .identify import search
from .placeholders import holders
from .probes import alike_groups, group_traits
from .stages import weigh


class Likeness(Enum):
    LIKELY = auto()  # passes the threshold of a default search
    POSSIBLE = auto()  # a search would put them to a reviewer


@dataclass(frozen=True)
class Match:
    found: Ranked
    likeness: Likeness
    answer: Answer  # of the search that named them


@dataclass(frozen=True)
class Check:
    matches: list[Match]  # the likeliest first
    not_compared: int = 0


@dataclass(frozen=True)
class Fit:
    misfits: set[int]  # places among the new samples
    recognised: bool  # one of them matches an earlier sample of the subject


def check_fit(gallery: Gallery, subject: int, samples: Sequence[Extracted]) -> Fit:
    """Find the samples that clearly are not this subject's, as under a mistyped id.

    `gallery` holds the subject's earlier samples, if any. Fingers or palms that come together with
    no position may be different ones, so they are not checked against each other.
    """
    fits = [_fits(gallery, subject, sample) for sample in samples]
    if False in fits and True not in fits:
        return Fit(set(range(len(samples))), False)  # all of them are one other person's
    by_trait = defaultdict(list)
    for place, sample in enumerate(samples):
        if sample.position or about(sample.modality).per_person == 1:
            by_trait[sample.modality, sample.position].append(place)
    earlier = {(sample.modality, sample.position) for sample in gallery.samples_of(subject)}
    misfits: set[int] = set()
    for trait, places in by_trait.items():
        shelf = gallery.shelves[trait[0]]
        templates = shelf.matcher.stack([samples[place].template for place in places])
        groups = [[places[n] for n in g] for g in alike_groups(shelf, templates)]
        fitting = [group for group in groups if any(fits[place] for place in group)]
        if not fitting and trait not in earlier:
            fitting = groups[:1]
        misfits.update(place for group in groups if group not in fitting for place in group)
    return Fit(misfits, True in fits)


def surplus(gallery: Gallery, subject: int, samples: Sequence[Extracted]) -> set[int]:
    """The places of the samples that would give the subject more fingers or palms than anyone has.

    Samples with a position, and those like the subject's earlier ones, stand. Of the other groups
    the largest stand, but none that is no larger than one which is left out.
    """
    places: set[int] = set()
    for modality in {sample.modality for sample in samples}:
        new = [place for place, sample in enumerate(samples) if sample.modality == modality]
        every = [samples[place] for place in new]
        every += [one for one in gallery.samples_of(subject) if one.modality == modality]
        limit, shelf = about(modality).per_person, gallery.shelves[modality]
        if not limit or len(every) <= limit or all(samples[place].position for place in new):
            continue
        taken: set[object] = set()
        free = []
        for group in alike_groups(shelf, shelf.matcher.stack([one.template for one in every])):
            positions: set[object] = {every[n].position for n in group if every[n].position}
            if positions or group.max() >= len(new):
                taken |= positions or {int(group[0])}
            else:
                free.append(group)
        room = max(limit - len(taken), 0)
        largest_left_out = len(free[room]) if len(free) > room else 0
        places.update(new[n] for group in free if len(group) <= largest_left_out for n in group)
    return places


def _fits(gallery: Gallery, subject: int, sample: Extracted) -> bool | None:
    """None if the subject has nothing to compare the sample with."""
    evidence = weigh(group_traits(gallery, [sample]), np.array([subject]))
    calibration = gallery.shelves[sample.modality].calibration
    if not (len(evidence.subjects) and calibration.trusted):
        return None
    return not clearly_different(calibration, evidence.fused[0], evidence.qualities[0, 0])


def find_matches(gallery: Gallery, samples: Sequence[Extracted], size: int) -> Check:
    """Whoever a default search among `size` subjects would name, or put to a reviewer."""
    shelves = gallery.shelves
    usable = [
        s for s in samples if s.modality not in shelves or shelves[s.modality].calibration.trusted
    ]
    if not (usable and len(gallery)):
        return Check([])
    answer = search(gallery, usable, SearchOptions(), size=size)
    named = [found for found in answer.ranking if found.named]
    if answer.code != Reason.PLACEHOLDER:
        matches = [Match(found, _likeness(found, answer), answer) for found in named]
        return Check(matches, answer.not_compared)
    # One holder stands for them all. The person's own samples may still be someone's.
    subjects = np.array([found.subject for found in named])
    own = [
        s for s in usable if not any(len(holders(t, subjects)) for t in group_traits(gallery, [s]))
    ]
    rest = find_matches(gallery, own, size) if len(own) < len(usable) else Check([])
    return Check([*rest.matches, Match(named[-1], Likeness.LIKELY, answer)], rest.not_compared)


def _likeness(found: Ranked, answer: Answer) -> Likeness:
    """One trait is enough: someone who enrolls twice may bring another person's photo.

    A held sample is likely under the wrong id, and must not keep its owner from the right one.
    """
    passes = max(found.score, *found.traits.values()) >= answer.threshold
    return Likeness.LIKELY if passes and answer.code != Reason.HELD_SAMPLE else Likeness.POSSIBLE
