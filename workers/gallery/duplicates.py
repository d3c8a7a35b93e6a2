"""The duplicate check of an enrollment: is each person in the gallery, or earlier in the chunk?"""

from collections.abc import Iterator

from ...biometrics.answers import Reason
from ...biometrics.search.enrollment import Likeness, Match, find_matches
from ...storage.database import Connection
from ...storage.register import galleries, samples, subjects
from ..dispatch.work import Work
from ..requests import Duplicates
from .admission import Admission, Enrollee, Hold, Lookalike
from .fitted import Fitted

SAME_FILE = 999.0  # the score of a file that is enrolled under another id too


def check_duplicates(work: Work, admission: Admission, policy: Duplicates) -> None:
    """Note whom each person looks like, and refuse or hold where that is called for."""
    db, fitted, outcome = work.store.db, admission.fitted, admission.outcome
    before = admission.empty_gallery()
    accepted: list[Enrollee] = []
    for place, enrollee in enumerate(admission.enrollees):
        probe, size = enrollee.searchable, fitted.row.subjects + place
        with work.resident.current() as (gallery, _):
            check = find_matches(gallery, probe, size)
            found = list(_enrolled(db, fitted, enrollee, check.matches))
        within = find_matches(before, probe, size)
        found += [
            Lookalike.found(enrollee, admission.enrollees[match.found.subject], match)
            for match in within.matches
        ]
        if placeholders := [one for one in found if one.code == Reason.PLACEHOLDER]:
            found = [one for one in found if one.code != Reason.PLACEHOLDER] + placeholders[:1]
        else:
            found += _copies(db, fitted, enrollee, accepted)
        found = _unsettled(db, fitted, enrollee, found)
        likely = [one for one in found if one.likeness == Likeness.LIKELY]
        if likely and enrollee.number is not None and not enrollee.recognised:
            # Nothing says that they are this subject's, and they are someone else's.
            reason = f"it looks like subject {likely[0].other.name}"
            enrollee.hold_all(Hold("other", reason, likely[0].ranked))
            continue
        blind = enrollee.number is None and _is_blind(db, fitted, enrollee, bool(size))
        admission.lookalikes += found
        outcome.unchecked += blind
        if enrollee.number is None:
            unseen = check.not_compared + within.not_compared
            outcome.not_compared = max(outcome.not_compared, unseen)
        if policy == Duplicates.REFUSE and (likely or blind):
            enrollee.refused = True
            why = "duplicates cannot be ruled out: a matcher is new, or not calibrated yet"
            if likely and likely[0].code == Reason.PLACEHOLDER:
                why = "refused for a placeholder: the same picture is enrolled under several ids"
            elif likely:
                why = f"refused as a likely duplicate of subject {likely[0].other.name}"
            code = "duplicate" if likely else "unchecked"
            outcome.rejected += [sample.rejected(why, code) for sample in enrollee.new]
        else:
            before.put_subject(place, probe)
            accepted.append(enrollee)


def _enrolled(
    db: Connection, fitted: Fitted, enrollee: Enrollee, matches: list[Match]
) -> Iterator[Lookalike]:
    named = subjects.by_number(db, fitted.row.id, [match.found.subject for match in matches])
    for match in matches:
        if other := named.get(match.found.subject):
            yield Lookalike.found(enrollee, Enrollee(other.name, other.number), match)


def _copies(
    db: Connection, fitted: Fitted, enrollee: Enrollee, accepted: list[Enrollee]
) -> Iterator[Lookalike]:
    """Those who have one of the very same samples. No calibration is needed to tell that."""
    for sample in enrollee.searchable:
        owners = samples.owners_of(db, fitted.row.id, sample.digest, sample.template)
        named = subjects.by_number(db, fitted.row.id, owners).values()
        others = [Enrollee(other.name, other.number) for other in named]
        others += [o for o in accepted if any(s.template == sample.template for s in o.searchable)]
        for other in others:
            yield Lookalike(
                enrollee, other, SAME_FILE, {sample.modality: SAME_FILE}, Likeness.LIKELY
            )


def _unsettled(
    db: Connection, fitted: Fitted, enrollee: Enrollee, found: list[Lookalike]
) -> list[Lookalike]:
    """Each other person once, without the subject themselves and those recorded as others."""
    known: set[int] = set()
    if found and enrollee.number is not None:
        known = subjects.distinct_from(db, fitted.row.id, enrollee.number) | {enrollee.number}
    each: dict[int | str, Lookalike] = {}
    for one in sorted(found, key=lambda one: one.likeness != Likeness.LIKELY):
        if one.other.number not in known:
            each.setdefault(one.other.name if one.other.number is None else one.other.number, one)
    return list(each.values())


def _is_blind(db: Connection, fitted: Fitted, enrollee: Enrollee, others: bool) -> bool:
    """Whether outdated templates, or the lack of any calibration, could hide a duplicate."""
    modalities = {sample.modality for sample in enrollee.searchable}
    stamps = galleries.tallies(db, fitted.row.id)
    if any(name in modalities and stamp != fitted.matcher(name).stamp for name, stamp in stamps):
        return True
    trusted = [fitted.calibration(name).trusted for name in modalities]
    return others and bool(trusted) and not any(trusted)
