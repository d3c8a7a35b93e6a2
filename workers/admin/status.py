"""The state of a gallery and its workers."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from ...biometrics.answers import SearchOptions
from ...biometrics.errors import ModelError
from ...storage.database import Connection, Store
from ...storage.ledger import jobs, sweeper, tasks
from ...storage.ledger.jobs import JobState
from ...storage.ledger.sweeper import Worker
from ...storage.register import galleries, samples
from ...storage.register.galleries import GalleryRow
from ...storage.register.models import ModelKind

if TYPE_CHECKING:
    from ..gallery.fitted import Fitted

RECENT_FAILURES = 5
SAMPLED_SUBJECTS = 200
SECOND_TRAIT_BELOW = 0.9  # of searches settled without review


@dataclass(frozen=True)
class ModalityStatus:
    modality: str
    matcher: str
    samples: int
    lacking: int  # subjects who have none
    stale: int  # made by another matcher or version, and so not searched
    indexed: bool


@dataclass(frozen=True)
class Settled:
    """Estimated shares of searches with these traits that need no review, at the default FPIR."""

    traits: list[str]
    enrolled: float
    strangers: float


@dataclass(frozen=True)
class Failure:
    job: str
    kind: str
    error: str


@dataclass(frozen=True)
class Status:
    gallery: str
    subjects: int = 0
    samples: int = 0
    held: int = 0
    workers: int = 0
    encrypted: bool = False
    filter_bank: bool = False
    modalities: list[ModalityStatus] = field(default_factory=list)
    settled: list[Settled] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    worker_list: list[Worker] = field(default_factory=list)
    queues: dict[str, int] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)


def read_status(store: Store, gallery: str) -> Status:
    with store.read() as db:
        workers = sweeper.workers(db)
        failed = jobs.latest(db, RECENT_FAILURES, JobState.FAILED)
        status = Status(
            gallery,
            workers=sum(worker.problem is None for worker in workers),
            encrypted=bool(store.key),
            worker_list=workers,
            queues=tasks.depths(db),
            failures=[Failure(job.id, job.kind, job.error or "") for job in failed],
        )
        row = galleries.find(db, gallery)
        if row is None or not row.subjects:
            return replace(status, advice=["The gallery is empty; see `idsieve enroll --help`."])
        total, held = sum(galleries.tallies(db, row.id).values()), samples.count_held(db, row.id)
        status = replace(status, subjects=row.subjects, samples=total, held=held)
        try:
            return _with_matchers(db, row, status)
        except ModelError as error:
            return replace(status, advice=[str(error)])


def _usual_traits(db: Connection, row: GalleryRow, modalities: list[str]) -> list[str]:
    """Each modality, and again if most subjects have it in two positions."""
    drawn = range(0, row.subjects, -(-row.subjects // SAMPLED_SUBJECTS))
    enrolled = {(s.modality, s.subject, s.position) for s in samples.of_subjects(db, row.id, drawn)}
    positions = Counter((modality, subject) for modality, subject, place in enrolled if place)
    twice = Counter(modality for (modality, _), count in positions.items() if count > 1)
    owners = len({subject for _, subject, _ in enrolled})
    return sorted(modalities + [name for name, count in twice.items() if 2 * count > owners])


def _with_matchers(db: Connection, row: GalleryRow, status: Status) -> Status:
    from ...biometrics.fusion.forecast import settled_share
    from ..gallery.fitted import Fitted

    fitted, counts = Fitted.read(db, row.name), galleries.tallies(db, row.id)
    modalities = []
    for name, matcher in sorted(fitted.matchers.items()):
        if total := sum(count for (modality, _), count in counts.items() if modality == name):
            stale = total - counts.get((name, matcher.stamp), 0)
            indexed = fitted.encoder(name) is not None
            lacking = row.subjects - samples.count_owners(db, row.id, name)
            modalities.append(ModalityStatus(name, matcher.stamp, total, lacking, stale, indexed))
    names = [one.modality for one in modalities]
    settled = []
    usual = _usual_traits(db, row, names)
    for traits in [[name] for name in names] + [usual] * (len(usual) > 1):
        calibrations = list(map(fitted.calibration, traits))
        enrolled, strangers = settled_share(calibrations, row.subjects, SearchOptions().fpir)
        if any(traits == [one.modality] and (one.lacking or one.stale) for one in modalities):
            strangers = 0  # someone cannot be compared, so nobody can be ruled out
        settled.append(Settled(traits, round(enrolled, 3), round(strangers, 3)))
    bank = fitted.model(ModelKind.FILTER_BANK) is not None
    status = replace(status, filter_bank=bank, modalities=modalities, settled=settled)
    return replace(status, advice=_matcher_advice(fitted) + _advice(status))


def _matcher_advice(fitted: "Fitted") -> list[str]:
    advice = []
    for modality, matcher in fitted.matchers.items():
        if matcher.successor and fitted.row.keep_images:
            advice.append(
                f"{matcher.successor} recognises far more people than {matcher.name}. Move to it"
                f" with `idsieve reextract --matcher {matcher.successor}`, while searches go on."
            )
        if lack := matcher.lacks():
            advice.append(f"No new {modality} can be read: {lack}.")
        if not fitted.calibration(modality).trusted:
            advice.append(
                f"Nothing is known yet of {matcher.name}'s scores, so its searches end in review;"
                " see `idsieve calibrate --help`."
            )
    return advice


def _advice(status: Status) -> list[str]:
    advice = []
    if stale := sum(one.stale for one in status.modalities):
        advice.append(f"{stale} samples are not searched until you run `idsieve reextract`.")
    if status.held:
        advice.append(f"{status.held} samples are held; see `idsieve subject list --held`.")
    lacking = {own.modality: own.lacking for own in status.modalities if own.lacking}
    for name, count in lacking.items():
        advice.append(
            f"{count} subjects have no {name}, so a {name} alone never gives no_match;"
            f" see `idsieve subject list --without {name}`."
        )
    for one in (one for one in status.settled if one.traits[0] not in lacking):
        if len(one.traits) == 1 and min(one.enrolled, one.strangers) < SECOND_TRAIT_BELOW:
            advice.append(
                f"At this size one {one.traits[0]} often needs review: a second trait is needed."
            )
    return advice
