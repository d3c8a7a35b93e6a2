"""Photos of whole hands, from the file to the decision. A refused photo counts as a miss.

Settings were chosen on every second person, and "unseen" gives the searches of the others.
"""

import multiprocessing
import resource
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from idsieve.biometrics.answers import Decision, SearchOptions
from idsieve.biometrics.formats.images import encode_image
from idsieve.biometrics.fusion.calibration import shipped
from idsieve.biometrics.matchers.base import score_matrix
from idsieve.biometrics.matchers.palm.views import View
from idsieve.biometrics.matchers.registry import load_matcher
from idsieve.biometrics.samples import Extracted, Rejected
from idsieve.biometrics.search.identify import search
from idsieve.workers.dispatch.extraction import extract
from tests.support import datasets
from tests.support.hands import as_fist, in_a_room, parts_of, square_of

from .identification import percent
from .people import enroll
from .results import Result

SPEC = "competitive-code"
Read = dict[Path, Extracted | Rejected]


def run() -> Iterator[Result]:
    datasets.supply_models()
    palms, backs = datasets.files("palm/hands"), datasets.files("palm/hand-backs")
    yield from _costs(palms[0])
    unseen = set(sorted({_person(path) for path in palms + backs})[1::2])
    plain = {path: _read(path.read_bytes()) for path in palms}
    first = {path: one for path, one in plain.items() if path.stem == "0"}
    later = {path: one for path, one in plain.items() if path not in first}
    yield from _searches("hands", first, later, unseen, 98)
    rooms = {path: _read(in_a_room(path, seed)) for seed, path in enumerate(later, 5000)}
    yield from _searches("hands-in-rooms", first, rooms, unseen, 95)
    yield _strangers(plain)
    sides = [
        isinstance(one, Extracted) and path.parent.name.endswith(str(one.position))
        for path, one in [*plain.items(), *rooms.items()]
    ]
    yield percent("hands-side", np.mean(sides), 98, f"of {len(sides)} photos")

    yield _refused("hand-backs", [path.read_bytes() for path in backs], 95)
    yield _refused("hand-backs-in-rooms", [in_a_room(p, n) for n, p in enumerate(backs, 5000)], 95)
    pairs = zip([path for path in first if _person(path) in unseen], backs, strict=False)
    yield _refused("drawn-fists", [as_fist(_halved(a), _halved(b)) for a, b in pairs], 95)

    random = np.random.default_rng(0)
    crops = {path: _read(_own_crop(path, random)) for path in first}
    yield from _searches("hands-among-own-crops", crops, later, unseen, None)


def _person(path: Path) -> str:
    return path.parent.name.split("-")[0]


def _halved(path: Path) -> Image.Image:
    with Image.open(path) as photo:
        return photo.reduce(2)


def _read(photo: bytes | Image.Image) -> Extracted | Rejected:
    [part] = parts_of(photo)
    return part if isinstance(part, Rejected) else extract(part, SPEC)


def _own_crop(path: Path, random: np.random.Generator) -> Image.Image:
    """A square as someone might choose it: 0.7 to 1.3 times the size, turned and moved."""
    view, photo = square_of(_halved(path), random.uniform(0.7, 1.3))
    moved = view.centre + view.up * complex(*random.uniform(-0.15, 0.15, 2))
    return Image.fromarray(photo.show(View(moved, view.up * np.exp(0.2j * random.normal())), 256))


def _searches(
    name: str, first: Read, probes: Read, unseen: set[str], target: float | None
) -> Iterator[Result]:
    """Each probe is searched for on both sides, and again as a stranger, without its own palm."""
    enrolled = {path.parent: one for path, one in first.items() if isinstance(one, Extracted)}
    gallery = enroll([load_matcher(SPEC)], [[one] for one in enrolled.values()])
    folders, hits, mates, strangers = list(enrolled), {}, Counter(), Counter()
    for path, probe in probes.items():
        hits[path] = False
        if isinstance(probe, Rejected) or path.parent not in enrolled:
            mates["refused"] += 1
            continue
        own, answer = folders.index(path.parent), search(gallery, [probe], SearchOptions())
        hits[path] = [one.subject for one in answer.ranking[:1]] == [own]
        wrong = answer.decision == Decision.MATCH and not hits[path]
        mates["wrong match" if wrong else str(answer.decision)] += 1
        others = np.flatnonzero([_person(folder / "0") != _person(path) for folder in folders])
        without = search(gallery, [probe], SearchOptions(), among=others)
        strangers[str(without.code or without.decision)] += 1
    print(f"{name}: enrolled {dict(mates)}; as strangers {dict(strangers)}")
    for suffix, people in ("", set(map(_person, hits))), ("-unseen", unseen):
        found = [hit for path, hit in hits.items() if _person(path) in people]
        if target:
            note = f"{len(found)} searches among {len(first)}"
            yield percent(f"{name}-rank-1{suffix}", np.mean(found), target, note)
    lost = 100 * mates["no_match"] / len(probes)
    yield Result(f"{name}-no-match", lost, 2 if target else 0, "%", "limit")


def _strangers(photos: Read) -> Result:
    """Whether the shipped calibration, which is Tongji's, holds for different people's photos."""
    matcher = load_matcher(SPEC)
    read = {path: one for path, one in photos.items() if isinstance(one, Extracted)}
    templates = matcher.stack([one.template for one in read.values()])
    people, sides = np.array([(_person(path), one.position) for path, one in read.items()]).T
    strangers = (people[:, None] != people) & (sides[:, None] == sides)
    scores = score_matrix(matcher.compare, templates, templates)[strangers]
    evidence = shipped(matcher).tail.evidence(scores)
    ratios = np.array([np.mean(evidence >= level) * 10 ** (level / 10) for level in (20, 30)])
    note = (
        f"limit; {len(scores):,} pairs at 1% and 0.1%: {ratios.round(2)}; most {scores.max():.3f}"
    )
    return Result("hands-strangers-over-promise", ratios.max(), 2, "times", note)


def _refused(name: str, photos: Sequence[bytes | Image.Image], target: float) -> Result:
    codes = Counter(getattr(_read(photo), "code", "accepted") for photo in photos)
    return percent(f"{name}-refused", 1 - codes["accepted"] / len(photos), target, str(dict(codes)))


def _costs(path: Path) -> Iterator[Result]:
    """Each size in a process of its own, whose peak memory is then that photo's."""
    times = []
    with Image.open(path) as photo:
        for size in (1600, 1200), (5060, 3795):
            data = encode_image(np.asarray(photo.resize(size)), "JPEG", quality=92)
            with multiprocessing.get_context("forkserver").Pool(1) as pool:
                seconds, peak = pool.apply(_cost, [data])
            print(f"a photo of {size}: {1000 * seconds:.0f} ms on one core, {peak:.0f} MB at most")
            times.append(seconds)
    yield Result("hands-time-at-ten-times", times[1] / times[0], 10, "times", "the pixels' ratio")


def _cost(data: bytes) -> tuple[float, float]:
    times = []
    for _ in range(6):
        start = time.thread_time()
        assert isinstance(_read(data), Extracted)
        times.append(time.thread_time() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return float(np.median(times)), peak / (1e6 if sys.platform == "darwin" else 1e3)
