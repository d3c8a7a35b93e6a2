"""Builds a new index generation."""

from ...biometrics.errors import TooLittleDataError
from ...biometrics.samples import Extracted
from ..dispatch.chunks import Parts
from ..dispatch.work import Work
from ..gallery.calibrations import calibrate_where_due
from ..gallery.fitting import count_samples
from ..gallery.indexes import Pool, build_indexes, indexes_due
from ..gallery.refitting import refit_stale
from ..requests import BuildIndex
from ..results import Indexed


def run(work: Work, request: BuildIndex) -> None:
    calibrate_where_due(work)
    if request.settings is None:
        refit_stale(work)
        work.finish(Indexed(build_indexes(work, lambda: indexes_due(work)), []))
        return
    fitted, modalities = work.resident.fitted(), count_samples(work)
    if not modalities:
        raise TooLittleDataError("the gallery has nothing to index; enroll first")
    extracted, rejected = Parts.of(map(fitted.checked, work.all_samples()))
    pooled: dict[str, list[Extracted]] = {}
    for item in extracted:
        pooled.setdefault(item.modality, []).append(item)
    if work.job.chunks and not pooled.keys() & modalities.keys():
        cause = f"; {rejected[0].file}: {rejected[0].error}" if rejected else ""
        raise TooLittleDataError(f"the references hold no usable {' or '.join(modalities)}{cause}")
    pools = {
        modality: Pool(
            fitted.matcher(modality).stack([item.template for item in items]),
            [item.subject for item in items],
        )
        for modality, items in pooled.items()
    }
    settings = dict.fromkeys(modalities, request.settings)
    work.finish(Indexed(build_indexes(work, lambda: settings, pools), rejected))
