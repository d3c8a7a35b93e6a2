"""The commands on jobs."""

from typing import Annotated

import typer

from ..workers.results import Deduplicated, Evaluated
from ..workers.service import Job
from ..workers.shown import JobShown
from . import options as opt
from .identify import write_dedup_report
from .models import write_evaluation
from .outcomes import show
from .session import Exit, Session, command, group
from .terminal import table, warn, when

app = group("Follow, cancel and retry jobs.")

JobId = Annotated[str, typer.Argument(metavar="ID", help="A job's id.")]
_COLUMNS = ("job", "kind", "gallery", "state", "progress", "submitted", "error")


def _row(job: Job) -> tuple[str, ...]:
    progress = f"{min(job.done, job.total)}/{job.total}" if job.total else ""
    return job.id, job.kind, job.gallery, job.state, progress, when(job.created), job.error or ""


@command(app, "idsieve job show 5f3a9c0e12b47d68", "show")
def show_job(session: Session, id: JobId) -> None:
    """Show a job's state, and with --json its result."""
    with session.client() as client:
        job = client.job(id)
        result = client.result(id) if session.json and job.state == "done" else None
    session.show(JobShown.of(job, result), *table(_COLUMNS, [_row(job)]))


@command(app, "idsieve job list --limit 5", "list")
def list_jobs(
    session: Session,
    limit: Annotated[int, typer.Option(min=1, max=10**6, metavar="N", help="How many.")] = 100,
) -> None:
    """List the store's latest jobs."""
    with session.client() as client:
        jobs = client.jobs(limit)
    session.show(list(map(JobShown.of, jobs)), *table(_COLUMNS, map(_row, jobs)))


@command(app, "idsieve job wait 5f3a9c0e12b47d68")
def wait(session: Session, id: JobId, report: opt.Report = None) -> Exit:
    """Wait for a job, and print its result as its own command would."""
    with session.client() as client:
        result = client.wait(id)
    if isinstance(result, Evaluated):
        write_evaluation(result, report)
    elif report and isinstance(result, Deduplicated):
        write_dedup_report(session, result, report)
    elif report:
        warn("Only an evaluate or dedup job has a report to write afterwards.")
    return show(result, session)


@command(app, "idsieve job cancel 5f3a9c0e12b47d68")
def cancel(session: Session, id: JobId) -> None:
    """Stop a job and drop its input. What it has committed stays."""
    with session.client() as client:
        client.cancel(id)
    session.show({"job": id, "state": "cancelled"}, f"Cancelled {id}.")


@command(app, "idsieve job retry 5f3a9c0e12b47d68")
def retry(session: Session, id: JobId, detach: opt.Detach = False) -> Exit:
    """Run what is left of a failed job."""
    with session.client() as client:
        client.retry(id, detach)
    if not detach:
        return wait(session, id)
    session.show({"job": id}, id)
    return Exit.DONE
