"""Moves a gallery to another matcher with no gap in service.

The old matcher answers until every sample has its next template. One commit then changes over, so
a move that is killed has changed nothing, and the next one goes on where it stopped.
"""

from itertools import chain

from ...biometrics.kernels.threads import in_parallel
from ...biometrics.matchers.registry import load_matcher
from ...biometrics.samples import Entry, Extracted, Rejected
from ...storage.database import Connection
from ...storage.register import galleries, models, next_templates, samples
from ...storage.register.models import ModelKind, ModelState
from ..dispatch.extraction import extract
from ..dispatch.work import Work
from ..errors import JobError
from ..results import Reextracted

PAGE = 32


def move(work: Work, spec: str) -> None:
    matcher, db = load_matcher(spec), work.store.db
    gallery, modality = work.resident.fitted().row.id, matcher.modality
    counts = galleries.tallies(db, gallery).items()
    total = sum(n for (kind, stamp), n in counts if kind == modality and stamp != matcher.stamp)
    _require_images(work, spec)
    after, done, moved = 0, work.job.done, False
    while not moved:
        page = next_templates.awaiting(db, gallery, modality, matcher.stamp, after, PAGE)
        made = from_kept(work, dict.fromkeys(page, spec))
        with work.commit():
            _stage(db, made)
            after, done = max(page, default=after), done + len(page)
            work.show_progress(done, max(total, done))
            if len(page) < PAGE:
                # Others wait for these few, or a steady flow of enrollments could outrun the move.
                last = next_templates.awaiting(db, gallery, modality, matcher.stamp, after, PAGE)
                if moved := len(last) < PAGE:
                    _stage(db, from_kept(work, dict.fromkeys(last, spec)))
                    _change_over(work, db, spec)
    work.store.empty_wal()


def from_kept(work: Work, specs: dict[int, str]) -> dict[int, Extracted | Rejected]:
    """What each sample's matcher makes of its kept image, for the samples that have one."""
    crops = {id: crop for id in specs if (crop := samples.crop(work.store.db, id))}
    ids = list(crops)

    def one(id: int) -> Extracted | Rejected:
        return extract(Entry("", f"sample {id}", None, data=crops[id]), specs[id], kept=True)

    parts = in_parallel(lambda a, b: list(map(one, ids[a:b])), len(ids))
    return dict(zip(ids, chain(*parts), strict=True))


def outdate_models(db: Connection, gallery: int, modalities: set[str]) -> None:
    """What was fitted to the gallery's old templates is to be fitted again."""
    for model in models.of_gallery(db, gallery, ModelState.LIVE, ModelState.BUILDING):
        if model.kind != ModelKind.PRIOR and (not model.modality or model.modality in modalities):
            models.make_stale(db, model.id)


def _require_images(work: Work, spec: str) -> None:
    fitted, new = work.resident.fitted(), load_matcher(spec)
    old = fitted.matchers.get(new.modality, new)
    count = next_templates.count_without_image(
        work.store.db, fitted.row.id, new.modality, old.stamp
    )
    if count and old.stamp != new.stamp:
        raise JobError(
            f"{count} {new.modality} samples have no kept image, and {new.name} could not find "
            f"those people, so the gallery stays on {old.name}",
            "no_images",
        )


def _stage(db: Connection, made: dict[int, Extracted | Rejected]) -> None:
    for id, item in made.items():
        if isinstance(item, Rejected):
            raise JobError(
                f"the kept image of {item.file} cannot be read ({item.error}), so the gallery "
                "keeps its matcher; delete that sample, enroll its file again, and try again"
            )
        next_templates.add(db, id, item.stamp, item.template, item.quality)


def _change_over(work: Work, db: Connection, spec: str) -> None:
    fitted, matcher = work.resident.fitted(), load_matcher(spec)
    gallery, old = fitted.row.id, fitted.matchers.get(matcher.modality, matcher)
    renewed = next_templates.swap_in(db, gallery, matcher.modality, matcher.stamp)
    if old.stamp != matcher.stamp and (old.modality, old.stamp) in galleries.tallies(db, gallery):
        raise JobError("images were erased or another move ran meanwhile, so nothing was changed")
    galleries.choose_matchers(db, gallery, {matcher.modality: spec})
    if renewed:
        outdate_models(db, gallery, {matcher.modality})
    work.report(db, Reextracted(renewed))
