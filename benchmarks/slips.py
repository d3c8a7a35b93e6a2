"""Is an enrolled person lost by an imperfect capture, or a stranger named by a borrowed photo?

Real files of people who were used for no setting are spoilt, extracted and searched for.
`python -m benchmarks.slips WORD` runs only one of fingers, palms, faces and borrowed.
"""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from PIL import Image, ImageOps

from idsieve.biometrics.answers import Decision, SearchOptions
from idsieve.biometrics.samples import Extracted
from idsieve.biometrics.search.gallery import Batch, Gallery
from idsieve.biometrics.search.identify import search, verify
from tests.support import datasets, palms, spoiling

from .people import Population, calibrate, chimeric, enroll, population
from .results import Result
from .spoilt import Spoil, of_face, spoilt

PEOPLE, PROBES = 180, 100  # enrolled at most, and searched for in each row
FINGERS = 10_000
INDEX, MIDDLE = "right-index", "right-middle"


def resized(scale: float) -> Spoil:
    return lambda image: ImageOps.scale(image, scale, Image.Resampling.LANCZOS)


def half(image: Image.Image) -> Image.Image:
    return image.crop((0, 0, image.width, image.height // 2))


def _probes(source: Population) -> list[tuple[int, Extracted]]:
    """Everyone's first probe comes before anyone's second."""
    people = list(enumerate(source.people[:PEOPLE]))
    turns = [
        (n, one.probes[turn][0]) for turn in range(2) for n, one in people if one.probes[turn:]
    ]
    return turns[:PROBES]


def _row(
    name: str, gallery: Gallery, probes: Sequence[tuple[int, Extracted | None]], named: float | None
) -> Iterator[Result]:
    """A refused probe is not lost, and not named."""
    outcomes, found = Counter(), 0
    for subject, probe in probes:
        answer = search(gallery, [probe], SearchOptions()) if probe else None
        outcomes[str(answer.code or answer.decision) if answer else "refused"] += 1
        found += bool(answer and answer.ranking[0].named and answer.ranking[0].subject == subject)
    note = f"{len(probes)} searches among {len(gallery):,}: {dict(outcomes)}"
    yield Result(f"{name}: no_match", 100 * outcomes["no_match"] / len(probes), 2, "%", note)
    if named:
        yield Result(f"{name}: named", 100 * found / len(probes), named, "%", "target", False)


def fingers() -> Iterator[Result]:
    """Everyone has an index and a middle finger, all synthetic but the real index fingers."""
    source = population(datasets.CROSSMATCH)
    matcher, subjects = source.matchers[0], np.arange(FINGERS)
    templates = matcher.generate(2 * FINGERS, 2)
    templates[: 2 * len(source.people) : 2] = matcher.stack(
        [p.enrolled[0].template for p in source.people]
    )
    gallery = Gallery([matcher])
    batch = Batch(templates, subjects.repeat(2).astype(np.int32), [INDEX, MIDDLE] * FINGERS)
    gallery.put(subjects, {"finger": batch})
    calibrate(gallery)
    probes = [(n, replace(sample, position=INDEX)) for n, sample in _probes(source)]
    mislabelled = [(n, replace(sample, position=MIDDLE)) for n, sample in probes]
    yield from _row("index labelled as middle", gallery, mislabelled, 90)
    rows = {"print mirrored": (ImageOps.mirror, 500)}
    rows |= {f"print at {dpi} dpi, unstated": (resized(dpi / 500), None) for dpi in (300, 380, 700)}
    rows |= {f"print at 500 dpi, stated as {dpi}": (resized(1), dpi) for dpi in (350, 700, 1000)}
    for name, (spoil, dpi) in rows.items():
        yield from _row(name, gallery, [(n, spoilt(matcher, s, spoil, dpi)) for n, s in probes], 90)
    halves = [(n, spoilt(matcher, sample, half, 500)) for n, sample in probes]
    yield from _row("print's upper half", gallery, halves, None)


def palm_rows() -> Iterator[Result]:
    source = population("palm/tongji")
    gallery = enroll(source.matchers, [person.enrolled for person in source.people[:PEOPLE]])
    for name, spoil in (palms.POSES | {"mirrored": ImageOps.mirror} | palms.FLAWS).items():
        probes = [(n, spoilt(source.matchers[0], sample, spoil)) for n, sample in _probes(source)]
        yield from _row(f"palm {name}", gallery, probes, None if name in palms.FLAWS else 90)


def faces() -> Iterator[Result]:
    source, random = population("face/lfw"), np.random.default_rng(0)
    gallery = enroll(
        source.matchers, [person.enrolled for person in source.people if person.enrolled]
    )
    for spoil in (
        spoiling.masked,
        spoiling.sunglasses,
        spoiling.blurred,
        *spoiling.ALSO_SEEN,
        *spoiling.UNSEEN,
    ):
        change = of_face(spoil, random)
        probes = [(n, spoilt(source.matchers[0], sample, change)) for n, sample in _probes(source)]
        yield from _row(f"face {spoil.__name__}", gallery, probes, None)


def borrowed() -> Iterator[Result]:
    """An enrolled person's photo with a stranger's finger. Each set lends fingers to itself."""
    photos, random = population("face/lfw"), np.random.default_rng(0)
    for title, names in ("CrossMatch", [datasets.CROSSMATCH]), ("FVC", datasets.FVC):
        searched, verified = [], []
        for name in names:
            source = chimeric(photos, population(name, settings=name in datasets.FVC), random)
            inside, outside = np.array_split(np.array(source.people), [len(source.people) * 3 // 5])
            gallery = enroll(source.matchers, [person.enrolled for person in inside])
            for subject, person in enumerate(inside):
                for stranger in outside:
                    probe = [
                        person.probes[0][0],
                        stranger.probes[subject % len(stranger.probes)][1],
                    ]
                    searched.append(search(gallery, probe, SearchOptions()).decision)
                    verified.append(verify(gallery, probe, subject, 1e-4).decision)
        for what, decisions in ("search", searched), ("verify", verified):
            share = 100 * decisions.count(Decision.MATCH) / len(decisions)
            note = f"limit; {len(decisions)} chimeric probes"
            yield Result(f"borrowed photo, {title} finger: {what} matches", share, 2, "%", note)


PARTS = {"fingers": fingers, "palms": palm_rows, "faces": faces, "borrowed": borrowed}


def run(names: Sequence[str] = tuple(PARTS)) -> Iterator[Result]:
    for name in names:
        yield from PARTS[name]()


if __name__ == "__main__":
    for result in run(sys.argv[1:] or tuple(PARTS)):
        print(result, flush=True)
