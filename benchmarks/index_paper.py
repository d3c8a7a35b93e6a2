"""The index paper's experiment on real samples, beside the paper's own code and figures.

Each split draws a gallery, and 256 references a modality from other people. The multimodal
subjects are chimeric. The defaults were chosen on the probes of those who give references
here: LFW's first 500, Tongji's first 150, and the FVC fingers.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from idsieve.biometrics.arrays import Rows, Templates
from idsieve.biometrics.evaluation.indexing import (
    DEFAULT,
    PAPER,
    HitCurve,
    Split,
    build_index,
    hit_curve,
)
from idsieve.biometrics.index.settings import Fusion, Measure, Rule, Transform
from tests.support import datasets
from tests.support.datasets import Dataset

from .results import Result

SPLITS, SUBJECTS, POOL = 10, 300, 600
TUNING_FACES, TUNING_PALMS = 500, 150
# Each code as the index that it needs and the measure on it.
CODES = {
    "default": (DEFAULT, Measure.PEARSON),
    "bits alone": (DEFAULT, Measure.HAMMING),
    "paper's": (PAPER, Measure.PEARSON),
}
VARIANTS = {
    **{f"--rule {rule}": (replace(DEFAULT, rule=rule), Measure.PEARSON) for rule in Rule},
    # With one sample a subject, `within` is the default.
    "--transform raw": (replace(DEFAULT, transform=Transform.RAW), Measure.PEARSON),
    "--transform nystrom": (replace(DEFAULT, transform=Transform.NYSTROM), Measure.PEARSON),
    **{f"--depth {n}": (replace(DEFAULT, depth=n), Measure.PEARSON) for n in (4, 2, 1)},
    **{f"--mode {measure}": (DEFAULT, measure) for measure in list(Measure)[1:]},
    "hamming, unweighted": (replace(DEFAULT, weighted=False), Measure.HAMMING),
    "hamming, 1,024 bits": (replace(DEFAULT, bits=1024), Measure.HAMMING),
}
TARGETS = {"default": {1.0: 3, 0.99: 0.5}, "bits alone": {1.0: 6, 0.99: 1}}  # penetration, %


@dataclass(frozen=True)
class Source:
    dataset: Dataset
    people: list[Rows]  # each one's samples, in the order of their names
    others: Templates  # of other people, for references

    def split(self, count: int, rng: np.random.Generator) -> Split:
        """One sample enrolled and a later one searched; for palms that is the second visit."""
        people = [self.people[n] for n in rng.permutation(len(self.people))[:count]]
        halves = [np.array_split(rows, 2) for rows in people]
        enrolled, probes = self.dataset.templates[[[*map(rng.choice, h)] for h in halves]].swapaxes(
            0, 1
        )
        numbers, pool = np.arange(count, dtype=np.int32), rng.permutation(self.others)[:POOL]
        return Split(self.dataset.matcher, enrolled.copy(), numbers, probes.copy(), numbers, pool)


def _source(name: str, first: int, others: Templates | None = None) -> Source:
    dataset = datasets.load(name)
    people = [np.flatnonzero(dataset.owners == n) for n in range(first, dataset.owners.max() + 1)]
    others = dataset.templates[dataset.owners < first] if others is None else others
    return Source(dataset, [rows for rows in people if len(rows) > 1], others)


def run() -> Iterator[Result]:
    fvc = np.vstack([datasets.load(name).templates for name in datasets.FVC])
    sources = {
        "face": _source("face/lfw", TUNING_FACES),
        "palm": _source("palm/tongji", TUNING_PALMS),
        "finger": _source(datasets.CROSSMATCH, 0, fvc),
    }
    curves: dict[tuple[str, str], list[HitCurve]] = {}
    for seed in range(SPLITS):
        rng = np.random.default_rng(seed)
        for names in (("face", "palm"), ("face", "finger")):
            count = min(SUBJECTS, *(len(sources[name].people) for name in names))
            splits = [sources[name].split(count, rng) for name in names]
            built = {s: [build_index(split, s) for split in splits] for s in (DEFAULT, PAPER)}
            for code, (settings, measure) in CODES.items():
                for name, index in zip(names, built[settings], strict=True):
                    if names != ("face", "finger") or name == "finger":
                        curves.setdefault((name, code), []).append(hit_curve([index], measure))
                for fusion in Fusion:
                    curve = hit_curve(built[settings], measure, fusion)
                    curves.setdefault((f"{' + '.join(names)}, {fusion}", code), []).append(curve)
    _print_table(curves)

    def median(data: str, code: str, hit_rate: float) -> float:
        return 100 * float(np.median([c.at(hit_rate).penetration for c in curves[data, code]]))

    for code, targets in TARGETS.items():
        for hit_rate, target in targets.items():
            name = f"index-{code.split()[0]}-{hit_rate:.0%}".rstrip("%")
            ours = median("face + palm, concat", code, hit_rate)
            yield Result(name, ours, target, "% penetration", "target (chimeric face + palm)")
    for name in sources:
        ours, theirs = (median(name, code, 0.99) for code in ("default", "paper's"))
        yield Result(f"index-{name}", ours, theirs, "% penetration", "the paper's code, 99% hits")
    yield _own_references(sources["palm"].dataset)
    _print_variants(sources)


def _print_table(curves: dict[tuple[str, str], list[HitCurve]]) -> None:
    print(f"Median (worst) of {SPLITS} splits. Penetration in %, by equation 5.")
    print("| data | subjects | code | at 99% hits | at 100% | list for 99% | for 100% |")
    for (data, code), found in sorted(curves.items(), key=lambda item: item[0][0]):
        points = [[curve.at(hit_rate) for curve in found] for hit_rate in (0.99, 1.0)]
        shares = [[100 * point.penetration for point in line] for line in points]
        lengths = [[point.shortlist for point in line] for line in points]
        cells = [f"{np.median(line):.2f} ({max(line):.2f})" for line in shares]
        cells += [f"{np.median(line):g} ({max(line)})" for line in lengths]
        print(f"| {data} | {found[0].subjects} | {code} | {' | '.join(cells)} |")


def _print_variants(sources: dict[str, Source], splits: int = 3) -> None:
    print(f"One setting changed: penetration in % at 99% hits, median of {splits} splits.")
    print(f"| setting | {' | '.join(sources)} |")
    rng = np.random.default_rng(SPLITS)
    drawn = [
        [source.split(min(SUBJECTS, len(source.people)), rng) for _ in range(splits)]
        for source in sources.values()
    ]
    for label, (settings, measure) in VARIANTS.items():
        cells = []
        for group in drawn:
            if settings.rule == Rule.SYNTHETIC:
                group = [replace(split, pool=None) for split in group]
            found = [hit_curve([build_index(split, settings)], measure) for split in group]
            cells.append(f"{100 * np.median([c.at(0.99).penetration for c in found]):.2f}")
        print(f"| {label} | {' | '.join(cells)} |", flush=True)


def _own_references(palms: Dataset) -> Result:
    """All of Tongji with one image enrolled and no pool, as `index build` does by default."""
    enrolled, probes = (np.char.find(palms.names, part) >= 0 for part in ("/a0.", "/b0."))
    templates, owners = palms.templates, palms.owners
    split = Split(
        palms.matcher, templates[enrolled], owners[enrolled], templates[probes], owners[probes]
    )
    curve = hit_curve([build_index(split)], Measure.HAMMING)
    hits = 100 * np.mean(curve.shortlists <= curve.subjects // 10)
    note = f"target (Hamming, a tenth of Tongji, {len(curve.genuine)} probes)"
    return Result("index-palm-tenth", hits, 97, "% hits", note, lower_is_better=False)
