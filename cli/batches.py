"""What a search of many probes adds: a table for a spreadsheet, and its counts."""

from collections import Counter

from ..biometrics.answers import Decision
from ..workers.results import Found, Searched
from .remedies import worded
from .terminal import count

COLUMNS = ("probe", "decision", "subject", "score", "to_check", "reason", "next_step", "rejected")
REFUSED = "refused"


def search_table(result: Searched) -> tuple[tuple[str, ...], list[tuple]]:
    """A row a probe. Only a match fills `subject`, so that no look-up by it names a stranger."""
    rows: list[tuple] = []
    for probe in result.probes:
        if refused := probe.refused:
            reason = worded(refused.error, refused.code)
            rows.append((refused.probe, REFUSED, "", "", "", reason, "", ""))
        elif probe.found:
            rows.append(_row(probe.found))
    return COLUMNS, rows


def search_counts(result: Searched) -> str:
    counts = Counter(found.decision for found in result.found)
    decisions = (Decision.MATCH, Decision.REVIEW, Decision.NO_MATCH)
    each = ", ".join(f"{counts[decision]:,} {decision}" for decision in decisions)
    probes = count(len(result.probes), "probe")
    return f"Searched {probes}: {each}, {len(result.refused):,} {REFUSED}."


def _row(found: Found) -> tuple:
    best = found.candidates[0] if found.candidates else None
    doubted = [one.subject for one in found.candidates if one.named]
    return (
        found.probe,
        found.decision,
        best.subject if best and found.decision == Decision.MATCH else "",
        round(best.score, 1) if best else "",
        "; ".join(doubted) if found.decision == Decision.REVIEW else "",
        found.reason,
        found.next_step or "",
        "; ".join(f"{one.file}: {worded(one.error, one.code)}" for one in found.rejected),
    )
