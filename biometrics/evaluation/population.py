"""Labelled samples, sorted into people. The first sample of each trait is the one enrolled."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random

import numpy as np

from ..arrays import Owners, Rows, Templates
from ..matchers.base import Matcher
from ..samples import Extracted
from ..search.gallery import Batch, Gallery


@dataclass
class Person:
    group: str | None = None
    traits: dict[tuple[str, str | None], list[bytes]] = field(default_factory=dict)
    doubts: dict[bytes, str | None] = field(default_factory=dict)  # by template

    def probes(self, modalities: Collection[str], enrolled: bool) -> list[list[Extracted]]:
        """Probes of one sample of each trait. No sample is used twice, or against itself."""
        spare = {
            trait: templates[enrolled:]
            for trait, templates in self.traits.items()
            if trait[0] in modalities and len(templates) > enrolled
        }
        return [
            [
                Extracted(*trait, one, doubt=self.doubts[one])
                for trait, one in zip(spare, templates, strict=True)
            ]
            for templates in zip(*spare.values(), strict=False)
        ]

    def samples(self, modality: str) -> list[bytes]:
        """The samples of the position that has most."""
        mine = (templates for trait, templates in self.traits.items() if trait[0] == modality)
        return max(mine, key=len, default=[])


class Population:
    """People are numbered in a random order, so any run of numbers is a fair sample."""

    def __init__(self, samples: Sequence[Extracted], matchers: Mapping[str, Matcher]) -> None:
        by_id: dict[str, Person] = {}
        self.counts: Counter[str] = Counter()  # samples of each modality
        for sample in samples:
            person = by_id.setdefault(sample.subject, Person())
            person.group = person.group or sample.group
            templates = person.traits.setdefault((sample.modality, sample.position), [])
            if sample.template not in templates:  # a copy would match its original perfectly
                templates.append(sample.template)
                person.doubts[sample.template] = sample.doubt
                self.counts[sample.modality] += 1
        listed = list(by_id.values())
        self.people = [listed[n] for n in np.random.default_rng(0).permutation(len(listed))]
        # Early samples are often from the visit of enrollment, and must not be the only probes.
        for number, person in enumerate(self.people):
            for templates in person.traits.values():
                if len(templates) > 2:
                    templates[1:] = Random(number).sample(templates[1:], len(templates) - 1)
        self.matchers = {modality: matchers[modality] for modality in sorted(self.counts)}

    def __len__(self) -> int:
        return len(self.people)

    def scenarios(self) -> dict[str, tuple[str, ...]]:
        """Each modality alone, then all together if anybody has several."""
        groups: list[tuple[str, ...]] = [(modality,) for modality in self.matchers]
        if any(len({trait[0] for trait in person.traits}) > 1 for person in self.people):
            groups.append(tuple(self.matchers))
        return {" + ".join(group): group for group in groups}

    def stack(self, modality: str, numbers: Iterable[int], part: slice) -> tuple[Templates, Owners]:
        """That part of each of these people's samples, and whose each is."""
        rows = [(t, n) for n in numbers for t in self.people[n].samples(modality)[part]]
        templates = self.matchers[modality].stack([template for template, _ in rows])
        return templates, np.array([number for _, number in rows], np.int32)

    def having(self, modalities: Collection[str], samples: int) -> list[int]:
        """The people with at least so many samples of one position, in each of the modalities."""
        return [
            number
            for number, person in enumerate(self.people)
            if all(len(person.samples(modality)) >= samples for modality in modalities)
        ]

    def enroll(self, numbers: Rows) -> Gallery:
        rows: dict[str, list[tuple[bytes, int, str | None]]] = {}
        for number in numbers.tolist():
            for (modality, position), templates in self.people[number].traits.items():
                rows.setdefault(modality, []).append((templates[0], number, position))
        batches = {}
        for modality, listed in rows.items():
            firsts, owners, positions = zip(*listed, strict=True)
            stacked = self.matchers[modality].stack(firsts)
            batches[modality] = Batch(stacked, np.array(owners, np.int32), list(positions))
        gallery = Gallery(self.matchers.values())
        gallery.remove(np.array([len(self) - 1]))  # so that it may be asked about any number
        gallery.put(numbers, batches)
        return gallery
