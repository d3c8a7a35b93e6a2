"""A gallery's matchers and live models, read from the store and kept while they stay live."""

import io
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from ...biometrics.errors import BadSampleError
from ...biometrics.fusion.calibration import Calibration, shipped
from ...biometrics.fusion.trained_bank import TrainedBank
from ...biometrics.index.encoder import Encoder
from ...biometrics.matchers.base import Matcher
from ...biometrics.matchers.registry import load_matcher
from ...biometrics.modalities import DEFAULT_MATCHERS
from ...biometrics.samples import Extracted, Rejected, Sample
from ...biometrics.search.gallery import Gallery
from ...storage.database import Connection
from ...storage.register import galleries, models
from ...storage.register.galleries import GalleryRow
from ...storage.register.models import Model, ModelKind, ModelState

Loaded: TypeAlias = dict[tuple[str, str], tuple[Model, Any]]  # by kind and modality

_CLASSES: dict[str, Any] = {
    ModelKind.INDEX: Encoder,
    ModelKind.FILTER_BANK: TrainedBank,
}


def to_bytes(arrays: Mapping[str, np.ndarray]) -> bytes:
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **arrays)
    return file.getvalue()


def _decode(model: Model, arrays: Mapping[str, np.ndarray]) -> Any:
    if model.kind in (ModelKind.CALIBRATION, ModelKind.PRIOR):
        return Calibration.from_arrays(arrays, model.stamp)
    return _CLASSES[model.kind].from_arrays(arrays)


def joint_stamp(matchers: Iterable[Matcher]) -> str:
    return "\n".join(sorted(matcher.stamp for matcher in matchers))


@dataclass(frozen=True)
class Fitted:
    row: GalleryRow
    matchers: dict[str, Matcher]  # of the modalities that the gallery has used or chosen
    live: Loaded  # those fitted to these matchers' templates

    @classmethod
    def read(cls, db: Connection, gallery: str, cache: Loaded | None = None) -> "Fitted":
        """`cache` keeps the newest of each model, so that it is decoded once."""
        row, cache = galleries.get(db, gallery), {} if cache is None else cache
        matchers = {modality: load_matcher(spec) for modality, spec in row.matchers.items()}
        stamps = {matcher.stamp for matcher in matchers.values()}
        live = {}
        for model in models.of_gallery(db, row.id, ModelState.LIVE):
            if not stamps.issuperset(model.stamp.splitlines()):
                continue
            key = model.kind, model.modality
            if key in cache and cache[key][0] == model:
                live[key] = cache[key]
                continue
            with np.load(io.BytesIO(models.data(db, model.id))) as arrays:
                live[key] = model, _decode(model, dict(arrays))
            if key not in cache or cache[key][0].id < model.id:
                cache[key] = live[key]
        return cls(row, matchers, live)

    def matcher(self, modality: str) -> Matcher:
        return self.matchers.get(modality) or load_matcher(DEFAULT_MATCHERS[modality])

    def checked(self, sample: Extracted | Rejected) -> Extracted | Rejected:
        """The sample for the gallery as it is now, whose matcher may have changed meanwhile."""
        if isinstance(sample, Rejected):
            return sample
        matcher = self.matcher(sample.modality)
        if sample.template and sample.stamp == matcher.stamp:
            return sample
        if sample.crop:
            with suppress(BadSampleError):
                made = matcher.extract(Sample(sample.crop, kept=True))
                new = replace(sample, template=made.template, stamp=matcher.stamp)
                return replace(new, quality=made.quality, doubt=sample.doubt or made.doubt)
        return sample.rejected("the gallery changed while it waited; submit it again", "changed")

    def model(self, kind: ModelKind, modality: str = "") -> Model | None:
        return self.live.get((kind, modality), (None, None))[0]

    def encoder(self, modality: str) -> Encoder | None:
        return self._value(ModelKind.INDEX, modality)

    def calibration(self, modality: str) -> Calibration:
        return self._value(ModelKind.CALIBRATION, modality) or self.prior(modality)

    def prior(self, modality: str) -> Calibration:
        return self._value(ModelKind.PRIOR, modality) or shipped(self.matcher(modality))

    def _value(self, kind: ModelKind, modality: str) -> Any:
        return self.live.get((kind, modality), (None, None))[1]

    def equip(self, gallery: Gallery) -> Gallery:
        """Give an in-memory gallery the live calibrations and filter bank."""
        for modality, shelf in gallery.shelves.items():
            shelf.calibration = self.calibration(modality)
        gallery.filter_bank = self._value(ModelKind.FILTER_BANK, "")
        return gallery

    def new_gallery(self, modalities: Iterable[str]) -> Gallery:
        return self.equip(Gallery(map(self.matcher, set(modalities))))
