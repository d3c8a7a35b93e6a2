"""Fingerprint matching: accuracy and speed beside NBIS, large galleries, and the generator.

A set is an array (fingers, IMPRESSIONS, template bytes). A refused image is an empty template in
it, which matches nothing and so counts as an error.
"""

import time
from collections.abc import Generator, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path

import nbis
import numpy as np
from PIL import Image

from idsieve.biometrics.arrays import Floats, Template, Templates
from idsieve.biometrics.evaluation.metrics import equal_error_rate, mate_ranks
from idsieve.biometrics.formats.images import encode_image
from idsieve.biometrics.index.settings import IndexSettings
from idsieve.biometrics.index.training import TRAINING_SAMPLES, fit_encoder
from idsieve.biometrics.kernels.threads import in_parallel
from idsieve.biometrics.matchers.base import Kernel, score_matrix
from idsieve.biometrics.matchers.finger.comparison import compare_scores
from idsieve.biometrics.matchers.finger.matcher import MinutiaeMatcher
from idsieve.biometrics.matchers.finger.synthetic import finger_templates
from idsieve.biometrics.matchers.finger.template import as_words, pack, unpack
from idsieve.biometrics.samples import Sample
from tests.support import datasets
from tests.support.datasets import CROSSMATCH, DATA, FVC

from .finger_fitting import fit, spoil
from .results import Result, median_seconds

MATCHER = MinutiaeMatcher()
MATCHED = 30  # a score that counts as a match; 1 in 1,000 strangers reaches 10
IMPRESSIONS = 8
CROWD = 100_000  # synthetic fingers added to a gallery
SHORTLIST = 300  # of the screen's best, passed to the full comparison
DEPTHS = (1, 10, 100, SHORTLIST, 1000, 3000)
SOURCEAFIS = "SourceAFIS 3.18.1 on the same images, quoted from a separate run"

higher = partial(Result, lower_is_better=False)


def run() -> Iterator[Result]:
    sets = {name: _load(name) for name in (*FVC, CROSSMATCH)}
    crowd = finger_templates(np.arange(CROWD), 0)
    bozorth_rate = yield from _accuracy(sets)
    yield from _speed(sets, bozorth_rate)
    yield from _large_gallery(sets, crowd)
    yield from _other_inputs(sets)
    _print_index(sets, crowd)
    _print_generator(sets, crowd)


def _load(name: str) -> Templates:
    dataset = datasets.load(name)
    names = [f"{path.parent.name}/{path.name}" for path in datasets.files(name)]
    templates = np.zeros((len(names), MATCHER.template_bytes), np.uint8)
    templates[np.isin(names, dataset.names)] = dataset.templates
    return templates.reshape(-1, IMPRESSIONS, MATCHER.template_bytes)


def _flat(fingers: Templates) -> Templates:
    return fingers.reshape(-1, MATCHER.template_bytes)


def _all_pairs(kernel: Kernel, fingers: Templates) -> Floats:
    return score_matrix(kernel, _flat(fingers), _flat(fingers))


def _split(scores: Floats) -> tuple[Floats, Floats]:
    """Genuine and impostor scores: each pair once, the later image as the probe, if compared."""
    probe, enrolled = np.nonzero(np.tri(len(scores), k=-1, dtype=bool) & ~np.isnan(scores))
    same = probe // IMPRESSIONS == enrolled // IMPRESSIONS
    return scores[probe, enrolled][same], scores[probe, enrolled][~same]


def _eer(scores: Floats) -> float:
    return 100 * equal_error_rate(*_split(scores))


