"""Runs one Celery worker: the search worker, an enrollment worker or an extraction worker."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from enum import StrEnum
from typing import TYPE_CHECKING

from ...biometrics.kernels.threads import CORES
from ...storage.database import DATABASE_FILE
from ...storage.ledger import sweeper, tasks
from ..dispatch.keeper import Keeper
from ..errors import USER_ERRORS, BrokerError, JobError
from ..requests import Queue
from ..settings import Settings
from . import pulse
from .logs import log_as_json

if TYPE_CHECKING:
    from ..dispatch.runner import Runner
    from ..transport.broker import Broker

SEARCH_THREADS = 8
NICENESS = 10  # of bulk work, so that a search gets the cores at once

log = logging.getLogger("idsieve")


class Role(StrEnum):
    ALL = "all"  # one search worker and one enrollment worker, supervised
    SEARCH = "search"
    ENROLL = "enroll"
    EXTRACT = "extract"


def make_store(settings: Settings) -> None:
    """For the first start. It waits for Redis, which alone knows if the cluster has a store."""
    if (settings.folder / DATABASE_FILE).exists():
        return
    from ..transport.connection import problem

    while settings.in_cluster and (cause := problem(settings.broker or "")):
        log.warning("no broker", extra={"cause": cause})
        time.sleep(1)
    settings.open_store(create=True).close()
    log.warning("made a new store", extra={"store": str(settings.folder)})


def serve(settings: Settings, role: Role, concurrency: int, metrics_port: int) -> None:
    """Run until SIGINT or SIGTERM. 0 means one process a core, and no metrics."""
    if role == Role.EXTRACT and not settings.cluster_key:
        raise JobError("an extraction worker needs IDSIEVE_CLUSTER_KEY or IDSIEVE_CLUSTER_KEY_FILE")
    os.environ.update(settings.environment(), IDSIEVE_ROLE=role)  # for the pool's processes too
    # After a kill, the pool's helper process would say in plain text that it cleans up.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:semaphore_tracker")
    log_as_json()
    from ..transport import celery_tasks
    from . import vitals
    from .watch import Watch

    runner, broker = celery_tasks.connect()
    broker.problem()  # a wrong password ends it here; a Redis that is away is waited for
    queues = _queues(role, settings, broker)
    if role == Role.EXTRACT:
        _join(runner)
    if metrics_port and role == Role.SEARCH:
        from .metrics import serve_metrics

        serve_metrics(settings, metrics_port)
    vitals.die_if_locked_up(settings)
    with ExitStack() as duties:
        if role == Role.SEARCH and broker.binding:
            broker.binding.hold(runner.home.store)
            duties.callback(broker.binding.release, runner.home.store)
        if role == Role.SEARCH:
            sys.setswitchinterval(0.0005)  # or a search waits 5 ms for the GIL after every kernel
            duties.enter_context(_resident_thread(runner))
            pool = {"pool": "threads", "concurrency": SEARCH_THREADS, "prefetch_multiplier": 0}
        else:
            os.nice(NICENESS)
            celery_tasks.app.conf.worker_disable_prefetch = True
            pool = {"pool": "prefork", "concurrency": concurrency or CORES}
        store = None if role == Role.EXTRACT else runner.home.store
        processes = None if role == Role.SEARCH else concurrency or CORES
        on_duty = _on_duty(runner, broker, role, Watch(settings, broker, store, queues, processes))
        _run_celery(queues, pool, lambda: duties.enter_context(on_duty))


def _run_celery(queues: list[str], pool: dict[str, object], on_ready: Callable[[], None]) -> None:
    from celery import signals

    from ..transport.celery_tasks import REFUSED_SIGNAL, Consumer, app

    refused = threading.Event()

    def leave(*_: object) -> None:
        refused.set()
        signal.raise_signal(signal.SIGTERM)

    def ready(**_: object) -> None:
        signal.signal(signal.SIGHUP, signal.getsignal(signal.SIGTERM))  # Celery's would restart
        on_ready()

    signal.signal(REFUSED_SIGNAL, leave)
    signals.worker_ready.connect(ready, weak=False)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # where Celery prints notices that are no JSON
    worker = app.Worker(
        queues=queues,
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
        **pool,
    )
    worker.start()
    if failure := Consumer.failure:
        raise JobError(f"the worker stopped after a {type(failure).__name__}: {failure}")
    if refused.is_set() or worker.exitcode not in (None, 0, 1):  # Celery's 1 is for Ctrl-C
        raise JobError("the worker stopped after an error; see its log")


@contextmanager
def _on_duty(
    runner: "Runner", broker: "Broker", role: Role, check: Callable[[], None]
) -> Iterator[None]:
    """Tell the ledger that this worker lives, watch its health, and on the home node sweep."""

    def report() -> None:
        runner.home.report_alive(runner.name, role, broker.problem())

    def leave() -> None:
        with suppress(*USER_ERRORS):
            runner.home.report_gone(runner.name)

    with ExitStack() as duties:
        duties.enter_context(runner.keeper.repeating(report))
        duties.enter_context(duties.enter_context(closing(Keeper(1))).repeating(check))
        if role != Role.EXTRACT:
            sweeping = duties.enter_context(closing(Keeper(1)))
            duties.enter_context(sweeping.repeating(lambda: _sweep(runner, broker)))
        with suppress(*USER_ERRORS):
            report()
        log.info("ready", extra={"role": role})
        pulse.say(pulse.READY)
        yield
    leaving = threading.Thread(target=leave, daemon=True)  # a silent home node must not hold it
    leaving.start()
    leaving.join(1)


def _queues(role: Role, settings: Settings, broker: "Broker") -> list[str]:
    from ..transport.remote import HOME_QUEUE, secret_box

    if settings.cluster_key:
        secret_box(settings.cluster_key)
    if role == Role.EXTRACT:
        return [broker.cluster_queue(Queue.EXTRACT)]
    if role == Role.ENROLL:
        return [broker.queue_name(Queue.EXTRACT), broker.queue_name(Queue.UPKEEP)]
    calls = [broker.cluster_queue(HOME_QUEUE)] if settings.cluster_key else []
    return [broker.queue_name(Queue.SEARCH), broker.queue_name(Queue.RESIDENT), *calls]


def _join(runner: "Runner") -> None:
    """Wait for the home node, however long, and compare matchers with it."""
    from ..dispatch.extraction import OtherMatcherError, check_matcher
    from ..transport.celery_tasks import refuse

    while True:
        try:
            for choice in runner.home.matchers():
                check_matcher(choice)
            return
        except BrokerError as error:
            log.warning("no home node", extra={"cause": str(error)})
        except OtherMatcherError as error:
            refuse(runner, error)
            raise


def _sweep(runner: "Runner", broker: "Broker") -> None:
    from ..dispatch.runner import is_dead

    sweeper.sweep(runner.home.store, is_dead)
    for queue in Queue:
        if tasks.next_in_turn(runner.home.store.db, [queue]):
            broker.wake(queue)


@contextmanager
def _resident_thread(runner: "Runner") -> Iterator[None]:
    """The search worker's one thread for bulk work. When idle it keeps the galleries current."""
    from ..transport.celery_tasks import resident_work

    def loop() -> None:
        while not stopping.is_set():
            resident_work.clear()
            try:
                if runner.run_next([Queue.RESIDENT]):
                    continue
                runner.residents.warm_up()
            except Exception as error:  # this thread must outlive a full disk or a missing model
                log.warning("bulk work put off", extra={"cause": type(error).__name__})
            resident_work.wait(1)

    stopping, thread = threading.Event(), threading.Thread(target=loop, daemon=True)
    thread.start()
    try:
        yield
    finally:  # a task that met the interpreter's shutdown would fail its job
        stopping.set()
        resident_work.set()
        thread.join()


if __name__ == "__main__":
    pulse.start()
    try:
        serve(Settings.from_environment(), Role(sys.argv[1]), *map(int, sys.argv[2:]))
    except KeyboardInterrupt:
        pass
    except USER_ERRORS as error:
        log.error("stopped", extra={"cause": str(error)})
        pulse.say(str(error))
        sys.exit(1)
