"""Redis and Celery. A message only says that a queue has work; the ledger says which.

So a lost message delays work until the sweeper's next round, and a doubled one does nothing.
"""

import time
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

import redis

from ...storage.database import Store
from ..errors import BrokerError
from ..requests import Queue
from . import connection
from .binding import Binding, store_name
from .broker_url import parse_broker_url
from .connection import SOCKET_SECONDS

if TYPE_CHECKING:
    from celery import Celery

WORK_TASK, CALL_TASK = "idsieve.work", "idsieve.call"
MAX_WAKE_UPS = 8  # in one queue. Each sets a worker going until the queue is empty.
NOTICE_SECONDS = 10


def celery_app(url: str) -> "Celery":
    from celery import Celery

    parsed = parse_broker_url(url)
    app = Celery("idsieve", set_as_current=False)
    app.conf.update(
        # Unlike `broker_url`, these two outrank another program's CELERY_BROKER_URL.
        broker_read_url=parsed.for_celery,
        broker_write_url=parsed.for_celery,
        broker_use_ssl=parsed.tls,
        accept_content=["json"],
        task_ignore_result=True,
        task_publish_retry=False,
        broker_transport_options={
            "ack_emulation": False,  # the ledger, not Redis, gives unfinished work out again
            "max_retries": 0,
            "socket_timeout": SOCKET_SECONDS,
            "socket_connect_timeout": SOCKET_SECONDS,
        },
    )
    return app


class Broker:
    """Queues are named after the store or the cluster, so that several can share one Redis."""

    def __init__(self, url: str, store: Store | None, cluster_key: str | None) -> None:
        self.url, self._store = url, store and store_name(store)
        self.cluster = cluster_key and connection.cluster_name(cluster_key)
        self.address = parse_broker_url(url).address
        self.redis = connection.connect(url)
        self.binding = Binding(self.redis, cluster_key) if cluster_key else None

    @cached_property
    def app(self) -> "Celery":
        return celery_app(self.url)

    def queue_name(self, queue: str) -> str:
        return f"idsieve.{self._store}.{queue}"

    def cluster_queue(self, queue: str) -> str:
        return f"idsieve.{self.cluster}.{queue}"

    def problem(self) -> str | None:
        return connection.problem(self.url)

    def wake(self, queue: str) -> None:
        names = [self.queue_name(queue)] if self._store else []
        if self.cluster and queue == Queue.EXTRACT:
            names.append(self.cluster_queue(queue))
        with suppress(redis.RedisError, OSError, BrokerError):
            for name in names:
                if self.redis.llen(name) < MAX_WAKE_UPS:
                    self.send(WORK_TASK, queue, name)

    def send(self, task: str, argument: str, queue_name: str) -> None:
        from kombu.exceptions import KombuError

        try:
            self.app.send_task(task, [argument], queue=queue_name, ignore_result=True)
        except (KombuError, redis.RedisError):
            raise BrokerError(f"Redis at {self.address} does not answer") from None

    def notify(self, job: str) -> None:
        """Tell whoever waits for the job to look at the ledger."""
        key = f"idsieve.job.{job}"
        with suppress(redis.RedisError, OSError):
            self.redis.pipeline().rpush(key, "").ltrim(key, 0, 0).expire(
                key, NOTICE_SECONDS
            ).execute()

    def wait_for_notice(self, job: str, seconds: float) -> bool:
        try:
            return bool(self.redis.blpop(f"idsieve.job.{job}", seconds))
        except (redis.RedisError, OSError):
            time.sleep(seconds)
            return False

    def close(self) -> None:
        self.redis.close()
        if "app" in vars(self):
            self.app.close()