def _rank_1(scores: Floats) -> float:
    """Of (fingers * IMPRESSIONS, fingers) scores against the first impressions, in %."""
    ranks = mate_ranks(scores, np.arange(len(scores)) // IMPRESSIONS)
    return 100 * float(np.mean(ranks.reshape(-1, IMPRESSIONS)[:, 1:] == 1))


def run_nbis(name: str) -> tuple[Floats, float]:
    """NBIS's scores, and its comparisons a second. On CrossMatch it is too slow for all pairs."""
    extractor = nbis.new_nbis_extractor(
        nbis.NbisExtractorSettings(
            min_quality=0.0,
            get_center=False,
            check_fingerprint=False,
            compute_nfiq2=False,
            ppi=datasets.DPI.get(name),
        )
    )
    found = [extractor.extract_minutiae(path.read_bytes()) for path in datasets.files(name)]
    finger, impression = np.divmod(np.arange(len(found)), IMPRESSIONS)
    wanted = np.tri(len(found), k=-1, dtype=bool)
    if name == CROSSMATCH:
        wanted = wanted & (finger[:, None] == finger) | (impression == 0)
    scores = np.full(wanted.shape, np.nan, np.float32)
    start = time.thread_time()
    scores[wanted] = [found[a].compare(found[b]) for a, b in np.argwhere(wanted)]
    return scores, wanted.sum() / (time.thread_time() - start)


def _held_out_eer(name: str, fingers: Templates) -> float:
    settings = fit([datasets.load(other) for other in FVC if other != name])
    return _eer(
        _all_pairs(
            lambda a, b, rows: compare_scores(as_words(a), as_words(b), rows, settings), fingers
        )
    )


def _accuracy(sets: dict[str, Templates]) -> Generator[Result, None, float]:
    parts = in_parallel(lambda a, b: [_held_out_eer(n, sets[n]) for n in FVC[a:b]], len(FVC))
    held_out = [eer for part in parts for eer in part]
    ours = [_all_pairs(MATCHER.compare, fingers) for fingers in sets.values()]
    peers, rates = zip(*map(run_nbis, sets), strict=True)
    shipped, peer = [_eer(scores) for scores in ours], [_eer(scores) for scores in peers]
    print(f"{'equal error rate, %':30}{'held out':>10}{'shipped':>10}{'NBIS':>10}{'refused':>10}")
    for name, *row in zip(sets, [*held_out, shipped[-1]], shipped, peer, strict=True):
        figures = "".join(f"{eer:10.2f}" for eer in row)
        print(f"{name:30}{figures}{len(datasets.load(name).rejected):10}")

    fvc, crossmatch = float(np.mean(held_out)), shipped[-1]
    note = "NBIS; ours with settings fitted on the other five sets; target 0.6"
    yield Result("finger-eer-fvc", fvc, float(np.mean(peer[:-1])), "%", note)
    yield Result("finger-eer-fvc-sourceafis", fvc, 5.95, "%", SOURCEAFIS)
    note = "NBIS, with impostors against first impressions only; target 0.25"
    yield Result("finger-eer-crossmatch", crossmatch, peer[-1], "%", note)
    yield Result("finger-eer-crossmatch-sourceafis", crossmatch, 0.88, "%", SOURCEAFIS)
    ranks = (_rank_1(scores[-1][:, ::IMPRESSIONS]) for scores in (ours, peers))
    yield higher("finger-rank-1", *ranks, "%", "NBIS on CrossMatch; target 99.5")
    return rates[-1]


def _speed(sets: dict[str, Templates], bozorth_rate: float) -> Iterator[Result]:
    real = _flat(sets[CROSSMATCH])
    gallery = np.resize(real, (CROWD, real.shape[1]))  # far larger than the processor's cache

    def search(kernel: Kernel, count: int) -> None:
        for probe, rows in zip(real[::17], np.array_split(np.arange(count), 24), strict=True):
            kernel(probe, gallery, rows)

    for kernel, count, target in (
        (MATCHER.screen, CROWD, "1.5 M"),
        (MATCHER.compare, 7200, "30,000"),
    ):
        [seconds] = median_seconds(partial(search, kernel, count))
        note = f"Bozorth3; CrossMatch prints, one core; target {target}"
        yield higher(f"finger-{kernel.__name__}", count / seconds, bozorth_rate, "pairs/s", note)
    yield Result("finger-template", MATCHER.template_bytes, 2200, "bytes", "target")


def _search(probes: Templates, enrolled: Templates, crowd: Templates) -> np.ndarray:
    """For each of (fingers, n) probes, its mate's depth after the screen, and whether it won."""
    gallery = np.concatenate([enrolled, crowd])
    everyone = np.arange(len(gallery))

    def one(number: int) -> tuple[int, bool]:
        probe, mate = _flat(probes)[number], number // probes.shape[1]
        screened = MATCHER.screen(probe, gallery, everyone)
        shortlist = np.argpartition(-screened, SHORTLIST)[:SHORTLIST]
        scores = MATCHER.compare(probe, gallery, shortlist)
        return (screened >= screened[mate]).sum(), list(shortlist[scores == scores.max()]) == [mate]

    parts = in_parallel(lambda a, b: [one(n) for n in range(a, b)], len(_flat(probes)))
    return np.array([outcome for part in parts for outcome in part])


def _large_gallery(sets: dict[str, Templates], crowd: Templates) -> Iterator[Result]:
    random = np.random.default_rng(1)

    def spoiled(template: Template) -> Template:
        return pack(spoil(unpack(template), random)) if template.any() else template

    def search(names: list[str], change: bool) -> np.ndarray:
        outcomes = []
        for name in names:
            probes = sets[name][:, 1:].copy()
            probes = np.apply_along_axis(spoiled, 2, probes) if change else probes
            outcomes.append(_search(probes, sets[name][:, 0], crowd))
        return np.concatenate(outcomes)

    outcomes = {
        "CrossMatch": search([CROSSMATCH], False),
        "FVC": search(FVC, False),
        "FVC, probes spoiled": search(FVC, True),
    }
    print(f"% of mates within a depth of the screen, among {CROWD:,} synthetic fingers")
    print(" " * 20 + "".join(f"{depth:8}" for depth in DEPTHS) + "  rank-1 in the end")
    for label, outcome in outcomes.items():
        shares = [np.mean(outcome[:, 0] <= depth) for depth in DEPTHS] + [outcome[:, 1].mean()]
        print(f"{label:20}" + "".join(f"{100 * share:8.1f}" for share in shares))
    found = 100 * outcomes["CrossMatch"][:, 1].mean()
    yield higher("finger-rank-1-100k", found, 99, "%", "target; CrossMatch among synthetic fingers")


def _other_inputs(sets: dict[str, Templates]) -> Iterator[Result]:
    paths = sorted((DATA / "formats/iso-19794-2/fvc2002-db1").glob("*/*"))
    records = MATCHER.stack([MATCHER.extract(Sample(p.read_bytes())).template for p in paths])
    fingers = sets["finger/fvc2002-db1"]
    found = []
    for impression in range(IMPRESSIONS):
        probes = _flat(np.roll(fingers, -impression, axis=1))
        enrolled = records[impression::IMPRESSIONS].copy()
        found.append(_rank_1(score_matrix(MATCHER.compare, probes, enrolled)))
    note = "target; another vendor's ISO templates enrolled, each impression in turn"
    yield higher("finger-vendor", float(np.mean(found)), 95, "%", note)

    # A quarter or half turn loses no pixel, so one that does is added.
    fingers, paths = sets[CROSSMATCH], datasets.files(CROSSMATCH)[1::IMPRESSIONS]
    turns = zip(paths, cycle((90, 180, 270, 40)))
    probes = MATCHER.stack([MATCHER.extract(_turned(*turn)).template for turn in turns])
    ranks = mate_ranks(
        score_matrix(MATCHER.compare, probes, fingers[:, 0].copy()), range(len(paths))
    )
    note = "target; CrossMatch images turned by 40, 90, 180 or 270 degrees"
    yield higher("finger-turned", 100 * float(np.mean(ranks == 1)), 99.5, "%", note)


def _turned(path: Path, degrees: int) -> Sample:
    image = Image.open(path).convert("L")
    image = image.rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor=255)
    return Sample(encode_image(np.asarray(image), "PNG"))


