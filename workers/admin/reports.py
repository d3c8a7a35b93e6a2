"""The pages of a search's or a deduplication's report: private files, with the desk's views."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from ...biometrics.answers import Decision
from ...biometrics.evaluation.figures import Picture
from ...biometrics.evaluation.review import Case, Panel, compare, review_page
from ...storage.errors import NotFoundError
from ..pictures import Capture, check_capture, of_subject
from ..register import Register
from ..results import Deduplicated, Found, Group
from ..sources import Listing
from .exports import write_private

MAX_CASES = 500  # on one page; those that need review come first
MAX_PICTURES = 12  # of one probe
MAX_PAIRS = 30  # of one group, the likeliest
_DECISION_ORDER = [Decision.REVIEW, Decision.MATCH, Decision.NO_MATCH]


def search_report(
    register: Register, found: Sequence[Found], listing: Listing, folder: Path
) -> Path:
    """Probes are not kept, so they are read again from the user's own files."""
    shown = sorted(found, key=lambda one: _DECISION_ORDER.index(one.decision))[:MAX_CASES]
    probes: dict[str, list[Picture]] = {one.probe: [] for one in shown}
    for entry in listing.entries:
        if entry.subject in probes and len(probes[entry.subject]) < MAX_PICTURES:
            parts = check_capture(register, entry)
            probes[entry.subject] += [one.picture for one in parts if isinstance(one, Capture)]
    panel, cases = _panels(register), []
    for one in shown:
        probe, about = Panel(one.probe, probes[one.probe]), (one.gallery_size, one.code or "")
        each = [compare(probe, panel(c.subject), c.score, c.traits, *about) for c in one.candidates]
        note = f"{one.reason} {one.next_step or ''} A match needs a score of {one.threshold:.0f}."
        named = sum(candidate.named for candidate in one.candidates)
        cases.append(Case(f"{one.probe}: {one.decision}", note, each, max(named, 1)))
    return write_private(folder / "search.html", _page("Search", cases, len(found)))


def dedup_report(register: Register, result: Deduplicated, folder: Path) -> Path:
    groups = result.groups + [Group([one.subject, one.other], [one]) for one in result.possible]
    panel, size, cases = _panels(register), result.gallery_size, []
    for group in groups[:MAX_CASES]:
        pairs = sorted(group.pairs, key=lambda pair: -pair.score)[:MAX_PAIRS]
        each = [
            compare(panel(p.subject), panel(p.other), p.score, p.traits, size, p.code or "")
            for p in pairs
        ]
        notes = [*dict.fromkeys(pair.reason for pair in pairs if pair.reason)]
        if len(pairs) < len(group.pairs):
            notes.append(f"These are the likeliest {len(pairs)} of {len(group.pairs):,} pairs.")
        cases.append(Case(", ".join(group.subjects), " ".join(notes), each))
    return write_private(folder / "dedup.html", _page("Likely duplicates", cases, len(groups)))


def _page(title: str, cases: list[Case], total: int) -> str:
    return review_page(title if total == len(cases) else f"{title}: {len(cases)} of {total}", cases)


def _panels(register: Register) -> Callable[[str], Panel]:
    @cache
    def panel(name: str) -> Panel:
        try:
            return of_subject(register, name, "report")
        except NotFoundError:
            return Panel(f"{name} (deleted since)", [])

    return panel
