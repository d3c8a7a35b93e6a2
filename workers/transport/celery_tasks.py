"""The Celery app of a worker process, and its two tasks. Settings come from the environment."""

import logging
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from functools import cache

from celery import signals
from celery.utils.log import LoggingProxy
from celery.worker import consumer, state
from kombu import Connection
from kombu.transport.virtual import QoS

from ..dispatch.extraction import OtherMatcherError
from ..dispatch.home import Home
from ..dispatch.runner import PASSING_ERRORS, Runner
from ..processes import vitals
from ..processes.logs import log_as_json
from ..requests import Queue
from ..settings import Settings
from .binding import WrongStoreError
from .broker import CALL_TASK, WORK_TASK, Broker, celery_app
from .remote import HOME_QUEUE, answer_call, remote_home, secret_box

ROLE_VARIABLE = "IDSIEVE_ROLE"
REFUSED_SIGNAL = signal.SIGUSR2  # from a pool process to its worker
TURN_SECONDS = 1  # then Celery gets the process back, so that it can shut down

# A worker takes its tasks from these queues in one fair order, whichever of them woke it.
QUEUES = {
    "search": [Queue.SEARCH],
    "enroll": [Queue.UPKEEP, Queue.EXTRACT],
    "extract": [Queue.EXTRACT],
}

settings = Settings.from_environment()
role = os.environ[ROLE_VARIABLE]
app = celery_app(settings.broker or "")
app.conf.update(
    include=[__name__],
    broker_connection_retry_on_startup=True,
    worker_consumer=f"{__name__}:Consumer",
    worker_cancel_long_running_tasks_on_connection_loss=True,  # none is: all are acked early
    worker_enable_prefetch_count_reduction=False,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_lost_wait=0.1,  # a dead process has no result to wait for, and its place is needed
    worker_pool_start_method="spawn",
    worker_proc_alive_timeout=60,  # a busy machine starts a process slowly
)
resident_work = threading.Event()
log = logging.getLogger("idsieve")
signals.setup_logging.connect(log_as_json)
# The sweeper sends new wake-ups. With Redis away, kombu would dump the old ones into /tmp.
QoS.restore_at_shutdown = False


@signals.worker_process_init.connect
def log_stray_text(**_: object) -> None:
    """A pool process prints a plain traceback if its worker is killed while it starts."""
    sys.stderr = LoggingProxy(log, logging.ERROR)
    vitals.die_if_locked_up(settings)


class Consumer(consumer.Consumer):
    failure: Exception | None = None  # Celery logs it, and then stops as it does for Ctrl-C

    def start(self) -> None:
        try:
            super().start()
        except Exception as error:
            Consumer.failure = error
            raise

    def ensure_connected(self, conn: Connection) -> Connection:
        """Celery's own pause between tries grows to 30 s."""

        def on_error(error: Exception, pause: float) -> None:
            log.warning("no broker", extra={"cause": str(error)})

        pauses = {"interval_start": 0.5, "interval_step": 0.5, "interval_max": 4}
        return conn.ensure_connection(on_error, callback=state.maybe_shutdown, **pauses)


@cache
def connect() -> tuple[Runner, Broker]:
    assert settings.broker is not None
    if role == "extract" and settings.cluster_key:
        broker = Broker(settings.broker, None, settings.cluster_key)
        home = remote_home(broker, settings.cluster_key)
    else:
        store = settings.open_store()
        broker = Broker(settings.broker, store, settings.cluster_key)
        home = Home(store, broker)
    return Runner(home, settings.task_seconds, replaceable=True), broker


@app.task(name=WORK_TASK)
def work(queue: str) -> None:
    if queue == Queue.RESIDENT:
        resident_work.set()
        return
    runner, broker = connect()
    until = time.monotonic() + TURN_SECONDS
    try:
        while runner.run_next(QUEUES[role]):
            if time.monotonic() > until:
                broker.wake(queue)
                return
    except OtherMatcherError as error:
        with suppress(*PASSING_ERRORS):
            refuse(runner, error)
        os.kill(os.getppid(), REFUSED_SIGNAL)
    except PASSING_ERRORS as error:
        log.warning("task put off", extra={"cause": str(error)})
        time.sleep(1)


def refuse(runner: Runner, error: OtherMatcherError) -> None:
    log.error("refused", extra={"cause": str(error)})
    runner.home.report_alive(runner.name, role, f"refused: {error}")


@app.task(name=CALL_TASK)
def call(id: str) -> None:
    runner, broker = connect()
    assert broker.binding is not None
    try:
        broker.binding.require_held(runner.home.store)
    except WrongStoreError as error:
        with suppress(*PASSING_ERRORS):
            broker.send(CALL_TASK, id, broker.cluster_queue(HOME_QUEUE))
        vitals.end(str(error))
    answer_call(runner.home, broker, secret_box(settings.cluster_key or ""), id)
