"""Fits calibrations, indexes and filter banks to a gallery, and swaps them in."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

import msgspec
import numpy as np

from ...biometrics.arrays import Owners, Rows, Templates
from ...biometrics.errors import TooLittleDataError
from ...biometrics.fusion.fitting import CALIBRATION_SAMPLES, FEWEST_SUBJECTS, fit_calibration
from ...biometrics.fusion.trained_bank import train_bank
from ...biometrics.index.encoder import Encoder
from ...biometrics.index.settings import IndexSettings
from ...biometrics.index.training import TRAINING_SAMPLES, fit_encoder
from ...biometrics.matchers.base import Matcher
from ...storage import vault
from ...storage.database import Connection
from ...storage.register import galleries, models, samples, subjects
from ...storage.register.models import Model, ModelKind, ModelState
from ..dispatch.work import Work
from ..requests import BuildIndex, to_json
from ..results import IndexBuilt, Trained
from .fitted import joint_stamp, to_bytes
from .resident import read_batch

T = TypeVar("T")

# A calibration is refitted at this growth. While it is small, it changes fast and costs little.
GROWTH, SMALL_GROWTH, SMALL = 1.5, 1.1, 200
INDEX_FROM = 5000  # samples: about here a shortlist starts to pay for a finger or a palm
CODE_PAGE = 2048
BANK_SAMPLES = 6000

_building = threading.Lock()  # so that simultaneous searches build a missing index once


class ErasedMeanwhileError(Exception):
    """Something that a model was being fitted to has been erased, so the fit starts again."""


@dataclass(frozen=True)
class Drawn:
    """The samples of some subjects, in the order of enrollment."""

    ids: list[int]
    templates: Templates
    owners: Owners


@dataclass(frozen=True)
class Pool:
    """Samples from outside the gallery, to take references from."""

    templates: Templates
    subjects: list[str]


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


def _draw_some(work: Work, matcher: Matcher, limit: int) -> Drawn:
    drawn = draw(work, matcher, limit)
    if not drawn.ids:
        raise TooLittleDataError(f"the gallery has no searchable {matcher.modality} sample")
    return drawn


def calibrate(work: Work, modality: str) -> None:
    def attempt() -> None:
        matcher = work.resident.fitted().matchers[modality]
        drawn = _draw_some(work, matcher, CALIBRATION_SAMPLES)
        calibration, held = fit_calibration(matcher, drawn.templates, drawn.owners)
        model = _describe(work, ModelKind.CALIBRATION, modality, matcher.stamp)
        with work.commit() as db:
            id = _begin(db, model, calibration.arrays(), drawn.ids, drawn.owners[held])
            models.make_live(db, id)

    _until_undisturbed(work, attempt)


def calibrate_where_due(work: Work) -> None:
    fitted = work.resident.fitted()

    def due_at(modality: str) -> float:
        model = fitted.model(ModelKind.CALIBRATION, modality)
        size = model.fitted_on if model else 0
        return max(FEWEST_SUBJECTS, size * (SMALL_GROWTH if size < SMALL else GROWTH))

    for modality, count in count_samples(work).items():
        if count >= due_at(modality):
            with suppress(TooLittleDataError):
                calibrate(work, modality)


def build_missing_indexes(work: Work) -> None:
    with _building:
        for modality in count_samples(work):
            if work.resident.fitted().encoder(modality) is None:
                with suppress(TooLittleDataError):  # all of its samples are held
                    build_indexes(work, {modality: IndexSettings()})


def indexes_due(work: Work) -> dict[str, IndexSettings]:
    """Where an index starts to pay, or was fitted to a far smaller gallery."""
    fitted, due = work.resident.fitted(), {}
    for modality, count in count_samples(work).items():
        model, encoder = fitted.model(ModelKind.INDEX, modality), fitted.encoder(modality)
        if model is None and count >= INDEX_FROM:
            due[modality] = IndexSettings()
        elif model and encoder and model.fitted_on < min(INDEX_FROM, count / 2):
            due[modality] = encoder.settings
    return due


def build_indexes(
    work: Work, settings: Mapping[str, IndexSettings], pools: Mapping[str, Pool] | None = None
) -> list[IndexBuilt]:
    """Build a generation beside the live one, and swap it in, missing no sample."""

    def attempt() -> list[IndexBuilt]:
        counts = count_samples(work)
        total = sum(counts.get(modality, 0) for modality in settings)
        builds = [
            _Build(work, name, own, (pools or {}).get(name)) for name, own in settings.items()
        ]
        for build in builds:
            while build.encode_page() == CODE_PAGE:
                if work.job.kind == BuildIndex.kind:
                    work.show_progress(sum(build.encoded for build in builds), total)
        with work.commit() as db:
            for build in builds:
                while build.encode_page():
                    pass
                models.make_live(db, build.id)
        return [build.summary() for build in builds]

    return _until_undisturbed(work, attempt)


class _Build:
    """One modality's index while its codes are being computed."""

    def __init__(
        self, work: Work, modality: str, settings: IndexSettings, pool: Pool | None
    ) -> None:
        self.work, self.matcher = work, work.resident.fitted().matchers[modality]
        drawn = _draw_some(work, self.matcher, TRAINING_SAMPLES)
        self.encoder, held = fit_encoder(
            self.matcher, settings, drawn.templates, drawn.owners, pool.templates if pool else None
        )
        self.model = _describe(work, ModelKind.INDEX, modality, self.matcher.stamp, settings)
        outsiders = _chosen_from(pool, self.encoder) if pool else []
        with work.commit() as db:
            arrays = self.encoder.arrays()
            self.id = _begin(db, self.model, arrays, drawn.ids, drawn.owners[held], outsiders)
        self.last = self.encoded = 0

    def encode_page(self) -> int:
        model, matcher = self.model, self.matcher
        page = samples.templates_after(
            self.work.store.db, model.gallery, model.modality, model.stamp, self.last, CODE_PAGE
        )
        ids = [id for id, _ in page]
        codes = self.encoder.encode(matcher, matcher.stack([template for _, template in page]))
        with self.work.commit() as db:
            if models.state_of(db, self.id) != ModelState.BUILDING:
                raise ErasedMeanwhileError
            models.add_codes(db, self.id, zip(ids, map(bytes, codes), strict=True))
        self.last, self.encoded = max(ids, default=self.last), self.encoded + len(ids)
        return len(ids)

    def summary(self) -> IndexBuilt:
        references, size = len(self.encoder.references), self.encoder.code_bytes
        return IndexBuilt(self.model.modality, references, size, self.encoded)


