"""Decides what becomes of each new sample: rejected, enrolled already, held, or searchable."""

from dataclasses import dataclass, field, replace

from ...biometrics.answers import Answer, Ranked, Reason
from ...biometrics.modalities import about
from ...biometrics.samples import Extracted, Rejected
from ...biometrics.search.enrollment import Likeness, Match, check_fit, surplus
from ...biometrics.search.gallery import Gallery
from ...storage.database import Connection
from ...storage.register import samples, subjects
from ...storage.register.samples import StoredSample
from ..dispatch.chunks import Parts, by_subject
from ..results import Duplicate, Enrolled
from .fitted import Fitted
from .resident import read_subject


@dataclass(frozen=True)
class Hold:
    """Why a sample is kept out of searches."""

    code: str
    reason: str
    other: Ranked | None = None  # the subject whose it seems to be


MISFIT = Hold("misfit", "it does not look like the subject's other samples")
OUTDATED = Hold("outdated", "the subject's templates are outdated, so it could not be checked")


@dataclass
class Enrollee:
    """One person of a chunk, and what the checks make of their samples."""

    name: str
    number: int | None = None  # their subject, if they have one
    origins: dict[str, int] = field(default_factory=dict)  # by id, since merged ones may be used
    new: list[Extracted] = field(default_factory=list)
    # By place in `new`: the same file as it was enrolled before, and why a sample is held.
    replaced: dict[int, StoredSample] = field(default_factory=dict)
    held: dict[int, Hold] = field(default_factory=dict)
    earlier: list[Extracted] = field(default_factory=list)
    stale: set[str] = field(default_factory=set)  # modalities with only outdated templates
    recognised: bool = False  # a new sample matches an earlier one, or is the same file
    returning: bool = False  # a file that is in searches under this id came again
    refused: bool = False
    fields: dict[str, dict[str, str]] = field(default_factory=dict)  # that came, by id
    file: str = ""  # the first, for messages

    @property
    def searchable(self) -> list[Extracted]:
        return [sample for place, sample in enumerate(self.new) if place not in self.held]

    def hold_all(self, hold: Hold) -> None:
        self.held = dict.fromkeys(range(len(self.new)), hold)


@dataclass(frozen=True)
class Lookalike:
    of: Enrollee
    other: Enrollee  # one of the chunk, or only the name and number of an enrolled subject
    score: float
    traits: dict[str, float]
    likeness: Likeness
    answer: Answer | None = None  # of the search that found them

    @classmethod
    def found(cls, of: Enrollee, other: Enrollee, match: Match) -> "Lookalike":
        return cls(of, other, match.found.score, match.found.traits, match.likeness, match.answer)

    @property
    def code(self) -> Reason | None:
        return self.answer.code if self.answer else None

    @property
    def pair(self) -> Duplicate:
        pair = Duplicate(self.of.name, self.other.name, self.score, self.traits)
        if self.answer and self.code:
            return replace(
                pair, code=self.code, reason=self.answer.reason, next_step=self.answer.next_step
            )
        return pair

    @property
    def ranked(self) -> Ranked | None:
        """None while the other has no subject."""
        number = self.other.number
        return None if number is None else Ranked(number, self.score, self.traits)


@dataclass
class Admission:
    """A chunk on its way in. Its checks hold for one state of the gallery: `fitted`."""

    fitted: Fitted
    enrollees: list[Enrollee]
    outcome: Enrolled
    unchanged: list[Enrollee]  # those who bring nothing new, but perhaps fields
    lookalikes: list[Lookalike] = field(default_factory=list)

    def empty_gallery(self) -> Gallery:
        return self.fitted.new_gallery(s.modality for one in self.enrollees for s in one.new)


def sort_out(
    db: Connection, fitted: Fitted, given: list[Extracted | Rejected], only_new: bool
) -> Admission:
    """Gather each person's samples, and set aside what is rejected or enrolled already."""
    extracted, rejected = Parts.of(given)
    people: dict[int | str, Enrollee] = {}
    for name, own in by_subject(extracted).items():
        subject = subjects.find(db, fitted.row.id, name)
        if subject and only_new:
            taken = "someone is enrolled under this id already; choose another"
            rejected += [sample.rejected(taken, "id_taken") for sample in own]
            continue
        number = subjects.keeper(db, fitted.row.id, subject).number if subject else None
        enrollee = people.setdefault(name if number is None else number, Enrollee(name, number))
        enrollee.origins |= {name: subject.number} if subject else {}
        enrollee.new += own
        texts = {key: text for key, text in own[0].fields if text}
        enrollee.fields |= {name: texts} if texts else {}
        enrollee.file = own[0].file
    outcome = Enrolled(rejected=rejected)
    for enrollee in people.values():
        _keep_new(db, fitted, enrollee, outcome)
    unchanged = [one for one in people.values() if one.returning and not one.new]
    return Admission(fitted, [one for one in people.values() if one.new], outcome, unchanged)


def _keep_new(db: Connection, fitted: Fitted, enrollee: Enrollee, outcome: Enrolled) -> None:
    number, given, enrollee.new = enrollee.number, enrollee.new, []
    stored = [] if number is None else samples.of_subjects(db, fitted.row.id, [number])
    by_file, taken = {(one.modality, one.digest): one for one in stored}, set()
    for sample in given:
        key = sample.modality, sample.digest
        before = by_file.get(key)
        if key in taken or (before and _is_unchanged(db, sample, before)):
            outcome.unchanged += 1
            enrollee.returning |= bool(before and not before.held)
        elif isinstance(checked := fitted.checked(sample), Rejected):
            outcome.rejected.append(checked)
        else:
            if before:
                enrollee.replaced[len(enrollee.new)] = before
            enrollee.new.append(sample)
        taken.add(key)
    if enrollee.new and number is not None:
        going = {samples.template(db, one.id) for one in enrollee.replaced.values()}
        current = read_subject(db, fitted, number)
        enrollee.earlier = [one for one in current if one.template not in going]
        enrollee.stale = {one.modality for one in stored if not one.held}
        enrollee.stale -= {one.modality for one in current}


def _is_unchanged(db: Connection, sample: Extracted, before: StoredSample) -> bool:
    """The same file with a corrected position, resolution or choice of face replaces its sample."""
    same = sample.stamp == before.stamp and sample.position in (None, before.position)
    return same and sample.template in (b"", samples.template(db, before.id))


def hold_misfits(admission: Admission) -> None:
    """Hold the samples that cannot be their subject's, as under a mistyped id."""
    chunk = admission.empty_gallery()
    for number, enrollee in enumerate(admission.enrollees):
        chunk.put_subject(number, [s for s in enrollee.earlier if s.modality in chunk.shelves])
        fit = check_fit(chunk, number, enrollee.new)
        vouched = {place for place, before in enrollee.replaced.items() if not before.held}
        enrollee.recognised = fit.recognised or bool(vouched)
        if not enrollee.recognised and any(s.modality in enrollee.stale for s in enrollee.new):
            enrollee.hold_all(OUTDATED)
        enrollee.held |= dict.fromkeys({*fit.misfits, *enrollee.replaced} - vouched, MISFIT)
        standing = [place for place in range(len(enrollee.new)) if place not in enrollee.held]
        for place in {standing[n] for n in surplus(chunk, number, enrollee.searchable)} - vouched:
            trait = about(enrollee.new[place].modality)
            many = f"more different {trait.name}s than the {trait.per_person} that a person has"
            enrollee.held[place] = Hold("too_many", f"the id has {many}")