def _print_index(sets: dict[str, Templates], crowd: Templates) -> None:
    """Real mates are ranked among their own set, since synthetic strangers would be too easy."""
    known = crowd[:TRAINING_SAMPLES]
    encoder, _ = fit_encoder(MATCHER, IndexSettings(), known, np.arange(len(known), dtype=np.int32))
    print(f"% of strangers ahead of the mate by {encoder.length} smooth scores: mean, 90, 95, 99%")
    for label, group in _groups(sets).items():
        shares = []
        for fingers in group:
            codes = encoder.query(MATCHER, _flat(fingers))
            owner = np.arange(len(codes)) // IMPRESSIONS
            for row, scores in enumerate(codes @ codes.T):
                mates = scores[(owner == owner[row]) & (np.arange(len(codes)) != row)]
                shares += [np.mean(scores[owner != owner[row]] >= mate) for mate in mates]
        figures = [np.mean(shares), *np.percentile(shares, [90, 95, 99])]
        print(f"{label:20}" + "".join(f"{100 * share:8.1f}" for share in figures))


def _groups(sets: dict[str, Templates]) -> dict[str, list[Templates]]:
    synthetic = np.stack([finger_templates(range(60), n, 1) for n in range(IMPRESSIONS)], axis=1)
    fvc = [sets[name] for name in FVC]
    return {"FVC": fvc, "CrossMatch": [sets[CROSSMATCH]], "synthetic": [synthetic]}


def _print_generator(sets: dict[str, Templates], crowd: Templates) -> None:
    print(f"{'percentiles':24}genuine: 1     10     50  impostor: 99.9  against synthetic: 99.9")
    for kernel in MATCHER.screen, MATCHER.compare:
        for label, group in _groups(sets).items():
            pairs = [_split(_all_pairs(kernel, fingers)) for fingers in group]
            genuine, impostor = map(np.concatenate, zip(*pairs, strict=True))
            crossed = score_matrix(kernel, _flat(np.concatenate(group)), crowd[:100])
            figures = "".join(f"{score:7.1f}" for score in np.percentile(genuine, [1, 10, 50]))
            tails = f"{np.percentile(impostor, 99.9):16.2f}{np.percentile(crossed, 99.9):25.2f}"
            print(f"{kernel.__name__:9}{label:18}{figures}{tails}")
