"""What a search of many probes adds: a table for a spreadsheet, and its counts."""

from collections import Counter

from ..biometrics.answers import Decision
from ..workers.results import Found, Refused, Searched
from .remedies import worded
from .terminal import count, when

COLUMNS = (
    *("probe", "decision", "subject", "score", "last_matched"),
    *("to_check", "case", "reason", "next_step", "rejected"),
)
REFUSED = "refused"


def search_table(result: Searched) -> tuple[list[str], list[list[object]]]:
    """The header, and a row a probe. The matched subjects' fields come last."""
    answers = (probe.found or probe.refused for probe in result.probes)
    rows = [_cells(answer) for answer in answers if answer]
    header = list(dict.fromkeys([*COLUMNS, *(column for row in rows for column in row)]))
    return header, [[row.get(column, "") for column in header] for row in rows]


def search_counts(result: Searched) -> str:
    counts = Counter(found.decision for found in result.found)
    decisions = (Decision.MATCH, Decision.REVIEW, Decision.NO_MATCH)
    each = ", ".join(f"{counts[decision]:,} {decision}" for decision in decisions)
    probes = count(len(result.probes), "probe")
    return f"Searched {probes}: {each}, {len(result.refused):,} {REFUSED}."


def _cells(answer: Found | Refused) -> dict[str, object]:
    """Only a match fills `subject`, so that no look-up by that column names a stranger."""
    if isinstance(answer, Refused):
        reason = worded(answer.error, answer.code)
        return {"probe": answer.probe, "decision": REFUSED, "reason": reason}
    rejected = (f"{one.file}: {worded(one.error, one.code)}" for one in answer.rejected)
    cells: dict[str, object] = {
        "probe": answer.probe,
        "decision": answer.decision,
        "score": round(answer.candidates[0].score, 1) if answer.candidates else "",
        "last_matched": when(answer.last_matched) if answer.last_matched else "",
        "case": answer.case or "",
        "reason": answer.reason,
        "next_step": answer.next_step or "",
        "rejected": "; ".join(rejected),
    }
    if answer.decision == Decision.REVIEW:
        cells["to_check"] = "; ".join(one.subject for one in answer.candidates if one.named)
    if answer.decision == Decision.MATCH:
        match = answer.candidates[0]
        cells["subject"] = match.subject
        cells |= {f"subject.{name}": value for name, value in match.fields.items()}
    return cells
