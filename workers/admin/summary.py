"""Counts of enrollments, decisions and cases, by day and by a field. From the audit log."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date, datetime, time

from ...storage.protection import audit
from ..access import Access
from ..callers import Role
from ..validation import known_field

# By action, and whether the event names a subject: a job's own event has its kind for an action.
_COUNTED = {
    ("enroll", True): "enrolled",
    ("match", True): "match",
    ("review", False): "review",
    ("no_match", False): "no_match",
    ("verify: match", True): "verified",
    ("verify: review", True): "not_verified",
    ("verify: no_match", True): "not_verified",
    ("case opened", True): "cases_opened",
    ("verdict: same", True): "cases_settled",
    ("verdict: different", True): "cases_settled",
    ("case reopened", True): "cases_reopened",
}


@dataclass(frozen=True)
class Counts:
    day: str
    value: str | None = None  # of the field, for the subject that the events name
    enrolled: int = 0  # new subjects
    match: int = 0
    review: int = 0
    no_match: int = 0
    verified: int = 0
    not_verified: int = 0
    cases_opened: int = 0
    cases_settled: int = 0
    cases_reopened: int = 0  # each may be settled again


def summarise(access: Access, since: date | None = None, by: str | None = None) -> list[Counts]:
    """A row for each day and value on which anything happened. Days are this machine's."""
    start = datetime.combine(max(since, date(1971, 1, 1)), time()).timestamp() if since else 0
    with access.reading(Role.ADMIN) as (db, row):
        if by is None:
            rows: list[tuple[str, str, bool, int, str | None]] = [
                (*one, None) for one in audit.counts(db, row.name, start)
            ]
        else:
            start = max(start, audit.began(db, row.name))
            actions = [action for action, _ in _COUNTED]
            rows = list(audit.counts_by_field(db, row.name, start, actions, known_field(row, by)))
    totals: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for day, action, personal, events, value in rows:
        if events and (column := _COUNTED.get((action, personal))):
            totals[day, value or ""][column] += events
    return [Counts(day, value or None, **own) for (day, value), own in sorted(totals.items())]
