"""What fitting any model to a gallery takes: drawing samples, and storing it erasably."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ...biometrics.arrays import Owners, Rows, Templates
from ...biometrics.errors import TooLittleDataError
from ...biometrics.matchers.base import Matcher
from ...storage import vault
from ...storage.database import Connection
from ...storage.register import galleries, models, samples, subjects
from ...storage.register.models import Model, ModelKind, ModelState
from ..dispatch.work import Work
from ..requests import to_json
from .fitted import to_bytes
from .resident import read_batch

T = TypeVar("T")


class DisturbedError(Exception):
    """A sample of the fit was erased, or another model took its place, so it starts again."""


@dataclass(frozen=True)
class Drawn:
    """The samples of some subjects, in the order of enrollment."""

    ids: list[int]
    templates: Templates
    owners: Owners


def count_samples(work: Work) -> dict[str, int]:
    """The samples with a current template, for each modality that has some."""
    fitted = work.resident.fitted()
    counts = galleries.tallies(work.store.db, fitted.row.id)
    keys = [(modality, matcher.stamp) for modality, matcher in fitted.matchers.items()]
    return {key[0]: counts[key] for key in keys if key in counts}


def draw(work: Work, matcher: Matcher, limit: int) -> Drawn:
    """Up to `limit` samples of random subjects: the same subjects for every modality."""
    gallery = work.resident.fitted().row.id
    order = np.random.default_rng(0).permutation(subjects.issued(work.store.db, gallery))
    ids, templates, owners = [], [matcher.stack([])], [np.empty(0, np.int32)]
    for start in range(0, len(order), 256):
        found, batch = read_batch(work.store.db, gallery, order[start:][:256].tolist(), matcher)
        ids += found
        templates.append(batch.templates)
        owners.append(batch.owners)
        if len(ids) >= limit:
            break
    drawn = np.concatenate(owners)[:limit]
    rows = np.argsort(drawn, kind="stable")
    return Drawn([ids[row] for row in rows], np.concatenate(templates)[rows], drawn[rows])


def draw_some(work: Work, matcher: Matcher, limit: int) -> Drawn:
    drawn = draw(work, matcher, limit)
    if not drawn.ids:
        raise TooLittleDataError(f"the gallery has no searchable {matcher.modality} sample")
    return drawn


def drop_retired(work: Work) -> None:
    gallery = galleries.get(work.store.db, work.job.gallery).id
    for model in models.of_gallery(work.store.db, gallery, ModelState.RETIRED):
        gone = False
        while not gone:
            with work.commit() as db:
                gone = models.drop_some(db, model)


def until_undisturbed(work: Work, attempt: Callable[[], T]) -> T:
    while True:
        try:
            result = attempt()
        except DisturbedError:
            continue
        drop_retired(work)
        return result


def describe(
    work: Work, kind: ModelKind, modality: str, stamp: str, recipe: object = None
) -> Model:
    gallery, size = work.resident.fitted().row.id, count_samples(work).get(modality, 0)
    return Model(0, gallery, kind, modality, stamp, ModelState.BUILDING, size, to_json(recipe))


def begin(
    db: Connection,
    model: Model,
    arrays: Mapping[str, np.ndarray],
    fitted_to: Sequence[int],
    members: Owners | Rows,
    outsiders: Iterable[str] = (),
) -> int:
    """Store a model with the people that it holds something of, so that erasure finds it."""
    if not samples.all_exist(db, fitted_to):
        raise DisturbedError
    family = {n for one in set(members.tolist()) for n in subjects.family(db, model.gallery, one)}
    names = [subject.name for subject in subjects.by_number(db, model.gallery, family).values()]
    return models.begin(db, model, to_bytes(arrays), map(vault.bucket, [*names, *outsiders]))
