"""Who may see which pictures. Every look at a stored one is audited."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..biometrics.errors import ModelError
from ..biometrics.evaluation.figures import Picture
from ..biometrics.evaluation.review import Comparison, Panel, compare
from ..biometrics.kernels.threads import CORES
from ..biometrics.matchers.registry import load_matcher
from ..biometrics.modalities import DEFAULT_MATCHERS
from ..biometrics.samples import Entry, Extracted, Rejected
from ..storage.database import Connection
from ..storage.errors import NotFoundError
from ..storage.protection import audit
from ..storage.register import cases, fields, galleries, samples, subjects
from ..storage.register.cases import Kind
from ..storage.register.galleries import GalleryRow
from ..storage.register.samples import StoredSample
from .access import Access, keeper_named
from .callers import Caller, Role
from .dispatch.extraction import extract_file
from .dispatch.home import Assignment, MatcherChoice
from .requests import Search
from .service import Service
from .sources import read_entry
from .validation import checked_entry

RECENT_SECONDS = 15 * 60  # for which a clerk sees whom their search named
MAX_SHOWN = 48  # of one person's samples, the latest

_checking = threading.Semaphore(CORES)


@dataclass(frozen=True)
class Capture:
    """One face, finger or palm of a file, as it was read."""

    picture: Picture
    doubt: str | None


def check_capture(access: Access, entry: Entry) -> list[Capture | Rejected]:
    """Read a file as a search would, here and at once. Nothing of it is stored."""
    access.who.require(Role.CLERK, access.gallery)
    row = galleries.find(access.store.db, access.gallery)
    specs = DEFAULT_MATCHERS | (row.matchers if row else {})
    if isinstance(read := read_entry(checked_entry(entry)), Rejected):
        return [read]
    choices = {modality: MatcherChoice(spec, "") for modality, spec in specs.items()}
    with _checking:
        parts = extract_file(Assignment({0: read}, [], choices, [], probes=True), 0)
    return [*(Capture(_picture(specs, one), one.doubt) for one in parts.extracted), *parts.rejected]


def of_subject(access: Access, name: str, action: str = "picture") -> Panel:
    """A report leaves the store, so it takes an admin, and it leaves out held samples."""
    leaves = action != "picture"
    with access.writing(Role.ADMIN if leaves else Role.REVIEWER, not leaves) as (db, row):
        number = keeper_named(db, row, name).number
        audit.record_subjects(db, access.who.name, action, row, [number])
        own = samples.of_subjects(db, row.id, [number])
        return _panel(db, row, number, [one for one in own if not (leaves and one.held)])


def of_search(service: Service, who: Caller, job: str) -> dict[str, Picture]:
    """One picture of each candidate that the caller's own recent search named: a face if any."""
    asked, shown = service.job(who, job), dict[str, Picture]()
    if (asked.kind, asked.actor) != (Search.kind, who.name):
        return shown
    if asked.touched < time.time() - RECENT_SECONDS:
        return shown
    found = service.result(who, job).found[:1]
    with service.register(who, asked.gallery).writing(Role.CLERK, lightly=True) as (db, row):
        for name in [c.subject for one in found for c in one.candidates if c.named]:
            if subject := subjects.find(db, row.id, name):
                number = subjects.keeper(db, row.id, subject).number
                own = [s for s in samples.of_subjects(db, row.id, [number]) if not s.held]
                if kept := [one for one in own if one.has_crop]:
                    best = max(kept, key=lambda one: (one.modality == "face", one.quality))
                    audit.record_subjects(db, who.name, "picture", row, [number], job)
                    shown[name] = Picture(best.modality, best.position, samples.crop(db, best.id))
    return shown


def of_case(access: Access, number: int, choice: int = 0) -> Comparison | None:
    """What a case asks about, beside one of those whom it could be, counted from 0.

    A held sample could be its own subject's, who comes first. None once the two are merged.
    """
    with access.writing(Role.REVIEWER, lightly=True) as (db, row):
        case, parties = cases.get(db, row.id, number), cases.parties(db, number)
        choices = parties[1:] if case.kind == Kind.DUPLICATE else parties
        if not 0 <= choice < len(choices):
            raise NotFoundError(f"case {number} has no such candidate", "no_subject")
        party, specs = choices[choice], DEFAULT_MATCHERS | row.matchers
        seen = [subjects.keeper_of(db, row.id, one.subject) for one in (parties[0], party)]

        def panel(keeper: int) -> Panel:
            own = samples.of_subjects(db, row.id, [keeper])
            return _panel(db, row, keeper, [s for s in own if not (s.held or s.id == case.sample)])

        if case.kind == Kind.SEARCH:
            seen = seen[1:]
            left = Panel(None, [_picture(specs, one) for one in cases.probe(db, number)])
        elif case.kind == Kind.HELD:
            held = samples.find(db, row.id, case.sample or 0)
            left = replace(_panel(db, row, seen[0], [held] if held else []), fields={})
        elif seen[0] == seen[1]:
            return None
        else:
            left = panel(seen[0])
        right = panel(seen[-1])
        audit.record_subjects(db, access.who.name, "picture", row, set(seen), f"case {number}")
    return compare(left, right, party.score, party.traits, row.subjects, case.code)


def _panel(db: Connection, row: GalleryRow, number: int, own: Sequence[StoredSample]) -> Panel:
    specs, pictures = DEFAULT_MATCHERS | row.matchers, []
    for one in own[-MAX_SHOWN:]:
        template, crop = samples.template(db, one.id) or b"", samples.crop(db, one.id) or b""
        read = Extracted(one.modality, one.position, template, crop=crop, stamp=one.stamp)
        pictures.append(replace(_picture(specs, read), sample=one.id))
    name = subjects.by_number(db, row.id, [number])[number].name
    return Panel(name, pictures, fields.of(db, row.id, number))


def _picture(specs: dict[str, str], sample: Extracted | cases.ProbeSample) -> Picture:
    """Without a template that today's matcher can read, it is still shown."""
    plain = Picture(sample.modality, sample.position, sample.crop or None)
    try:
        matcher = load_matcher(specs.get(sample.modality, ""))
    except ModelError:
        return plain
    if (matcher.stamp, matcher.template_bytes) != (sample.stamp, len(sample.template)):
        return plain
    return replace(plain, template=matcher.stack([sample.template])[0], matcher=matcher)
