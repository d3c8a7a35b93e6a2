"""Builds a new index generation."""

from ...biometrics.errors import TooLittleDataError
from .. import fitting
from ..fitting import Pool
from ..items import Item
from ..requests import BuildIndex
from ..results import Indexed
from ..work import Work


def run(work: Work, request: BuildIndex) -> None:
    fitting.calibrate_where_due(work)
    if request.settings is None:
        fitting.refit_stale(work)
        work.finish(Indexed(fitting.build_indexes(work, fitting.indexes_due(work)), []))
        return
    fitted, modalities = work.resident.fitted(), fitting.count_samples(work)
    if not modalities:
        raise TooLittleDataError("the gallery has nothing to index; enroll first")
    pooled: dict[str, list[Item]] = {}
    rejected = []
    for item in map(fitted.checked, work.all_items()):
        if item.error:
            rejected.append(item.rejection)
        else:
            pooled.setdefault(item.modality, []).append(item.without_crop())
    if work.job.chunks and not pooled.keys() & modalities.keys():
        cause = f"; {rejected[0].file}: {rejected[0].error}" if rejected else ""
        raise TooLittleDataError(f"the references hold no usable {' or '.join(modalities)}{cause}")
    pools = {
        modality: Pool(
            fitted.matcher(modality).stack([item.template for item in items]),
            [item.subject or "" for item in items],
        )
        for modality, items in pooled.items()
    }
    built = fitting.build_indexes(work, dict.fromkeys(modalities, request.settings), pools)
    work.finish(Indexed(built, rejected))
