"""Cases: questions for a person, with their subjects, their probes and their verdicts."""

import json
import time
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, field
from enum import StrEnum
from typing import Any

from .. import vault
from ..database import Connection
from ..errors import NotFoundError
from .subjects import AMONG

PROBE_SECONDS = 30 * 24 * 3600
_UNSETTLED = "state NOT IN ('settled', 'moot')"


class Kind(StrEnum):
    DUPLICATE = "duplicate"  # are these two subjects one person?
    HELD = "held"  # is this sample its subject's?
    SEARCH = "search"  # is this probe one of the candidates?


class State(StrEnum):
    OPEN = "open"
    WAITING = "waiting"  # for a second opinion
    DISPUTED = "disputed"  # two opinions differ, so a third person decides
    UNSURE = "unsure"  # the last who looked could not tell; anyone may still decide
    SETTLED = "settled"
    MOOT = "moot"  # other verdicts answer it, or another case asks the same


class Verdict(StrEnum):
    SAME = "same"
    DIFFERENT = "different"
    UNSURE = "unsure"


@dataclass(frozen=True)
class Case:
    id: int
    gallery: int
    kind: str
    state: str
    code: str
    words: int | None
    score: float
    sample: int | None
    opened: float
    actor: str
    job: str | None
    claimant: str | None
    claimed_until: float
    verdict: str | None
    kept: int | None  # the subject that "same" named, or one of a pair
    other: int | None  # the one merged into it or told from it, or that a sample came from
    matched_before: float | None

    @property
    def claimed_by(self) -> str | None:
        return self.claimant if self.claimed_until > time.time() else None


@dataclass(frozen=True)
class Party:
    """Rank 0 is the subject in question, whom a search lacks. The rest are candidates."""

    rank: int
    subject: int
    score: float = 0
    traits: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class ProbeSample:
    modality: str
    position: str | None
    stamp: str
    digest: int
    template: bytes
    crop: bytes | None


@dataclass(frozen=True)
class Opinion:
    at: float
    actor: str
    verdict: str
    subject: int | None
    note: str | None
    undone: bool = False


def add(db: Connection, gallery: int, kind: Kind, parties: Sequence[Party], **about: Any) -> int:
    """`about` holds further columns: `code` and `actor` at least."""
    score = max(party.score for party in parties)
    own = {"gallery": gallery, "kind": kind, "state": State.OPEN, "opened": time.time()}
    own |= {"score": score} | about
    query = f"INSERT INTO cases ({', '.join(own)}) VALUES ({', '.join('?' * len(own))})"
    id = db.execute(query, list(own.values())).lastrowid
    rows = [(id, p.rank, gallery, p.subject, p.score, json.dumps(p.traits)) for p in parties]
    db.executemany("INSERT INTO case_subjects VALUES (?, ?, ?, ?, ?, ?)", rows)
    return id


def change(db: Connection, id: int, **columns: Any) -> None:
    query = f"UPDATE cases SET {', '.join(f'{name} = ?' for name in columns)} WHERE id = ?"
    db.execute(query, [*columns.values(), id])


def get(db: Connection, gallery: int, id: int) -> Case:
    query = "SELECT * FROM cases WHERE id = ? AND +gallery = ?"
    if 0 < id < 2**63 and (row := db.execute(query, (id, gallery)).fetchone()):
        return Case(*row)
    raise NotFoundError(f"the gallery has no case {id}; erasing a person erases theirs", "no_case")


def listing(
    db: Connection,
    gallery: int,
    limit: int,
    skip: int = 0,
    kind: str | None = None,
    state: str | None = None,
    claimant: str | None = None,
    free_for: str | None = None,
) -> list[Case]:
    """Unsettled cases, the likeliest first; or settled or moot ones, the latest first.

    `free_for` leaves out those that others have claimed, and those that this person has answered.
    """
    closed = state in (State.SETTLED, State.MOOT)
    source = "cases_by_state" if closed else "cases_by_turn"
    rows = db.execute(
        f"SELECT * FROM cases INDEXED BY {source} WHERE gallery = :gallery"
        f" AND {'state = :state' if closed else _UNSETTLED}"
        " AND kind = coalesce(:kind, kind) AND state = coalesce(:state, state)"
        " AND (:claimant IS NULL OR claimant = :claimant AND claimed_until > :now)"
        " AND (:free IS NULL OR (claimant = :free OR claimed_until <= :now) AND NOT EXISTS ("
        "   SELECT 1 FROM verdicts WHERE id = cases.id AND actor = :free AND NOT undone))"
        f" ORDER BY {'id DESC' if closed else 'score DESC, id'} LIMIT :limit OFFSET :skip",
        {"gallery": gallery, "kind": kind, "state": state, "claimant": claimant, "free": free_for}
        | {"now": time.time(), "limit": limit, "skip": skip},
    )
    return [Case(*row) for row in rows]


def count_unsettled(db: Connection, gallery: int) -> dict[str, int]:
    """By kind."""
    query = "SELECT kind, count(*) FROM cases INDEXED BY cases_by_turn WHERE gallery = ?"
    return dict(db.execute(f"{query} AND {_UNSETTLED} GROUP BY kind", (gallery,)).fetchall())


