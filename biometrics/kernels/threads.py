"""Threads for kernels that release the GIL.

numba's own `parallel=True` is not used: without TBB or OpenMP it aborts when two threads enter it,
and the search worker serves several searches at once.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from typing import TypeVar

T = TypeVar("T")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_pool = ThreadPoolExecutor(CORES, thread_name_prefix="kernel")
_limit: ContextVar[int] = ContextVar("threads", default=CORES)


@contextmanager
def limit_threads(count: int) -> Iterator[None]:
    """Let `in_parallel` use at most `count` threads, for the calling thread only."""
    token = _limit.set(count)
    try:
        yield
    finally:
        _limit.reset(token)


def in_parallel(work: Callable[[int, int], T], count: int, grain: int = 1) -> list[T]:
    """Call `work(start, stop)` on parts of `range(count)`, and return the results in order.

    Parts start at multiples of `grain`, which should be worth about 0.1 ms or more.
    """
    grains = -(-count // grain)
    parts = min(_limit.get(), count // grain)
    if parts < 2:
        return [work(0, count)]

    def alone(start: int, stop: int) -> T:
        with limit_threads(1):
            return work(start, stop)

    edges = [min(grains * part // parts * grain, count) for part in range(parts + 1)]
    first, *others = pairwise(edges)
    futures = [_pool.submit(alone, *span) for span in others]
    results = [alone(*first)]
    # A part that no pool thread has begun is taken back, so a search never queues behind bulk work.
    for span, future in zip(others, futures, strict=True):
        results.append(alone(*span) if future.cancel() else future.result())
    return results
