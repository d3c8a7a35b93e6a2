"""Fits a gallery's calibrations, as it grows."""

from contextlib import suppress

from ...biometrics.errors import TooLittleDataError
from ...biometrics.fusion.fitting import CALIBRATION_SAMPLES, FEWEST_SUBJECTS, fit_calibration
from ...storage.register import models
from ...storage.register.models import ModelKind
from ..dispatch.work import Work
from .fitting import begin, count_samples, describe, draw_some, until_undisturbed

# A calibration is refitted at this growth. While it is small, it changes fast and costs little.
GROWTH, SMALL_GROWTH, SMALL = 1.5, 1.1, 200


def calibrate(work: Work, modality: str) -> None:
    def attempt() -> None:
        fitted = work.resident.fitted()
        matcher, prior = fitted.matchers[modality], fitted.prior(modality)
        drawn = draw_some(work, matcher, CALIBRATION_SAMPLES)
        calibration, held = fit_calibration(matcher, drawn.templates, drawn.owners, prior)
        model = describe(work, ModelKind.CALIBRATION, modality, matcher.stamp)
        with work.commit() as db:
            id = begin(db, model, calibration.arrays(), drawn.ids, drawn.owners[held])
            models.make_live(db, id)

    until_undisturbed(work, attempt)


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
