"""The filter bank paper's three tables, the bank's promise to strangers, and its training time."""

from collections.abc import Iterator

import numpy as np

from idsieve.biometrics.arrays import Floats, Owners
from idsieve.biometrics.evaluation.baselines import (
    BASELINES,
    FILTER_BANK,
    Recognition,
    compare_methods,
)
from idsieve.biometrics.evaluation.decisions import check_promises
from idsieve.biometrics.fusion.filter_bank import Labelled, Modalities, turns
from idsieve.biometrics.fusion.filter_bank_training import (
    RIDGE,
    design_bank,
    design_filters,
    train_filter_bank,
)
from tests.support import datasets

from .results import Result, median_seconds

SPLITS = 20
TABLES = [("face",), ("palm",), ("face", "palm")]
# Name: the faces, whether as pixels, classes, samples a class, and targets by training images.
PAIRINGS = {
    "ORL + Tongji": ("face/orl", True, 40, 10, {2: 99.5}),
    "Yale B + Tongji": ("face/yale-b", True, 38, 14, {2: 98.0}),
    "ORL + Tongji, default matchers": ("face/orl", False, 40, 10, {2: 99.5}),
    "LFW + Tongji": ("face/lfw", False, 100, 14, {2: 99.7, 3: 99.7}),
}


def run() -> Iterator[Result]:
    for name in PAIRINGS:
        yield from recognition(name)
    yield promise()
    yield training_time()


def recognition(name: str) -> Iterator[Result]:
    faces, pixels, classes, samples, targets = PAIRINGS[name]
    people = _chimeras(faces, pixels)
    for images in (2, 3):
        splits = [_split_once(people, classes, samples, images, seed) for seed in range(SPLITS)]
        print(f"\n{name}, {images} training images: rank-1 in % (features)")
        print(f"{'':20}" + "".join(f"{' + '.join(table):>16}" for table in TABLES))
        for method in (*BASELINES, FILTER_BANK):
            tops = [_top([split[table][method] for split in splits]) for table in TABLES]
            print(f"{method:20}" + "".join(f"{f'{top:.2f} ({size})':>16}" for top, size in tops))
        if images in targets:
            fused, _ = _top([split["face", "palm"][FILTER_BANK] for split in splits])
            label = f"filter bank rank-1, {name}, {images} images"
            yield Result(label, fused, targets[images], "%", "target; chimeric", False)


def promise() -> Result:
    """Search for strangers among the training classes, and among subjects enrolled later."""
    people = _chimeras("face/lfw", pixels=False)
    order = 100 + np.random.default_rng(0).permutation(350)  # the 14-sample classes stay out
    worst = 0.0
    print("\nStrangers named, at a promised FPIR of 0.1, 0.01 and 0.001")
    for size in (10, 30, 100):
        best: dict[tuple[Modalities, str], list[float]] = {}
        for shift in range(0, 350, 70):
            trained, later, strangers = np.split(np.roll(order, shift), [size, 2 * size])
            bank, _ = train_filter_bank(_take(people, trained, 2))
            galleries = {"trained": _take(people, trained, 2), "later": _take(people, later, 1)}
            for stranger in strangers[-70:]:
                traits = _take(people, stranger, 1)
                for table in TABLES:
                    for kind, gallery in galleries.items():
                        _, evidence = bank.evidence({m: traits[m][0] for m in table}, gallery)
                        best.setdefault((table, kind), []).append(evidence.max(initial=0))
        for (table, kind), evidence in best.items():
            promises = check_promises(evidence, size)
            counts = ", ".join(f"{p.observed.count} ({p.finding})" for p in promises)
            print(f"{size:4} {kind:8}{' + '.join(table):12} of {len(evidence)}: {counts}")
            worst = max(worst, promises[0].observed.value)
    return Result("filter bank FPIR at a promised 0.1, worst", worst, 0.2, "", "target; chimeric")


def training_time() -> Result:
    owners = np.repeat(np.arange(1000, dtype=np.int32), 3)
    samples = np.random.default_rng(0).normal(size=(len(owners), 428)).astype(np.float32)
    fast, slow = median_seconds(
        lambda: design_filters(samples, owners),
        lambda: _one_solve_a_class(samples, owners),
        rounds=1,
    )
    against = "one solve a class (target: 20 times slower); generated vectors"
    return Result("filter design, 1,000 classes", 1000 * fast, 1000 * slow, "ms", against)


def _one_solve_a_class(samples: Floats, owners: Owners) -> np.ndarray:
    """As quick as that can be: real arithmetic, and each R by subtraction from the total."""
    scatter = samples.T @ samples
    scatter += RIDGE * np.trace(scatter) * np.eye(len(scatter))
    classes = (samples[owners == label] for label in np.unique(owners))
    return np.transpose([np.linalg.solve(scatter - z.T @ z, z.mean(axis=0)) for z in classes])


def _chimeras(faces: str, pixels: bool) -> dict[str, Labelled]:
    """Subject n has the nth face and the nth palm, which are unrelated people's."""
    people = {}
    for modality, name in (("face", faces), ("palm", "palm/tongji")):
        dataset = datasets.load(name, f"pixels:{modality}" if pixels else None)
        vectors = dataset.matcher.vectors(dataset.templates)
        assert vectors is not None
        people[modality] = vectors, dataset.owners
    return people


def _take(people: dict[str, Labelled], subjects: np.ndarray, samples: int) -> dict[str, Labelled]:
    rows = {m: np.isin(o, subjects) & (turns(o) < samples) for m, (_, o) in people.items()}
    return {m: (vectors[rows[m]], owners[rows[m]]) for m, (vectors, owners) in people.items()}


def _split_once(
    people: dict[str, Labelled], classes: int, samples: int, images: int, seed: int
) -> dict[Modalities, dict[str, Recognition]]:
    random = np.random.default_rng(seed)
    training, probes = {}, {}
    for modality, (vectors, owners) in people.items():
        rows = random.permutation(np.flatnonzero(owners < classes))
        turn = turns(owners[rows])
        first, rest = rows[turn < images], rows[(turn >= images) & (turn < samples)]
        training[modality] = vectors[first], owners[first]
        probes[modality] = vectors[rest], owners[rest]
    bank = design_bank(training, TABLES)
    return {table: compare_methods(bank, table, training, probes) for table in TABLES}


def _top(splits: list[Recognition]) -> tuple[float, int]:
    """The best mean rate in %, and the number of features that gives it."""
    sizes = sorted(set.intersection(*(set(split.correct) for split in splits)))
    means = [np.mean([split.correct[size].mean() for split in splits]) for size in sizes]
    return 100 * float(max(means)), sizes[np.argmax(means)]
