"""The commands on cases."""

from typing import Annotated

import typer

from ..biometrics.errors import SettingError
from ..workers.cases.views import CaseView, Kind, State, Verdict
from .session import Session, command, group
from .terminal import count, named_values, table, when

app = group("Settle what a person must decide: duplicates, held samples and unsure searches.")

Number = Annotated[int, typer.Argument(metavar="N", min=1, help="A case's number.")]

_AFTER = {
    State.SETTLED: "Settled. `idsieve case reopen {}` undoes it.",
    State.WAITING: "Recorded. Case {} now waits for a second person's verdict.",
    State.DISPUTED: "Recorded. Case {} has two verdicts that differ, so a third person decides.",
    State.UNSURE: "Recorded. Case {} stays in the list for someone else.",
}


@command(app, "idsieve case list --kind duplicate", "list")
def list_cases(
    session: Session,
    kind: Annotated[Kind | None, typer.Option(help="Only this kind.")] = None,
    state: Annotated[State | None, typer.Option(help="Default: all that need a verdict.")] = None,
    mine: Annotated[bool, typer.Option("--mine", help="Only those that you claimed.")] = False,
    limit: Annotated[int, typer.Option(min=1, max=10**6, metavar="N", help="How many.")] = 100,
) -> None:
    """List the cases that need a verdict, the likeliest first."""
    with session.register() as register:
        found = register.cases.list(kind, state, limit, mine=mine)
        waiting = sum(register.cases.count().values())
    rows = [
        (
            one.case,
            one.kind,
            one.state,
            one.subject or "",
            ", ".join(candidate.subject for candidate in one.candidates),
            f"{one.score:.0f}",
            one.claimed_by or "",
        )
        for one in found
    ]
    header = ("case", "kind", "state", "subject", "candidates", "score", "claimed by")
    total = f"{count(waiting, 'case')} to decide."
    session.show(found, *(table(header, rows) if rows else []), total)


@command(app, "idsieve case show 12", "show")
def show_case(session: Session, number: Number) -> None:
    """Show a case's question, people and verdicts."""
    with session.register() as register:
        found = register.cases.show(number)
    session.show(found, *_lines(found))


def _lines(case: CaseView) -> list[str]:
    lines = [
        f"Case {case.case}, {case.state}: {case.question}",
        f"  {case.reason} Opened {when(case.opened)} by {case.opened_by}.",
    ]
    lines += [f"  Claimed by {case.claimed_by}."] * bool(case.claimed_by)
    lines += [f"  The held sample is number {case.sample}."] * bool(case.sample)
    rows = [(case.subject, "", "", named_values(case.fields))] * bool(case.subject)
    for one in case.candidates:
        traits = ", ".join(f"{name} {score:.0f}" for name, score in one.traits.items())
        rows.append((one.subject, f"{one.score:.0f}", traits, named_values(one.fields)))
    lines += table(("subject", "score", "traits", "fields"), rows, "  ")
    for said in case.verdicts:
        verdict = f"same as {said.same_as}" if said.same_as else said.verdict
        lines.append(f"  {when(said.at)}, {said.by}: {verdict}{' (undone)' * said.undone}")
        lines += [f"    {line}" for line in (said.note or "").splitlines()]
    return lines


@command(app, 'idsieve case decide 12 --same 007 --note "same scar"')
def decide(
    session: Session,
    number: Number,
    same: Annotated[
        str | None, typer.Option(metavar="ID", help="It is this subject; of two, the id to keep.")
    ] = None,
    different: Annotated[bool, typer.Option("--different", help="It is someone else.")] = False,
    unsure: Annotated[bool, typer.Option("--unsure", help="You cannot tell.")] = False,
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="Why.")] = None,
) -> None:
    """Give a verdict. It merges, tells apart or confirms, and can be undone."""
    given = {Verdict.SAME: same is not None, Verdict.DIFFERENT: different, Verdict.UNSURE: unsure}
    if sum(given.values()) != 1:
        raise SettingError("give one of --same ID, --different and --unsure")
    with session.register() as register:
        found = register.cases.decide(number, max(given, key=given.__getitem__), same, note)
    session.show(found, _AFTER[found.state].format(number))


@command(app, "idsieve case reopen 12")
def reopen(session: Session, number: Number) -> None:
    """Undo a case's verdict, and what it did."""
    with session.register() as register:
        found = register.cases.reopen(number)
    session.show(found, f"Reopened case {number}.")


@command(app, "idsieve case claim 12")
def claim(
    session: Session,
    number: Number,
    release: Annotated[bool, typer.Option("--release", help="End the claim.")] = False,
) -> None:
    """Keep others off a case for a quarter of an hour."""
    with session.register() as register:
        found = (register.cases.release if release else register.cases.claim)(number)
    session.show(found, f"{'Released' if release else 'Claimed'} case {number}.")
