"""Fits again what an erasure or a change of matcher took away."""

from functools import partial

import msgspec

from ...biometrics.errors import TooLittleDataError
from ...biometrics.index.settings import IndexSettings
from ...storage.register import galleries, models
from ...storage.register.models import Model, ModelKind, ModelState
from ..dispatch.work import Work
from .calibrations import calibrate
from .filter_banks import train
from .fitting import drop_retired
from .indexes import build_indexes


def refit_stale(work: Work) -> None:
    gallery = galleries.get(work.store.db, work.job.gallery).id
    for model in models.of_gallery(work.store.db, gallery, ModelState.STALE):
        try:
            if model.kind == ModelKind.INDEX:
                build_indexes(work, partial(_unless_replaced, work, model))
            elif model.kind == ModelKind.CALIBRATION:
                calibrate(work, model.modality)
            else:
                train(work)
        except TooLittleDataError:
            with work.commit() as db:
                models.retire(db, model.id)
    drop_retired(work)


def _unless_replaced(work: Work, index: Model) -> dict[str, IndexSettings]:
    if models.state_of(work.store.db, index.id) != ModelState.STALE:
        return {}
    return {index.modality: msgspec.json.decode(index.recipe, type=IndexSettings)}
