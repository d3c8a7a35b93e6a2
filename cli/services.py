"""The commands that run and watch the workers."""

from typing import Annotated

import typer

from ..biometrics.errors import SettingError
from ..web.listening import Listening
from ..workers.admin.status import Status
from ..workers.dispatch.health import lacking
from ..workers.errors import JobError
from ..workers.processes.logs import log_as_json
from ..workers.processes.worker import Role, make_store, serve
from . import serving
from .session import Exit, Session, command, group
from .terminal import count, table, when

app = group("")

Concurrency = Annotated[
    int,
    typer.Option(min=0, max=256, metavar="N", help="Extraction processes; 0 is one a core."),
]
MetricsPort = Annotated[
    int,
    typer.Option(min=0, max=65535, metavar="PORT", help="Serve Prometheus metrics on loopback."),
]


@command(app, "idsieve up")
def up(
    session: Session,
    concurrency: Concurrency = 0,
    metrics_port: MetricsPort = 0,
    http: Annotated[
        int | None,
        typer.Option(min=1, max=65535, metavar="PORT", help="Serve the desk and the API too."),
    ] = None,
    host: serving.Host = Listening.host,
    tls_cert: serving.Certificate = None,
    tls_key: serving.Key = None,
    proxy: serving.Proxies = None,
    rate: serving.Rate = Listening.rate,
) -> None:
    """Run the workers, and a private Redis unless IDSIEVE_BROKER names one."""
    from ..web.server import as_child
    from ..workers.processes.supervisor import supervise, workers

    modules, url = workers(concurrency, metrics_port), None
    if http:
        where = serving.listening(http, host, tls_cert, tls_key, proxy, rate)
        modules["web"], url = as_child(where), where.url(http)

    def ready() -> None:
        folder, at = str(session.settings.folder), f" at {url}" if url else ""
        line = f"Ready, for {folder}{at}. Ctrl-C stops it."
        serving.announce(session, session.settings, url, line)

    log_as_json()
    supervise(session.settings, modules, ready)


@command(app, "IDSIEVE_BROKER=redis://:PASSWORD@HOST idsieve worker --role extract")
def worker(
    session: Session,
    role: Annotated[Role, typer.Option(help="Which kind of worker.")] = Role.ALL,
    concurrency: Concurrency = 0,
    metrics_port: MetricsPort = 0,
) -> None:
    """Run one kind of worker on the Redis that IDSIEVE_BROKER names."""
    if not session.settings.broker:
        raise SettingError("a worker needs IDSIEVE_BROKER; `idsieve up` starts a Redis of its own")
    if metrics_port and role not in (Role.ALL, Role.SEARCH):
        raise SettingError("the search worker serves the metrics of all workers")
    if role == Role.ALL:
        if session.settings.is_remote:  # it would make an empty store, and answer from that
            raise JobError(f"there is no store in {session.settings.folder}", "not_home_node")
        up(session, concurrency, metrics_port)
    else:
        log_as_json()
        if role != Role.EXTRACT:
            make_store(session.settings)
        serve(session.settings, role, concurrency, metrics_port)


@command(app, "idsieve status --json")
def status(
    session: Session,
    need: Annotated[
        Role | None,
        typer.Option(help="Only check that this machine runs such a worker, for health checks."),
    ] = None,
) -> Exit:
    """Show the gallery, how much review its searches need, and the workers."""
    with session.client() as client:
        if need:
            alive = client.has_worker_here(need)
            session.show({"alive": alive}, "alive" if alive else f"no {need} worker")
            return Exit.DONE if alive else Exit.FAILED
        found = client.status()
    session.show(found, *_gallery_lines(found), "", *_worker_lines(found))
    return Exit.DONE


def _gallery_lines(found: Status) -> list[str]:
    encrypted = "encrypted" if found.encrypted else "not encrypted"
    sizes = f"{count(found.subjects, 'subject')}, {count(found.samples, 'sample')}"
    lines = [f"Gallery {found.gallery}: {sizes}; {encrypted}."]
    if found.modalities:
        rows = (
            (m.modality, m.samples, m.matcher, "yes" if m.indexed else "no")
            for m in found.modalities
        )
        lines += table(("modality", "samples", "matcher", "index"), rows, "  ")
        shares = (
            (" + ".join(s.traits), f"{s.enrolled:.0%}", f"{s.strangers:.0%}") for s in found.settled
        )
        lines.append("Searches settled without review, as an estimate:")
        lines += table(("traits", "of enrolled people", "of strangers"), shares, "  ")
    return lines + found.advice


def _worker_lines(found: Status) -> list[str]:
    lines = [f"{count(found.workers, 'worker')} alive."]
    if found.worker_list:
        rows = ((w.role, w.name, when(w.seen), w.problem or "") for w in found.worker_list)
        lines += table(("role", "name", "last seen", "problem"), rows, "  ")
    if found.queues:
        lines.append(
            "Queued tasks: " + ", ".join(f"{n} {name}" for name, n in found.queues.items())
        )
    if problem := lacking(found.worker_list, found.queues):
        lines.append(f"They wait, because {problem}.")
    if found.failures:
        failures = ((one.job, one.kind, one.error) for one in found.failures)
        lines += ["Recent failures:", *table(("job", "kind", "error"), failures, "  ")]
    return lines
