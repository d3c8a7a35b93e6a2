"""Redis and Celery. A message only says that a queue has work; the ledger says which.

So a lost message delays work until the sweeper's next round, and a doubled one does nothing.
"""

import hashlib
import time
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from .errors import BrokerError
from .requests import Queue

if TYPE_CHECKING:
    from celery import Celery

WORK_TASK, CALL_TASK = "idsieve.work", "idsieve.call"
SOCKET_SECONDS = 2
MAX_WAKE_UPS = 8  # in one queue. Each sets a worker going until the queue is empty.
NOTICE_SECONDS = 10


def redis_url(url: str) -> str:
    """`url` as redis-py takes it. Celery spells a unix socket `redis+socket://`."""
    return url.replace("redis+socket://", "unix://").replace("virtual_host=", "db=")


def celery_app(url: str) -> "Celery":
    from celery import Celery

    app = Celery("idsieve", set_as_current=False)
    app.conf.update(
        broker_url=url.replace("unix://", "redis+socket://").replace("db=", "virtual_host="),
        accept_content=["json"],
        task_ignore_result=True,
        task_publish_retry=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_transport_options={
            "max_retries": 0,
            "socket_timeout": SOCKET_SECONDS,
            "socket_connect_timeout": SOCKET_SECONDS,
        },
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_pool_start_method="spawn",
    )
    if url.startswith("rediss://") and "ssl_" not in url:  # Celery would not check the server
        app.conf.broker_use_ssl = {"ssl_cert_reqs": "required", "ssl_check_hostname": True}
    return app


def cluster_name(key: str) -> str:
    return hashlib.sha256(b"idsieve cluster name" + key.encode()).hexdigest()[:16]


class Broker:
    """Queues are named after the store or the cluster, so that several can share one Redis."""

    def __init__(self, url: str, store_uid: str | None, cluster_key: str | None) -> None:
        self.url, self._store_uid = url, store_uid
        self.cluster = cluster_key and cluster_name(cluster_key)
        try:
            parts = urlsplit(url)
            self.address = (
                parts.path if parts.hostname is None else f"{parts.hostname}:{parts.port or 6379}"
            )
            self.redis: Any = redis.Redis.from_url(
                redis_url(url),
                socket_timeout=SOCKET_SECONDS,
                socket_connect_timeout=SOCKET_SECONDS,
                retry=Retry(NoBackoff(), 0),
            )
        except ValueError:  # its message may quote the password
            raise BrokerError(
                "IDSIEVE_BROKER is not a Redis URL such as redis://:PASSWORD@HOST:6379;"
                " write a password's special characters as %XX"
            ) from None

    @cached_property
    def app(self) -> "Celery":
        return celery_app(self.url)

    def queue_name(self, queue: str) -> str:
        return f"idsieve.{self._store_uid}.{queue}"

    def cluster_queue(self, queue: str) -> str:
        return f"idsieve.{self.cluster}.{queue}"

    def problem(self) -> str | None:
        """Why Redis cannot be used, if it cannot."""
        try:
            self.redis.ping()
        except redis.AuthenticationError:
            return f"Redis at {self.address} refuses the password in IDSIEVE_BROKER"
        except (redis.RedisError, OSError) as error:
            return f"Redis at {self.address} does not answer ({error}); check IDSIEVE_BROKER"
        return None

    def wake(self, queue: str) -> None:
        names = [self.queue_name(queue)] if self._store_uid else []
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
        except KombuError:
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