def about(db: Connection, gallery: int, subjects: Iterable[int]) -> list[Case]:
    """The cases that these subjects are party to, the oldest first."""
    rows = db.execute(
        "SELECT * FROM cases WHERE id IN (SELECT id FROM case_subjects INDEXED BY cases_by_subject"
        f" WHERE gallery = ? AND subject {AMONG}) ORDER BY id",
        (gallery, json.dumps(list(subjects))),
    )
    return [Case(*row) for row in rows]


def of_samples(db: Connection, samples: Iterable[int]) -> list[Case]:
    rows = db.execute(f"SELECT * FROM cases WHERE sample {AMONG}", (json.dumps(list(samples)),))
    return [Case(*row) for row in rows]


def parties(db: Connection, id: int) -> list[Party]:
    query = "SELECT rank, subject, score, traits FROM case_subjects WHERE id = ? ORDER BY rank"
    return [
        Party(rank, n, score, json.loads(traits))
        for rank, n, score, traits in db.execute(query, (id,))
    ]


def keep_probe(db: Connection, id: int, samples: Sequence[ProbeSample], words: list[str]) -> None:
    change(db, id, words=vault.put(db, [json.dumps(words, ensure_ascii=False)])[0])
    for place, sample in enumerate(samples):
        blobs = vault.put(db, [sample.template, sample.crop])
        values = id, place, *astuple(sample)[:4], *blobs, time.time() + PROBE_SECONDS
        db.execute("INSERT INTO case_probes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", values)


def words(db: Connection, case: Case) -> list[str] | None:
    row = db.execute("SELECT data FROM vault WHERE id = ?", (case.words,)).fetchone()
    return row and json.loads(row[0])


def probe(db: Connection, id: int) -> list[ProbeSample]:
    rows = db.execute(
        "SELECT modality, position, stamp, digest, templates.data, crops.data FROM case_probes"
        " JOIN vault AS templates ON templates.id = template"
        " LEFT JOIN vault AS crops ON crops.id = crop"
        " WHERE case_probes.id = ? AND expires > ? ORDER BY place",
        (id, time.time()),
    )
    return [ProbeSample(*row) for row in rows]


def drop_probes(db: Connection, ids: Iterable[int]) -> int:
    query = f"DELETE FROM case_probes WHERE id {AMONG} RETURNING template, crop"
    rows = db.execute(query, (json.dumps(list(ids)),)).fetchall()
    vault.blank(db, [blob for row in rows for blob in row])
    return len(rows)


def drop_probe_images(db: Connection, gallery: int) -> None:
    where = "WHERE crop AND id IN (SELECT id FROM cases WHERE gallery = ?)"
    vault.blank(
        db, [id for (id,) in db.execute(f"SELECT crop FROM case_probes {where}", (gallery,))]
    )
    db.execute(f"UPDATE case_probes SET crop = NULL {where}", (gallery,))


def with_expired_probes(db: Connection) -> list[int]:
    query = "SELECT id FROM case_probes WHERE expires <= ? LIMIT 500"
    return [id for (id,) in db.execute(query, (time.time(),))]


def add_opinion(db: Connection, id: int, opinion: Opinion) -> None:
    values = id, *astuple(opinion)[:4], *vault.put(db, [opinion.note])
    db.execute("INSERT INTO verdicts VALUES (?, ?, ?, ?, ?, ?, 0)", values)


def opinions(db: Connection, id: int) -> list[Opinion]:
    rows = db.execute(
        "SELECT at, actor, verdict, subject, data, undone FROM verdicts"
        " LEFT JOIN vault ON vault.id = note WHERE verdicts.id = ? ORDER BY verdicts.rowid",
        (id,),
    )
    return [Opinion(at, by, said, n, note, bool(undone)) for at, by, said, n, note, undone in rows]


def undo_opinions(db: Connection, id: int) -> None:
    db.execute("UPDATE verdicts SET undone = 1 WHERE id = ?", (id,))


def erase(db: Connection, ids: Iterable[int]) -> None:
    """Remove cases whole, with their probes and notes."""
    ids = list(ids)
    drop_probes(db, ids)
    listed = (json.dumps(ids),)
    db.execute(f"DELETE FROM case_subjects WHERE id {AMONG}", listed)
    for table, blob in (("verdicts", "note"), ("cases", "words")):
        rows = db.execute(f"DELETE FROM {table} WHERE id {AMONG} RETURNING {blob}", listed)
        vault.blank(db, [id for (id,) in rows.fetchall()])


def erase_parties(db: Connection, gallery: int, subjects: Sequence[int]) -> None:
    """Erase these subjects' cases. Another subject's held sample keeps its own, without notes."""
    for case in about(db, gallery, subjects):
        if case.kind != Kind.HELD or parties(db, case.id)[0].subject in subjects:
            erase(db, [case.id])
            continue
        values = case.id, json.dumps(subjects)
        db.execute(f"DELETE FROM case_subjects WHERE id = ? AND subject {AMONG}", values)
        db.execute(f"UPDATE verdicts SET subject = NULL WHERE id = ? AND subject {AMONG}", values)
        notes = db.execute("SELECT note FROM verdicts WHERE id = ?", (case.id,)).fetchall()
        vault.blank(db, [id for (id,) in notes])
