"""Files to templates. It needs no store, so it runs the same on any machine."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import TypeVar

from ...biometrics.captures import split
from ...biometrics.errors import BadSampleError, BiometricError, ModelError
from ...biometrics.kernels.threads import CORES, in_parallel, limit_threads
from ...biometrics.matchers.registry import load_matcher
from ...biometrics.samples import Entry, Extracted, Rejected
from ...storage.ledger.tasks import Lease
from ..errors import JobError
from ..requests import Queue
from .chunks import Parts
from .home import Assignment, Home, MatcherChoice

T = TypeVar("T")
U = TypeVar("U")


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


def extract_chunk(home: Home, lease: Lease) -> dict[int, Parts]:
    """Extract the task's files, and return those that are not saved yet.

    After a worker died on the task, each file is announced and saved on its own. That finds the
    one that crashes its decoder, and lets the others through.
    """
    assignment = home.assignment(lease)
    for choice in assignment.matchers.values():
        check_matcher(choice)

    def one(place: int) -> Parts:
        try:
            return extract_file(assignment, place)
        except (ModelError, OSError) as error:
            if isinstance(home, Home):
                raise
            # A machine that lacks a model leaves the cluster, and does not fail everyone's job.
            raise OtherMatcherError(f"the home node's matcher cannot run here: {error}") from None

    places = list(assignment.entries)
    if lease.crashes:
        for place in places:
            home.note_try(lease, place)
            home.save_extracted(lease, {place: one(place)}, False)
        return {}
    # Bulk work has a process for each core already, but someone waits for a probe's samples.
    with limit_threads(CORES if lease.queue == Queue.SEARCH else 1):
        return dict(zip(places, _on_all_threads(one, places), strict=True))


def _on_all_threads(function: Callable[[T], U], values: list[T]) -> Iterator[U]:
    return chain(*in_parallel(lambda a, b: list(map(function, values[a:b])), len(values)))


def extract_file(assignment: Assignment, place: int) -> Parts:
    entry, matchers = assignment.entries[place], assignment.matchers

    def cuts(modality: str) -> bool:
        return modality in matchers and load_matcher(matchers[modality].spec).takes_parts

    def of_part(part: Entry | Rejected) -> Extracted | Rejected:
        if isinstance(part, Rejected):
            return part
        if not (choice := matchers.get(part.modality or "")):
            problem = f"the gallery has no matcher for {part.modality!r}"
            return part.rejected(BadSampleError(problem, "no_matcher"))
        known = _as_enrolled(assignment, part, choice)
        return known or extract(part, choice.spec, probe=assignment.probes)

    if place in assignment.deadly:
        problem = "reading it crashed or stalled the worker; save it again in another format"
        return Parts([], [entry.rejected(BadSampleError(problem))])
    parts = _blaming(entry, "splitting", lambda: split(entry, cuts))
    return Parts.of([parts] if isinstance(parts, Rejected) else _on_all_threads(of_part, parts))


def _as_enrolled(assignment: Assignment, part: Entry, choice: MatcherChoice) -> Extracted | None:
    """A part that is enrolled already gets no template, which makes a repeated import quick."""
    if part.dpi or part.pick:  # they may be corrections, and only the template can tell
        return None
    for known in assignment.enrolled:
        if (known.subject, known.stamp) == (part.subject, choice.stamp) and known.is_again(part):
            return replace(known, file=str(part.path), fields=part.fields)
    return None


def extract(
    entry: Entry, spec: str, kept: bool = False, probe: bool = False
) -> Extracted | Rejected:
    matcher, sample = load_matcher(spec), replace(entry.sample, kept=kept, probe=probe)
    made = _blaming(entry, f"the {matcher.name} matcher", lambda: matcher.extract(sample))
    if isinstance(made, Rejected):
        return made
    if len(made.template) != matcher.template_bytes:
        raise ModelError(f"{matcher.name} made a template that is not `template_bytes` long")
    found = made.template, made.quality, made.doubt, made.crop, matcher.stamp
    given = entry.subject, str(entry.path), entry.digest, entry.group, entry.fields
    return Extracted(matcher.modality, entry.position, *found, *given)


def _blaming(entry: Entry, step: str, run: Callable[[], T]) -> T | Rejected:
    """A step's result, or the entry's rejection if the fault is its own."""
    try:
        return run()
    except BadSampleError as error:
        return entry.rejected(error)
    except (BiometricError, OSError):  # the machine's fault, which the next sample would meet too
        raise
    except Exception as error:
        return entry.rejected(BadSampleError(f"{step} failed on it ({error!r})"))
