"""Prometheus metrics, read from the ledger at each scrape and served on loopback only."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from ...storage.ledger import jobs, sweeper, tasks
from ...storage.register import galleries
from ..errors import JobError
from ..requests import Queue
from ..settings import Settings


class _Ledger(Collector):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def collect(self) -> Iterator[GaugeMetricFamily]:
        with (
            self._settings.open_store() as store,
            store.read() as db,
        ):  # a scrape has its own thread
            gauges = {
                ("queued_tasks", "queue"): dict.fromkeys(map(str, Queue), 0) | tasks.depths(db),
                ("jobs", "state"): jobs.count_by_state(db),
                ("workers", "role"): Counter(worker.role for worker in sweeper.workers(db)),
                ("subjects", "gallery"): {row.name: row.subjects for row in galleries.every(db)},
            }
        for (name, label), values in gauges.items():
            family = GaugeMetricFamily(f"idsieve_{name}", f"Number of {name}", labels=[label])
            for key, value in values.items():
                family.add_metric([key], value)
            yield family


def serve_metrics(settings: Settings, port: int) -> None:
    registry = CollectorRegistry()
    registry.register(_Ledger(settings))
    try:
        start_http_server(port, "127.0.0.1", registry)
    except OSError as error:
        raise JobError(f"metrics cannot be served on port {port}: {error.strerror}") from None