def _chosen_from(pool: Pool, encoder: Encoder) -> list[str]:
    chosen = set(map(bytes, encoder.references))
    rows = zip(pool.subjects, pool.templates, strict=True)
    return [subject for subject, template in rows if bytes(template) in chosen]


def train(work: Work) -> Trained:
    def attempt() -> Trained:
        matchers = work.resident.fitted().matchers
        drawn = {matcher: draw(work, matcher, BANK_SAMPLES) for matcher in matchers.values()}
        labelled = {m: (own.templates, own.owners) for m, own in drawn.items() if own.ids}
        bank, members = train_bank(labelled)
        stamp = joint_stamp(matchers[modality] for modality in bank.bank.modalities)
        model = _describe(work, ModelKind.FILTER_BANK, "", stamp)
        ids = [id for own in drawn.values() for id in own.ids]
        with work.commit() as db:
            models.make_live(db, _begin(db, model, bank.arrays(), ids, members))
        classes = max(filters.shape[1] for filters in bank.bank.filters.values())
        return Trained(list(bank.bank.modalities), classes)

    return _until_undisturbed(work, attempt)


def refit_stale(work: Work) -> bool:
    """Fit again what an erasure or a change of matcher took away. False if there was nothing."""
    gallery = galleries.get(work.store.db, work.job.gallery).id
    unused = models.of_gallery(work.store.db, gallery, ModelState.STALE, ModelState.RETIRED)
    for model in (model for model in unused if model.state == ModelState.STALE):
        try:
            if model.kind == ModelKind.INDEX:
                settings = msgspec.json.decode(model.recipe, type=IndexSettings)
                build_indexes(work, {model.modality: settings})
            elif model.kind == ModelKind.CALIBRATION:
                calibrate(work, model.modality)
            else:
                train(work)
        except TooLittleDataError:
            with work.commit() as db:
                models.retire(db, model.id)
    drop_retired(work)
    return bool(unused)


def drop_retired(work: Work) -> None:
    gallery = galleries.get(work.store.db, work.job.gallery).id
    for model in models.of_gallery(work.store.db, gallery, ModelState.RETIRED):
        gone = False
        while not gone:
            with work.commit() as db:
                gone = models.drop_some(db, model)


def _until_undisturbed(work: Work, attempt: Callable[[], T]) -> T:
    while True:
        try:
            result = attempt()
        except ErasedMeanwhileError:
            continue
        drop_retired(work)
        return result


def _describe(
    work: Work, kind: ModelKind, modality: str, stamp: str, recipe: object = None
) -> Model:
    gallery, size = work.resident.fitted().row.id, count_samples(work).get(modality, 0)
    return Model(0, gallery, kind, modality, stamp, ModelState.BUILDING, size, to_json(recipe))


def _begin(
    db: Connection,
    model: Model,
    arrays: Mapping[str, np.ndarray],
    fitted_to: Sequence[int],
    members: Owners | Rows,
    outsiders: Iterable[str] = (),
) -> int:
    """Store a model with the people that it holds something of, so that erasure finds it."""
    if not samples.all_exist(db, fitted_to):
        raise ErasedMeanwhileError
    family = {n for one in set(members.tolist()) for n in subjects.family(db, model.gallery, one)}
    names = [subject.name for subject in subjects.by_number(db, model.gallery, family).values()]
    return models.begin(db, model, to_bytes(arrays), map(vault.bucket, [*names, *outsiders]))
