"""Runs one Celery worker: the search worker, an enrollment worker or an extraction worker."""

import logging
import os
import sys
import threading
from contextlib import ExitStack, suppress
from enum import StrEnum
from typing import TYPE_CHECKING

from ..storage import galleries, sweeper, tasks
from .errors import USER_ERRORS, JobError
from .logs import log_as_json
from .requests import Queue
from .settings import Settings

if TYPE_CHECKING:
    from .broker import Broker
    from .runner import Runner

SEARCH_THREADS = 8
NICENESS = 10  # of bulk work, so that a search gets the cores at once

log = logging.getLogger("idsieve")


class Role(StrEnum):
    ALL = "all"  # one search worker and one enrollment worker, supervised
    SEARCH = "search"
    ENROLL = "enroll"
    EXTRACT = "extract"


def serve(settings: Settings, role: Role, concurrency: int, metrics_port: int) -> None:
    """Run until SIGINT or SIGTERM. 0 means one process a core, and no metrics."""
    if role == Role.EXTRACT and not settings.cluster_key:
        raise JobError("an extraction worker needs IDSIEVE_CLUSTER_KEY or IDSIEVE_CLUSTER_KEY_FILE")
    os.environ.update(settings.environment(), IDSIEVE_ROLE=role)  # for the pool's processes too
    log_as_json()
    from celery import signals

    from ..biometrics.threads import CORES
    from . import celery_tasks
    from .keeper import Keeper

    runner, broker = celery_tasks.connect()
    queues = _queues(role, settings, broker)
    if role == Role.EXTRACT:
        _check_matchers(runner)
    if role == Role.SEARCH:
        sys.setswitchinterval(0.0005)  # or a search waits 5 ms for the GIL after every kernel
        threading.Thread(target=_serve_resident, args=(runner,), daemon=True).start()
        pool = {"pool": "threads", "concurrency": SEARCH_THREADS, "prefetch_multiplier": 0}
    else:
        os.nice(NICENESS)
        celery_tasks.app.conf.worker_disable_prefetch = True
        pool = {"pool": "prefork", "concurrency": concurrency or CORES}
    if metrics_port and role == Role.SEARCH:
        from .metrics import serve_metrics

        serve_metrics(settings, metrics_port)

    def report() -> None:
        runner.home.report_alive(runner.name, role, broker.problem())

    with ExitStack() as duties:

        def on_ready(**_: object) -> None:
            report()
            duties.enter_context(runner.keeper.repeating(report))
            if role != Role.EXTRACT:
                duties.enter_context(Keeper(1).repeating(lambda: _sweep(runner, broker)))
            log.info("ready", extra={"role": role})

        signals.worker_ready.connect(on_ready, weak=False)
        worker = celery_tasks.app.Worker(
            queues=queues,
            quiet=True,
            redirect_stdouts=False,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
            **pool,
        )
        worker.start()
    with suppress(*USER_ERRORS):
        runner.home.report_gone(runner.name)
    if worker.exitcode and worker.exitcode != 1:  # Celery's status after Ctrl-C is 1
        raise JobError("the worker stopped after an error; see its log")


def _queues(role: Role, settings: Settings, broker: "Broker") -> list[str]:
    from .remote import HOME_QUEUE, secret_box

    if settings.cluster_key:
        secret_box(settings.cluster_key)
    if role == Role.EXTRACT:
        return [broker.cluster_queue(Queue.EXTRACT)]
    if role == Role.ENROLL:
        return [broker.queue_name(Queue.EXTRACT), broker.queue_name(Queue.UPKEEP)]
    calls = [broker.cluster_queue(HOME_QUEUE)] if settings.cluster_key else []
    return [broker.queue_name(Queue.SEARCH), broker.queue_name(Queue.RESIDENT), *calls]


def _check_matchers(runner: "Runner") -> None:
    from .extraction import OtherMatcherError, check_matcher

    try:
        for choice in runner.home.matchers():
            check_matcher(choice)
    except OtherMatcherError as error:
        runner.home.report_alive(runner.name, Role.EXTRACT, f"refused: {error}")
        raise


def _sweep(runner: "Runner", broker: "Broker") -> None:
    from .runner import is_dead

    sweeper.sweep(runner.home.store, is_dead)
    for queue in Queue:
        if tasks.next_in_turn(runner.home.store.db, [queue]):
            broker.wake(queue)


def _serve_resident(runner: "Runner") -> None:
    """The search worker's one thread for bulk work. When idle it keeps the galleries current."""
    from .celery_tasks import resident_work

    while True:
        resident_work.clear()
        try:
            if runner.run_next([Queue.RESIDENT]):
                continue
            for row in galleries.every(runner.home.store.db):
                runner.residents.get(row.name).warm_up()
        except Exception as error:  # this thread must outlive a full disk or a missing model
            log.warning("bulk work put off", extra={"cause": type(error).__name__})
        resident_work.wait(1)


if __name__ == "__main__":
    try:
        serve(Settings.from_environment(), Role(sys.argv[1]), *map(int, sys.argv[2:]))
    except USER_ERRORS as error:
        sys.exit(f"error: {error}")
