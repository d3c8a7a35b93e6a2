"""Decisions for real people among many synthetic ones, and what a stranger's search costs.

`python -m benchmarks.large_decisions finger` runs one finger among 10,000. With `fused` it runs two
fingers, face + finger and a face among IDSIEVE_BENCH_SUBJECTS. The FVC sets gave the settings;
CrossMatch and the faces did not. Times are of one core.
"""

import os
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle

import numpy as np

from idsieve.biometrics.answers import Answer, Decision, SearchOptions
from idsieve.biometrics.index.settings import IndexSettings
from idsieve.biometrics.index.training import TRAINING_SAMPLES, fit_encoder
from idsieve.biometrics.kernels.threads import limit_threads
from idsieve.biometrics.matchers.finger.synthetic import finger_templates
from idsieve.biometrics.matchers.registry import load_matcher
from idsieve.biometrics.search.gallery import Batch, Gallery
from idsieve.biometrics.search.identify import search
from tests.support import datasets

from .galleries import PAGE, face_templates
from .people import Visit, calibrate, enroll, population, samples_of, shares
from .results import Result

SIZE = int(os.environ.get("IDSIEVE_BENCH_SUBJECTS", 1_000_000))
FINGERS = 10_000
GOOD = 0.6  # a print's quality: four in five FVC prints have it
RIGHT, LEFT = "right-index", "left-index"
OPTIONS = SearchOptions()
SETS = {"CrossMatch": [datasets.CROSSMATCH], "FVC": datasets.FVC}
SCENARIOS = {"two fingers": (1, 2), "face + finger": (0, 1), "face": (0,)}  # places in a visit
STRANGERS = 2  # searches for each person while they are not enrolled


def _summary(answers: Sequence[Answer]) -> str:
    codes = dict(Counter(str(answer.code) for answer in answers if answer.code))
    return f"{len(answers)} searches: {' / '.join(f'{x:.1f}' for x in shares(answers))}; {codes}"


def _search(gallery: Gallery, probe: Visit) -> Answer:
    """With its stages' times scaled to the processor time that it took."""
    started = time.process_time()
    answer = search(gallery, probe, OPTIONS)
    scale = 1000 * (time.process_time() - started) / sum(stage.ms for stage in answer.stages)
    return replace(answer, stages=[replace(stage, ms=scale * stage.ms) for stage in answer.stages])


def _cost(answers: Sequence[Answer]) -> str:
    whole = np.median([sum(stage.ms for stage in answer.stages) for answer in answers])
    second = [sum(s.ms for s in answer.stages if s.name == "second look") for answer in answers]
    return f"{whole:.1f} ms, of which the second look takes {np.median(second):.1f}"


def one_finger() -> Iterator[Result]:
    """Each set's fingers in turn: half are enrolled, and the other half are strangers."""
    matcher, calibration = load_matcher("minutiae"), None
    padding = finger_templates(np.arange(FINGERS), 0, seed=3)
    for title, names in SETS.items():
        mates, strangers, good, lost = [], [], [], {}
        for name in names:
            people, before = list(samples_of(name).values()), len(mates)
            for half in range(2):
                inside = people[half::2]
                gallery = enroll([matcher], [own[:1] for own in inside], padding, calibration)
                calibration = gallery.shelves["finger"].calibration
                mates += [_search(gallery, [probe]) for own in inside for probe in own[1:]]
                for probe in (probe for own in people[1 - half :: 2] for probe in own):
                    strangers.append(_search(gallery, [probe]))
                    good.append(matcher.qualities(matcher.stack([probe.template]))[0] >= GOOD)
            lost[name] = sum(answer.decision == Decision.NO_MATCH for answer in mates[before:])
        print(f"{title}, enrolled: {_summary(mates)}; lost: {lost}")
        print(f"{title}, strangers: {_summary(strangers)}; {_cost(strangers)}")
        cleared = shares([answer for answer, fine in zip(strangers, good, strict=True) if fine])[2]
        name, note = f"a {title} finger among 10,000", f"target; the {sum(good)} with a good print"
        yield Result(f"{name}: strangers cleared", cleared, 97, "%", note, lower_is_better=False)
        yield Result(f"{name}: enrolled people given no_match", shares(mates)[2], 0.5, "%", "limit")


