"""Prints each kind of job's result, and gives its exit status."""

from collections.abc import Collection, Sequence
from functools import singledispatch

from ..biometrics.answers import Reason
from ..workers import results
from .batches import search_counts, search_table
from .remedies import next_step, worded
from .session import Exit, Session
from .terminal import count, named_values, print_csv, print_json, say, table, warn, when

IDS_SHOWN = 20


@singledispatch
def show(result: object, session: Session) -> Exit:
    raise NotImplementedError(type(result))


def _rejections(rejected: Sequence[results.Rejected]) -> Exit:
    warn(*(f"rejected {one.file}: {worded(one.error, one.code)}" for one in rejected))
    return Exit.FAILED if rejected else Exit.DONE


def _traits(scores: dict[str, float]) -> str:
    return ", ".join(f"{name} {score:.0f}" for name, score in scores.items())


def _needs(threshold: float, extrapolated: bool) -> str:
    return f"a score of {threshold:.0f}{' (extrapolated)' * extrapolated}"


def _pair(heading: str, pair: results.Duplicate) -> list[str]:
    said = pair.code in (None, Reason.POSSIBLE_MATCH, Reason.SEVERAL_MATCH)
    why = [] if said else [f"  {pair.reason}", *next_step(pair.next_step, pair.code)]
    return [f"{heading} ({_traits(pair.traits)}).", *why]


def _ids(names: Collection[str]) -> str:
    more = len(names) - IDS_SHOWN
    return ", ".join(list(names)[:IDS_SHOWN]) + f" and {more:,} more" * (more > 0)


@show.register
def _(result: results.Enrolled, session: Session) -> Exit:
    lines = [
        f"Enrolled {count(result.samples, 'sample')} and {count(result.subjects, 'new subject')};"
        f" {result.unchanged:,} enrolled already, {len(result.rejected):,} rejected."
    ]
    lines += [f"Check {one.file}: {worded(one.error, one.code)}." for one in result.doubted]
    for held in result.held:
        why = worded(held.error, held.code)
        lines.append(f"Held: {held.file}, sample {held.sample} of {held.subject}: {why}.")
    if result.held:
        lines.append(
            "Held samples match nobody. Keep one with `idsieve subject confirm ID`, or remove"
            " it with `idsieve delete ID --sample N`."
        )
    shared = [pair for pair in result.duplicates if pair.code == Reason.PLACEHOLDER]
    likely = [pair for pair in result.duplicates if pair.code != Reason.PLACEHOLDER]
    for pair in likely:
        lines += _pair(f"Likely duplicate: {pair.subject} matches {pair.other}", pair)
    for pair in result.possible:
        lines += _pair(f"Worth a look: {pair.subject} resembles {pair.other}", pair)
    if shared:
        ids = _ids(dict.fromkeys(name for pair in shared for name in (pair.other, pair.subject)))
        lines.append(f"Placeholder: one picture is given under several ids: {ids}.")
        lines.append("  Next: Replace it with each person's own. `idsieve dedup` lists them all.")
    if result.not_compared:
        lines.append(
            f"Up to {count(result.not_compared, 'subject')} could not be compared with a new one,"
            " having no trait in common; see `idsieve status`."
        )
    if result.unchecked:
        lines.append("Not everyone could be compared; do as `idsieve status` says, then `dedup`.")
    if result.updated:
        lines.append(f"Changed the fields of {count(result.updated, 'enrolled subject')}.")
    if cases := {one.case for one in (*result.duplicates, *result.possible)} - {None}:
        lines.append(f"{count(len(cases), 'case')} to decide: see `idsieve case list`.")
    session.show(result, *lines)
    return _rejections(result.rejected)


@show.register
def show_search(result: results.Searched, session: Session, csv: bool = False) -> Exit:
    if csv:
        print_csv(*search_table(result))
    for probe in () if csv else result.probes:
        if session.json:
            print_json(probe.found or probe.refused)
        elif probe.found:
            say(*_found(probe.found))
    warn(*(f"rejected {worded(one.error, one.code)}" for one in result.refused))
    status = _rejections([one for found in result.found for one in found.rejected])
    if len(result.probes) > 1:
        (warn if csv or session.json else say)(search_counts(result))
    return Exit.FAILED if result.refused else status


def _last_matched(at: float | None) -> list[str]:
    return [f"  This person last matched on {when(at)}."] if at else []


def _found(found: results.Found) -> list[str]:
    named = f" {found.candidates[0].subject}" if found.decision == "match" else ""
    if found.code and (listed := [one.subject for one in found.candidates if one.named]):
        named = f", look at {_ids(listed)}"
    rows = [
        (c.rank, c.subject, f"{c.score:.1f}", _traits(c.traits), named_values(c.fields))
        for c in found.candidates
    ]
    lines = [f"{found.probe}: {found.decision}{named}", f"  {found.reason}"]
    lines += next_step(found.next_step, found.code)
    lines += _last_matched(found.last_matched)
    lines += [f"  Case {found.case} waits for a verdict."] * bool(found.case)
    header = ("rank", "subject", "score", "traits", "fields" * any(row[-1] for row in rows))
    lines += table(header, rows, "  ") if rows else []
    unseen = f"; {found.not_compared:,} could not be compared" * bool(found.not_compared)
    lines.append(
        f"  Compared {found.compared:,} of {count(found.gallery_size, 'subject')} in full{unseen}."
        f" A match needs {_needs(found.threshold, found.extrapolated)}."
    )
    if found.stages is not None:
        stages = [(stage.name, f"{stage.count:,}", f"{stage.ms:.2f}") for stage in found.stages]
        lines += [f"  Plan: {found.plan}", *table(("stage", "count", "ms"), stages, "  ")]
    return lines


