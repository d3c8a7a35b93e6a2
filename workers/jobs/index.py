"""Builds a new index generation."""

from ...biometrics.errors import TooLittleDataError
from ...biometrics.samples import Extracted
from ..dispatch.chunks import Parts
from ..dispatch.work import Work
from ..gallery import fitting
from ..gallery.fitting import Pool
from ..requests import BuildIndex
from ..results import Indexed


def run(work: Work, request: BuildIndex) -> None:
    fitting.calibrate_where_due(work)
    if request.settings is None:
        fitting.refit_stale(work)
        work.finish(Indexed(fitting.build_indexes(work, fitting.indexes_due(work)), []))
        return
    fitted, modalities = work.resident.fitted(), fitting.count_samples(work)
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
    built = fitting.build_indexes(work, dict.fromkeys(modalities, request.settings), pools)
    work.finish(Indexed(built, rejected))
