"""What a benchmark reports, and how two things are timed side by side."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    """One row of `build/bench.json`. `peer` is the peer's figure, or the target if it has none."""

    name: str
    ours: float
    peer: float
    unit: str
    against: str  # what `peer` is, and any note on the data
    lower_is_better: bool = True

    @property
    def ratio(self) -> float:
        """Above 1 where we are ahead; at most a million, as when we make no error at all."""
        ahead, behind = (self.peer, self.ours) if self.lower_is_better else (self.ours, self.peer)
        return 1 if ahead == behind else min(ahead / max(behind, 1e-12), 1e6)


def median_seconds(*calls: Callable[[], object], rounds: int = 9) -> list[float]:
    """Run the calls in turn, after one warm-up each, so that all see the same machine."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds + 1):
        for call, taken in zip(calls, times, strict=True):
            start = time.perf_counter()
            call()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken[1:]) for taken in times]
