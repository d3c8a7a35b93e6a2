"""Builds a gallery's index beside the live one, and swaps it in."""

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from ...biometrics.arrays import Templates
from ...biometrics.errors import TooLittleDataError
from ...biometrics.index.encoder import Encoder
from ...biometrics.index.settings import IndexSettings
from ...biometrics.index.training import TRAINING_SAMPLES, fit_encoder
from ...storage.register import models, samples
from ...storage.register.models import Model, ModelKind, ModelState
from ..dispatch.work import Work
from ..requests import BuildIndex
from ..results import IndexBuilt
from .fitting import (
    DisturbedError,
    begin,
    count_samples,
    describe,
    draw_some,
    until_undisturbed,
)

INDEX_FROM = 5000  # samples: about here a shortlist starts to pay for a finger or a palm
CODE_PAGE = 2048

_building = threading.Lock()  # so that simultaneous searches build a missing index once


@dataclass(frozen=True)
class Pool:
    """Samples from outside the gallery, to take references from."""

    templates: Templates
    subjects: list[str]


def build_missing_indexes(work: Work) -> None:
    def missing(modality: str) -> dict[str, IndexSettings]:
        return {} if work.resident.fitted().encoder(modality) else {modality: IndexSettings()}

    with _building:
        for modality in count_samples(work):
            if missing(modality):
                with suppress(TooLittleDataError):  # all of its samples are held
                    build_indexes(work, partial(missing, modality))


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
    work: Work,
    wanted: Callable[[], Mapping[str, IndexSettings]],
    pools: Mapping[str, Pool] | None = None,
) -> list[IndexBuilt]:
    """Build a generation and swap it in, missing no sample.

    If another build goes live first, `wanted` is asked again: what was due may no longer be.
    """

    def live() -> dict[str, Model | None]:
        fitted = work.resident.fitted()
        return {name: fitted.model(ModelKind.INDEX, name) for name in fitted.matchers}

    def attempt() -> list[IndexBuilt]:
        before, settings, counts = live(), wanted(), count_samples(work)
        total = sum(counts.get(modality, 0) for modality in settings)
        builds = [
            _Build(work, name, own, (pools or {}).get(name)) for name, own in settings.items()
        ]
        for build in builds:
            while build.encode_page() == CODE_PAGE:
                if work.job.kind == BuildIndex.kind:
                    work.show_progress(sum(build.encoded for build in builds), total)
        with work.commit() as db:
            overtaken = any(live()[name] not in (None, before.get(name)) for name in settings)
            for build in builds:
                while not overtaken and build.encode_page():
                    pass
                (models.retire if overtaken else models.make_live)(db, build.id)
        if overtaken:
            raise DisturbedError
        return [build.summary() for build in builds]

    return until_undisturbed(work, attempt)


class _Build:
    """One modality's index while its codes are being computed."""

    def __init__(
        self, work: Work, modality: str, settings: IndexSettings, pool: Pool | None
    ) -> None:
        self.work, self.matcher = work, work.resident.fitted().matchers[modality]
        drawn = draw_some(work, self.matcher, TRAINING_SAMPLES)
        self.encoder, held = fit_encoder(
            self.matcher, settings, drawn.templates, drawn.owners, pool.templates if pool else None
        )
        self.model = describe(work, ModelKind.INDEX, modality, self.matcher.stamp, settings)
        outsiders = _chosen_from(pool, self.encoder) if pool else []
        with work.commit() as db:
            arrays = self.encoder.arrays()
            self.id = begin(db, self.model, arrays, drawn.ids, drawn.owners[held], outsiders)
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
                raise DisturbedError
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
