"""Does a face's quality tell which searches will miss, and is a spoilt face ever lost in silence?

On the LFW people who were used for no setting. A mate is missed if it scores under the best of one
stranger's search in ten, and lost if it is also neither doubted nor refused.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from PIL import Image

from idsieve.biometrics.errors import BadSampleError
from idsieve.biometrics.matchers.base import score_matrix
from idsieve.biometrics.matchers.face.detection import new_face
from tests.support import datasets, spoiling
from tests.support.datasets import Dataset
from tests.support.faces import sample

from .identification import named, percent
from .people import for_settings
from .results import Result

PROBES = 150  # for each way of spoiling


def run() -> Iterator[Result]:
    faces, strangers = datasets.load("face/lfw"), datasets.load("face/lfw-strangers")
    matcher, enrolled = faces.matcher, named(faces, "00.jpg")
    people = np.flatnonzero(~for_settings("face/lfw", np.arange(len(enrolled))) & (enrolled >= 0))
    best = score_matrix(matcher.compare, strangers.templates, faces.templates[enrolled[people]])
    floor, threshold = np.quantile(best.max(axis=1), [0.9, 0.999])
    doubted = np.r_[faces.doubts[np.isin(faces.owners, people)], strangers.doubts] != ""
    yield Result("faces-doubted", 100 * doubted.mean(), 3, "%", f"limit; {len(doubted)} photos")
    probes = np.setdiff1d(np.flatnonzero(np.isin(faces.owners, people)), enrolled)
    scores = [_score(faces, faces.templates[row], enrolled[faces.owners[row]]) for row in probes]
    qualities = matcher.qualities(faces.templates)
    poorer = np.minimum(qualities[probes], qualities[enrolled[faces.owners[probes]]])
    for name, bar in ("an FPIR of 0.001", threshold), ("the floor", floor):
        missed, lowest = np.array(scores) < bar, poorer <= np.quantile(poorer, 0.1)
        note = f"of {missed.sum()} in {len(probes)} searches that score under {name}, {bar:.2f}"
        yield percent(f"face-misses-in-lowest-tenth, {name}", lowest[missed].mean(), 50, note)
    yield from _spoilt(faces, people, floor)


def _score(faces: Dataset, template: np.ndarray, row: int) -> float:
    return float(faces.matcher.compare(template, faces.templates, np.array([row]))[0])


def _spoilt(faces: Dataset, people: np.ndarray, floor: float) -> Iterator[Result]:
    random, enrolled, later = (
        np.random.default_rng(0),
        named(faces, "00.jpg"),
        named(faces, "01.jpg"),
    )
    for spoil in *spoiling.FITTED, *spoiling.ALSO_SEEN, *spoiling.UNSEEN:
        outcomes, reasons = Counter(), Counter()
        for person in random.choice(people[later[people] >= 0], PROBES, replace=False):
            photo = Image.open(datasets.DATA / "face/lfw" / faces.names[later[person]])
            photo = spoil(photo, new_face(photo, None, 1).points, random)
            try:
                made = faces.matcher.extract(sample(photo))
            except BadSampleError as error:
                outcome, reason = "refused", str(error)
            else:
                score = _score(faces, np.frombuffer(made.template, np.uint8), enrolled[person])
                outcome = "recognised" if score >= floor else "doubted" if made.doubt else "lost"
                reason = made.doubt or ""
            outcomes[outcome] += 1
            reasons[reason.partition(";")[0][:40]] += 1
        note = f"limit; {dict(outcomes)}; most often said: {reasons.most_common(1)}"
        yield Result(f"face {spoil.__name__}: lost", 100 * outcomes["lost"] / PROBES, 2, "%", note)
