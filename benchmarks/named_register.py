"""A large register of generated people with fields and open cases, written by the storage code."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from idsieve.biometrics.answers import Ranked
from idsieve.storage.database import Store
from idsieve.storage.protection import audit
from idsieve.storage.register import fields, galleries
from idsieve.workers.cases.opening import Opener
from tests.support import datasets
from tests.support.deployment import Node

from .galleries import PAGE, add_subjects, face_templates, scratch_node

SUBJECTS, CASES = 10**6, 10_000
_SYLLABLES = [start + vowel for start in "bdfghklmnprstvwyz" for vowel in "aeiou"]


def fields_of(numbers: range) -> dict[int, dict[str, str]]:
    """A name of random syllables, a date of birth and one of 40 sites."""
    random = np.random.default_rng(numbers.start)
    syllables = random.choice(_SYLLABLES, (len(numbers), 7)).tolist()
    days = np.datetime64("1940-01-01") + random.integers(0, 30_000, len(numbers))
    return {
        number: {
            "name": f"{''.join(own[:3])} {''.join(own[3:])}".title(),
            "born": str(day),
            "site": f"Site {number % 40}",
        }
        for number, own, day in zip(numbers, syllables, days, strict=True)
    }


@contextmanager
def named_register() -> Iterator[Node]:
    """A scratch copy. Each subject has one synthetic face, and no picture."""
    kept = datasets.CACHE / f"named-register-{SUBJECTS}"
    with scratch_node() as node:
        if kept.exists():
            shutil.copytree(kept, node.store)
        else:
            _fill(node.store)
            shutil.copytree(node.store, kept)
        yield node


def _fill(folder: Path) -> None:
    with Store(folder, create=True) as store:
        row = galleries.get(store.db, "default")
        for start in range(0, SUBJECTS, PAGE):
            numbers = range(start, min(start + PAGE, SUBJECTS))
            faces = {("face", None): face_templates(len(numbers), start)}
            add_subjects(store, [f"N-{number:07}" for number in numbers], faces)
            with store.write() as db:
                fields.change(db, row.id, fields_of(numbers))
                audit.record_subjects(db, "benchmark", "enroll", row, numbers)
        random = np.random.default_rng(0)
        with store.write() as db:
            opener = Opener(db, row, "benchmark")
            for first, second in random.choice(SUBJECTS, (CASES, 2), replace=False).tolist():
                score = round(random.uniform(60, 200), 1)
                opener.duplicate(first, Ranked(second, score, {"face": score}), "likely")
