"""Decides what becomes of each new sample: rejected, enrolled already, held, or searchable."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ...biometrics.answers import Ranked
from ...biometrics.samples import Extracted, Rejected
from ...biometrics.search.enrollment import Likeness, check_fit, find_matches
from ...biometrics.search.gallery import Gallery
from ...storage.database import Connection
from ...storage.register import galleries, samples, subjects
from ...storage.register.samples import StoredSample
from ..dispatch.chunks import Parts, by_subject
from ..dispatch.work import Work
from ..requests import Duplicates
from ..results import Duplicate, Enrolled
from .fitted import Fitted
from .resident import read_subject

MISFIT = "it does not look like the subject's other samples"
UNCHECKED = "the subject's templates need `idsieve reextract`, so it could not be checked"


@dataclass
class Enrollee:
    """One subject of a chunk, and what the checks make of their samples."""

    name: str
    origin: int | None = None  # the subject of that id, if there is one
    number: int | None = None  # the same, or the one that it was merged into
    new: list[Extracted] = field(default_factory=list)
    # By place in `new`: the same file as it was enrolled before, and why a sample is held.
    replaced: dict[int, StoredSample] = field(default_factory=dict)
    held: dict[int, str] = field(default_factory=dict)
    earlier: list[Extracted] = field(default_factory=list)
    stale: set[str] = field(default_factory=set)  # modalities with only outdated templates
    recognised: bool = False  # a new sample matches an earlier one, or is the same file
    refused: bool = False

    @property
    def searchable(self) -> list[Extracted]:
        return [item for n, item in enumerate(self.new) if n not in self.held]


def sort_out(
    db: Connection, fitted: Fitted, items: list[Extracted | Rejected], outcome: Enrolled
) -> Iterator[Enrollee]:
    """Set aside what is rejected or enrolled already."""
    gallery = fitted.row.id
    extracted, rejected = Parts.of(items)
    outcome.rejected += rejected
    for name, own in by_subject(extracted).items():
        enrollee, stored = Enrollee(name), []
        if subject := subjects.find(db, gallery, name):
            enrollee.origin = subject.number
            enrollee.number = subjects.keeper(db, gallery, subject).number
            stored = samples.of_subjects(db, gallery, [enrollee.number])
        by_file, taken = {(one.modality, one.digest): one for one in stored}, set()
        for item in own:
            key = item.modality, item.digest
            before = by_file.get(key)
            if key in taken or (before and _is_unchanged(db, item, before)):
                outcome.unchanged += 1
            elif isinstance(checked := fitted.checked(item), Rejected):
                outcome.rejected.append(checked)
            else:
                if before:
                    enrollee.replaced[len(enrollee.new)] = before
                enrollee.new.append(item)
            taken.add(key)
        if enrollee.new and enrollee.number is not None:
            _add_earlier(db, fitted, enrollee, enrollee.number, stored)
        if enrollee.new:
            yield enrollee


def _is_unchanged(db: Connection, item: Extracted, before: StoredSample) -> bool:
    """The same file with a corrected position, resolution or choice of face replaces its sample."""
    same_template = item.template in (b"", samples.template(db, before.id))
    return same_template and item.stamp == before.stamp and item.position in (None, before.position)


def _add_earlier(
    db: Connection, fitted: Fitted, enrollee: Enrollee, number: int, stored: list[StoredSample]
) -> None:
    going = {samples.template(db, one.id) for one in enrollee.replaced.values()}
    current = read_subject(db, fitted, number)
    enrollee.earlier = [one for one in current if one.template not in going]
    enrollee.stale = {one.modality for one in stored if not one.held}
    enrollee.stale -= {one.modality for one in current}


def hold_misfits(fitted: Fitted, enrollees: list[Enrollee]) -> None:
    chunk = _empty_gallery(fitted, enrollees)
    for number, enrollee in enumerate(enrollees):
        chunk.put_subject(number, [s for s in enrollee.earlier if s.modality in chunk.shelves])
        fit = check_fit(chunk, number, enrollee.new)
        vouched = {place for place, before in enrollee.replaced.items() if not before.held}
        enrollee.recognised = fit.recognised or bool(vouched)
        enrollee.held = dict.fromkeys(sorted({*fit.misfits, *enrollee.replaced} - vouched), MISFIT)
        if not enrollee.recognised and any(
            item.modality in enrollee.stale for item in enrollee.new
        ):
            enrollee.held = dict.fromkeys(range(len(enrollee.new)), UNCHECKED) | enrollee.held


def check_duplicates(
    work: Work, fitted: Fitted, enrollees: list[Enrollee], policy: Duplicates, outcome: Enrolled
) -> None:
    """Search for each subject in the gallery, and among those before them in the chunk."""
    db, before = work.store.db, _empty_gallery(fitted, enrollees)
    counts = galleries.tallies(db, fitted.row.id)
    outdated = {name for name, stamp in counts if stamp != fitted.matcher(name).stamp}
    for place, enrollee in enumerate(enrollees):
        probe, size = enrollee.searchable, fitted.row.subjects + place
        with work.resident.current() as (gallery, _):
            found = _named(db, fitted, enrollee, find_matches(gallery, probe, size))
        found += [
            (enrollees[one.subject].name, one, how)
            for one, how in find_matches(before, probe, size)
        ]
        likely, possible = (
            [
                Duplicate(enrollee.name, name, one.score, one.traits)
                for name, one, how in found
                if how == kind
            ]
            for kind in (Likeness.LIKELY, Likeness.POSSIBLE)
        )
        blind = enrollee.number is None and any(one.modality in outdated for one in probe)
        if likely and enrollee.number is not None and not enrollee.recognised:
            # Nothing says that they are this subject's, and they are someone else's.
            reason = f"it looks like subject {likely[0].other}"
            enrollee.held = dict.fromkeys(range(len(enrollee.new)), reason)
            continue
        outcome.duplicates += likely
        outcome.possible += possible
        outcome.unchecked += blind
        if policy == Duplicates.REFUSE and (likely or blind):
            enrollee.refused = True
            reason = "duplicates cannot be ruled out until you run `idsieve reextract`"
            if likely:
                reason = f"refused as a likely duplicate of subject {likely[0].other}"
            outcome.rejected += [item.rejected(reason, "duplicate") for item in enrollee.new]
        else:
            before.put_subject(place, probe)


def _empty_gallery(fitted: Fitted, enrollees: list[Enrollee]) -> Gallery:
    return fitted.new_gallery(item.modality for one in enrollees for item in one.new)


def _named(
    db: Connection, fitted: Fitted, enrollee: Enrollee, found: list[tuple[Ranked, Likeness]]
) -> list[tuple[str, Ranked, Likeness]]:
    """Without the subject themselves, and those recorded as other people."""
    if not found:
        return []
    others = subjects.by_number(db, fitted.row.id, [one.subject for one, _ in found])
    if enrollee.number is not None:
        known = subjects.distinct_from(db, fitted.row.id, enrollee.number) | {enrollee.number}
        others = {number: other for number, other in others.items() if number not in known}
    return [(others[one.subject].name, one, how) for one, how in found if one.subject in others]