@show.register
def _(result: results.Verified, session: Session) -> Exit:
    if result.error:
        session.show(result)
        warn(f"error: {result.error}")
        return Exit.FAILED
    session.show(
        result,
        f"{result.subject}: {'verified' if result.verified else 'not verified'}",
        f"  {result.reason}",
        *next_step(result.next_step, result.code),
        *[f"  {named_values(result.fields)}"] * bool(result.fields),
        *_last_matched(result.last_matched),
        f"  Score {result.score:.1f} ({_traits(result.traits)});"
        f" it takes {_needs(result.threshold, result.extrapolated)}.",
    )
    return Exit.DONE if result.verified else Exit.NOT_VERIFIED


DUPLICATE_COLUMNS = ("group", "subject", "other", "score", "traits")


def duplicate_rows(result: results.Deduplicated) -> list[tuple]:
    return [
        (number, pair.subject, pair.other, pair.score, _traits(pair.traits))
        for number, group in enumerate(result.groups, 1)
        for pair in group.pairs
    ]


@show.register
def _(result: results.Deduplicated, session: Session) -> Exit:
    lines = table(DUPLICATE_COLUMNS, duplicate_rows(result)) if result.groups else []
    lines.append(
        f"Found {count(len(result.groups), 'group')} among {count(result.gallery_size, 'subject')},"
        f" at {_needs(result.threshold, result.extrapolated)}."
    )
    if result.groups or result.possible:
        lines.append("Each pair is a case: see `idsieve case list`.")
    for pair in (pair for group in result.groups for pair in group.pairs if pair.reason):
        lines.append(f"{pair.subject} and {pair.other}: {pair.reason}")
    for pair in result.possible:
        lines += _pair(f"Worth a look: {pair.subject} resembles {pair.other}", pair)
    for group in result.placeholders:
        ids = f"{len(group.subjects):,} ids: {_ids(group.subjects)}"
        lines.append(f"Placeholder: one picture is enrolled under {ids}.")
        lines += next_step(group.pairs[0].next_step, None)
    if result.not_compared:
        lines.append(
            f"{count(result.not_compared, 'subject')} could not be compared; see `idsieve status`."
        )
    session.show(result, *lines)
    return Exit.DONE


@show.register
def _(result: results.Deleted, session: Session) -> Exit:
    many = f"{result.subjects:,} subjects and " if result.subjects > 1 else "the subject and "
    subject = many * bool(result.subjects)
    line = f"Erased {subject}{count(result.samples, 'sample')}."
    unenrolled = "The id was not enrolled; it is erased from jobs, results and the index."
    lines = [line if subject or result.samples else unenrolled]
    if result.copies:
        lines.append("These copies lie outside the store. Find them, and delete them yourself:")
        rows = ((one.kind, when(one.at), one.by, one.place or "") for one in result.copies)
        lines += table(("copy", "made", "by", "where"), rows, "  ")
    session.show(result, *lines)
    return Exit.DONE


@show.register
def _(result: results.Indexed, session: Session) -> Exit:
    lines = (
        f"Indexed {count(one.samples, f'{one.modality} sample')} against"
        f" {count(one.references, 'reference')}, in codes of {one.code_bytes} bytes."
        for one in result.indexes
    )
    session.show(result, *lines)
    return _rejections(result.rejected)


@show.register
def _(result: results.Trained, session: Session) -> Exit:
    modalities = " and ".join(result.modalities)
    session.show(result, f"Trained the filter bank on {result.classes:,} classes of {modalities}.")
    return Exit.DONE


@show.register
def _(result: results.Calibrated, session: Session) -> Exit:
    lines = [
        f"Calibrated {one.matcher} on {one.people:,} people, {one.returning:,} of them seen twice."
        for one in result.traits
    ]
    session.show(result, *lines)
    warn(*(f"rejected: {one.file}: {one.error}" for one in result.rejected))
    return Exit.FAILED if result.rejected else Exit.DONE


@show.register
def _(result: results.Reextracted, session: Session) -> Exit:
    session.show(result, f"Renewed {count(result.renewed, 'template')}.")
    warn(*(f"not renewed: {one.file} of {one.subject}: {one.error}" for one in result.rejected))
    return Exit.FAILED if result.rejected else Exit.DONE


@show.register
def _(result: results.Evaluated, session: Session) -> Exit:
    settings = ["{name} {value}: {reason}".format(**one) for one in result.summary["recommended"]]
    heading = ["", "Recommended:"] if settings else []
    session.show(result.summary, *result.summary["verdict"], *heading, *settings)
    return _rejections(result.rejected)
