"""The Celery app of a worker process, and its two tasks. Settings come from the environment."""

import logging
import os
import signal
import threading
import time
from functools import cache

from celery import signals

from .broker import CALL_TASK, WORK_TASK, Broker, celery_app
from .extraction import OtherMatcherError
from .home import Home
from .logs import log_as_json
from .remote import answer_call, remote_home, secret_box
from .requests import Queue
from .runner import PASSING_ERRORS, Runner
from .settings import Settings

ROLE_VARIABLE = "IDSIEVE_ROLE"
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
app.conf.include = [__name__]
resident_work = threading.Event()
log = logging.getLogger("idsieve")
signals.setup_logging.connect(log_as_json)


@cache
def connect() -> tuple[Runner, Broker]:
    assert settings.broker is not None
    if role == "extract" and settings.cluster_key:
        broker = Broker(settings.broker, None, settings.cluster_key)
        return Runner(remote_home(broker, settings.cluster_key)), broker
    store = settings.open_store(create=True)
    broker = Broker(settings.broker, store.uid, settings.cluster_key)
    return Runner(Home(store, broker)), broker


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
        log.error("refused", extra={"cause": str(error)})
        os.kill(os.getppid(), signal.SIGTERM)
    except PASSING_ERRORS as error:
        log.warning("task put off", extra={"cause": str(error)})
        time.sleep(1)


@app.task(name=CALL_TASK)
def call(id: str) -> None:
    runner, broker = connect()
    answer_call(runner.home, broker, secret_box(settings.cluster_key or ""), id)
