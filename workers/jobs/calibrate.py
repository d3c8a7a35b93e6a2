"""Learns a matcher's scores from labelled samples of people who need not be enrolled."""

from contextlib import suppress

from ...biometrics.errors import TooLittleDataError
from ...biometrics.fusion.own_prior import fit_prior
from ...biometrics.samples import Extracted
from ...storage.register import galleries, models
from ...storage.register.models import ModelKind
from ..dispatch.chunks import Parts
from ..dispatch.work import Work
from ..gallery.calibrations import calibrate
from ..gallery.fitted import to_bytes
from ..gallery.fitting import count_samples, describe, drop_retired
from ..requests import Calibrate
from ..results import Calibrated, CalibratedTrait


def run(work: Work, request: Calibrate) -> None:
    fitted, specs = work.resident.fitted(), work.home.matcher_specs(work.job)
    extracted, rejected = Parts.of(map(fitted.checked, work.all_samples()))
    if not extracted:
        cause = f"; {rejected[0].file}: {rejected[0].error}" if rejected else ""
        raise TooLittleDataError(f"there is no usable sample to calibrate with{cause}")
    by_trait: dict[str, list[Extracted]] = {}
    for item in extracted:
        by_trait.setdefault(item.modality, []).append(item)
    priors, traits = {}, []
    for modality, items in by_trait.items():
        matcher = fitted.matcher(modality)
        templates = matcher.stack([item.template for item in items])
        people = [f"{item.subject}\n{item.position}" for item in items]
        priors[matcher], *counts = fit_prior(matcher, templates, people)
        traits.append(CalibratedTrait(matcher.stamp, *counts))
    with work.commit() as db:
        for matcher, prior in priors.items():  # a few numbers, which hold nothing of anyone
            galleries.choose_matchers(
                db, fitted.row.id, {matcher.modality: specs[matcher.modality]}
            )
            model = describe(work, ModelKind.PRIOR, matcher.modality, matcher.stamp)
            models.make_live(db, models.begin(db, model, to_bytes(prior.arrays()), []))
    for modality in by_trait.keys() & count_samples(work).keys():
        with suppress(TooLittleDataError):  # all of its samples are held
            calibrate(work, modality)
    drop_retired(work)
    work.finish(Calibrated(traits, rejected))