def _planted() -> dict[str, list[list[Visit]]]:
    """Chimeric people's visits: a face, and two fingers of one set. The first is enrolled."""
    faces = cycle(person for person in population("face/lfw").people if len(person.probes) > 3)
    people = defaultdict(list)
    for title, names in SETS.items():
        for fingers in (list(samples_of(name).values()) for name in names):
            for right, left in zip(fingers[::2], fingers[1::2], strict=False):
                face = next(faces)
                photos = [*face.enrolled, *(probe[0] for probe in face.probes)]
                people[title].append(
                    [
                        [photo, replace(one, position=RIGHT), replace(other, position=LEFT)]
                        for photo, one, other in zip(photos, right, left, strict=False)
                    ]
                )
    return people


def _synthetic_gallery() -> Gallery:
    """To halve the time that this takes, each finger is one subject's right and the next's left."""
    gallery = Gallery(map(load_matcher, ["sface", "minutiae"]))
    shelf, drawn = gallery.shelves["finger"], np.arange(TRAINING_SAMPLES, dtype=np.int32)
    encoder, _ = fit_encoder(shelf.matcher, IndexSettings(), finger_templates(drawn, 0, 4), drawn)
    shelf.use_encoder(encoder)
    shelf.reserve(SIZE + 1000)  # which makes room for twice as many
    for start in range(0, SIZE, PAGE):
        subjects = np.arange(start, min(start + PAGE, SIZE))
        owners, fingers = subjects.astype(np.int32), finger_templates(subjects, 0, seed=3)
        rows, sides = np.roll(np.arange(len(owners)).repeat(2), 1), [LEFT, RIGHT] * len(owners)
        codes = encoder.encode(shelf.matcher, fingers)
        batches = {
            "face": Batch(face_templates(len(owners), start), owners),
            "finger": Batch(fingers[rows], owners.repeat(2), sides, codes[rows]),
        }
        gallery.put(subjects, batches)
    calibrate(gallery)
    return gallery


def fused() -> Iterator[Result]:
    """Each person is searched for as a stranger, then enrolled and searched for again."""
    started, gallery, subject = time.process_time(), _synthetic_gallery(), SIZE
    print(f"built {SIZE:,} subjects in {time.process_time() - started:.0f} s", flush=True)
    for title, people in _planted().items():
        mates, strangers, misnamed = defaultdict(list), defaultdict(list), 0
        for enrolled, *visits in people:
            for name, places in SCENARIOS.items():
                probes = [[visit[place] for place in places] for visit in visits[:STRANGERS]]
                strangers[name] += [_search(gallery, probe) for probe in probes]
            gallery.put_subject(subject, enrolled)
            for name, places in SCENARIOS.items():
                for visit in visits:
                    answer = _search(gallery, [visit[place] for place in places])
                    mates[name].append(answer)
                    wrong = answer.ranking[0].subject != subject
                    misnamed += wrong and answer.decision == Decision.MATCH
            gallery.remove(np.array([subject]))  # since the sets share people
        for name in SCENARIOS:
            print(f"{title}, {name}, enrolled: {_summary(mates[name])}; {_cost(mates[name])}")
            print(f"  strangers: {_summary(strangers[name])}; {_cost(strangers[name])}", flush=True)
            if name != "face":
                about, note = f"{title}, {name} among {SIZE:,}", f"target; {misnamed} misnamed"
                yield Result(f"{about}: matched", shares(mates[name])[0], 98, "%", note, False)
                yield Result(f"{about}: cleared", shares(strangers[name])[2], 98, "%", note, False)


PARTS = {"finger": one_finger, "fused": fused}


def run(names: Sequence[str] = tuple(PARTS)) -> Iterator[Result]:
    with limit_threads(1):
        for name in names:
            yield from PARTS[name]()


if __name__ == "__main__":
    for result in run(sys.argv[1:] or tuple(PARTS)):
        print(result, flush=True)
