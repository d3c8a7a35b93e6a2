"""Samples to templates. It needs no store, so it runs the same on any machine."""

from dataclasses import replace
from itertools import chain

from ..biometrics.errors import BadSampleError, BiometricError, ModelError
from ..biometrics.matchers.registry import load_matcher
from ..biometrics.threads import CORES, in_parallel, limit_threads
from ..storage.tasks import Lease
from .errors import JobError
from .home import Home, MatcherChoice
from .items import Item
from .requests import Queue


class OtherMatcherError(JobError):
    """This machine's matcher is not the home node's, so its templates would be useless."""


def check_matcher(choice: MatcherChoice) -> None:
    try:
        stamp = load_matcher(choice.spec).stamp
    except ModelError as error:
        raise OtherMatcherError(f"the home node uses {choice.stamp}, but here: {error}") from None
    if stamp != choice.stamp:
        raise OtherMatcherError(
            f"this worker has the matcher {stamp}, and the home node has {choice.stamp};"
            " install the same version on both"
        )


def extract_chunk(home: Home, lease: Lease) -> dict[int, Item]:
    """Extract the task's samples, and return those that are not saved yet.

    After a worker died on the task, each sample is announced and saved on its own. That finds the
    one that crashes its decoder, and lets the others through.
    """
    assignment = home.assignment(lease)
    for choice in assignment.matchers.values():
        check_matcher(choice)

    def one(item: Item) -> Item:
        return _extract_for(home, item, assignment.matchers[item.modality]) if item.sample else item

    if lease.crashes:
        for place, item in assignment.items.items():
            if item.sample:
                home.note_try(lease, place)
            home.save_extracted(lease, {place: one(item)}, False)
        return {}
    items = list(assignment.items.values())
    # Bulk work has a process for each core already, but someone waits for a probe's samples.
    with limit_threads(CORES if lease.queue == Queue.SEARCH else 1):
        parts = in_parallel(lambda start, stop: list(map(one, items[start:stop])), len(items))
    return dict(zip(assignment.items, chain(*parts), strict=True))


def _extract_for(home: Home, item: Item, choice: MatcherChoice) -> Item:
    """A machine that lacks a model leaves the cluster, and does not fail everyone's job."""
    try:
        return extract(item, choice.spec)
    except (ModelError, OSError) as error:
        if isinstance(home, Home):
            raise
        raise OtherMatcherError(f"the home node uses {choice.stamp}, but here: {error}") from None


def extract(item: Item, spec: str) -> Item:
    assert item.sample is not None
    matcher = load_matcher(spec)
    try:
        extraction = matcher.extract(item.sample)
    except BadSampleError as error:
        return item.failed(str(error))
    except (BiometricError, OSError):  # the machine's fault, which the next sample would meet too
        raise
    except Exception as error:
        return item.failed(f"the {matcher.name} matcher failed on it ({error!r})")
    if len(extraction.template) != matcher.template_bytes:
        raise ModelError(f"{matcher.name} made a template that is not `template_bytes` long")
    return replace(item, sample=None, extraction=extraction, stamp=matcher.stamp)
