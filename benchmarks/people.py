"""Real people for the decision benchmarks, split into those for settings and those for figures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from idsieve.biometrics.answers import Answer, Decision
from idsieve.biometrics.arrays import Templates
from idsieve.biometrics.fusion.calibration import Calibration
from idsieve.biometrics.fusion.fitting import CALIBRATION_SAMPLES, fit_calibration
from idsieve.biometrics.matchers.base import Matcher
from idsieve.biometrics.samples import Extracted
from idsieve.biometrics.search.gallery import Batch, Gallery
from tests.support import datasets

PROBES = 4  # for one person, at most

Visit = list[Extracted]  # one sample of each trait


@dataclass(frozen=True)
class Person:
    enrolled: Visit | None  # None for someone with a single sample, who is only ever a stranger
    probes: list[Visit]


@dataclass(frozen=True)
class Population:
    matchers: list[Matcher]
    people: list[Person]
    accepted: float  # the share of samples that were not refused


def for_settings(name: str, owners: np.ndarray) -> np.ndarray:
    """Whether settings are fitted on these subjects. Two folders in a row may be one's palms."""
    if name in ("face/lfw", "palm/tongji"):
        return owners // 2 % 2 == 0
    return np.full(len(owners), name in datasets.FVC)


def samples_of(name: str, spec: str | None = None) -> dict[int, list[Extracted]]:
    """Each subject's accepted samples, with their doubts."""
    data, by_owner = datasets.load(name, spec), {}
    for owner, template, file, doubt in zip(
        data.owners.tolist(), data.templates, data.names, data.doubts, strict=True
    ):
        path = str(datasets.DATA / name / file)
        sample = Extracted(
            data.matcher.modality, None, bytes(template), doubt=doubt or None, file=path
        )
        by_owner.setdefault(owner, []).append(sample)
    return by_owner


def population(*names: str, spec: str | None = None, settings: bool = False) -> Population:
    """People enrolled with their first sample, and searched for with their later ones."""
    people, accepted, refused = [], 0, 0
    for name in names:
        data = datasets.load(name, spec)
        accepted, refused = accepted + len(data.owners), refused + len(data.rejected)
        for owner, samples in samples_of(name, spec).items():
            if for_settings(name, np.array([owner]))[0] == settings:
                later = [[sample] for sample in samples[len(samples) // 2 :][:PROBES]]
                people.append(Person(samples[:1] if len(samples) > 1 else None, later))
    return Population([data.matcher], people, accepted / (accepted + refused))


def chimeric(first: Population, second: Population, random: np.random.Generator) -> Population:
    """Each of the second's people with the traits of someone unrelated."""
    returning = [person for person in first.people if person.enrolled]
    people = []
    for own, place in zip(second.people, random.permutation(len(returning)), strict=False):
        other = returning[place]
        probes = [other.probes[n % len(other.probes)] + p for n, p in enumerate(own.probes)]
        people.append(Person([*other.enrolled, *own.enrolled], probes))
    return Population(first.matchers + second.matchers, people, first.accepted * second.accepted)


def enroll(
    matchers: Sequence[Matcher],
    visits: Sequence[Visit],
    padding: Templates | None = None,
    calibration: Calibration | None = None,
) -> Gallery:
    """A gallery as a store would calibrate it. The `padding` is synthetic people of one trait.

    They are nearly all that a fit would draw, so one `calibration` may serve many such galleries.
    """
    gallery, owners = Gallery(matchers), np.arange(len(visits), dtype=np.int32)
    batches = {
        matcher.modality: Batch(matcher.stack([visit[place].template for visit in visits]), owners)
        for place, matcher in enumerate(matchers)
    }
    gallery.put(owners.astype(np.int64), batches)
    if padding is not None:
        more = len(visits) + np.arange(len(padding))
        gallery.put(more, {matchers[0].modality: Batch(padding, more.astype(np.int32))})
    if calibration:
        gallery.shelves[matchers[0].modality].calibration = calibration
    else:
        calibrate(gallery)
    return gallery


def shares(answers: Sequence[Answer]) -> list[float]:
    """The percentages of match, review and no_match."""
    return [100 * np.mean([answer.decision == kind for answer in answers]) for kind in Decision]


def calibrate(gallery: Gallery) -> None:
    for shelf in gallery.shelves.values():
        rows = np.random.default_rng(0).permutation(shelf.rows(None))[:CALIBRATION_SAMPLES]
        rows.sort()
        shelf.calibration, _ = fit_calibration(
            shelf.matcher, shelf.templates[rows], shelf.owners[rows]
        )
