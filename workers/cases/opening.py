"""Opens cases, inside the commit that stores what they are about. No pair is asked twice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...biometrics.answers import Ranked, Reason
from ...biometrics.samples import Extracted
from ...storage.database import Connection
from ...storage.protection import audit
from ...storage.register import cases, subjects
from ...storage.register.cases import Case, Kind, Party, ProbeSample, State
from ...storage.register.galleries import GalleryRow

MAX_CANDIDATES = 5


@dataclass(frozen=True)
class Opener:
    db: Connection
    gallery: GalleryRow
    actor: str
    job: str | None = None

    def duplicate(self, subject: int, other: Ranked, code: str) -> int | None:
        """The case that asks whether two subjects are one person: a new one, if there is none.

        A shared placeholder or a mistyped id says nothing of that, and would invite a wrong merge.
        """
        if code in (Reason.PLACEHOLDER, Reason.HELD_SAMPLE):
            return None
        if asked := between(self.db, self.gallery.id, subject, other.subject):
            return asked[0].id
        parties = [Party(0, subject), Party(1, other.subject, other.score, other.traits)]
        return self._open(Kind.DUPLICATE, parties, code)

    def asked(self, subject: int, other: int) -> Case:
        """The case of these very subjects, for a verdict that comes without a number."""
        db, gallery = self.db, self.gallery.id
        for case in between(db, gallery, subject, other):
            if {party.subject for party in cases.parties(db, case.id)} == {subject, other}:
                return replace(case, state=State.OPEN) if case.state == State.MOOT else case
        parties = [Party(0, subject), Party(1, other)]
        return cases.get(db, gallery, self._open(Kind.DUPLICATE, parties, "asked"))

    def held(self, subject: int, sample: int, code: str, other: Ranked | None = None) -> int:
        others = [Party(1, other.subject, other.score, other.traits)] if other else []
        return self._open(Kind.HELD, [Party(0, subject), *others], code, sample)

    def search(
        self, probe: Sequence[Extracted], ranking: Sequence[Ranked], code: str, words: list[str]
    ) -> int:
        """`words` are the answer's reason and next step. The same files get the same case."""
        db, files = self.db, {sample.digest for sample in probe}
        for case in cases.about(db, self.gallery.id, [ranking[0].subject]):
            if {sample.digest for sample in cases.probe(db, case.id)} == files:
                return case.id
        leaders = enumerate(ranking[:MAX_CANDIDATES], 1)
        id = self._open(
            Kind.SEARCH, [Party(n, r.subject, r.score, r.traits) for n, r in leaders], code
        )
        keep = self.gallery.keep_images
        samples = [
            ProbeSample(
                s.modality, s.position, s.stamp, s.digest, s.template, s.crop if keep else None
            )
            for s in probe
        ]
        cases.keep_probe(db, id, samples, words)
        return id

    def _open(self, kind: Kind, parties: list[Party], code: str, sample: int | None = None) -> int:
        about = {"code": code, "sample": sample, "actor": self.actor, "job": self.job}
        id = cases.add(self.db, self.gallery.id, kind, parties, **about)
        first = [parties[0].subject]
        audit.record_subjects(self.db, self.actor, "case opened", self.gallery, first, f"case {id}")
        return id


def between(db: Connection, gallery: int, first: int, second: int) -> list[Case]:
    """The duplicate cases of two people under any of their ids: settled, then open, then moot."""
    ours, theirs = (
        cases.about(db, gallery, subjects.family(db, gallery, number)) for number in (first, second)
    )
    both = {case.id for case in theirs if case.kind == Kind.DUPLICATE}
    shared = [case for case in ours if case.id in both]
    return sorted(shared, key=lambda case: (case.state != State.SETTLED, case.state == State.MOOT))
