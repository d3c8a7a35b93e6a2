"""The palm matcher on Tongji, between visits. `benchmarks.slips` has its decisions in each pose."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from idsieve.biometrics.errors import BadSampleError
from idsieve.biometrics.evaluation.decisions import identified_at, leading_mates
from idsieve.biometrics.evaluation.metrics import equal_error_rate
from idsieve.biometrics.formats.images import encode_image
from idsieve.biometrics.matchers.base import Matcher, score_matrix, score_rows
from idsieve.biometrics.matchers.palm.comparison import agreements
from idsieve.biometrics.samples import Sample
from tests.support import datasets
from tests.support.palms import FLAWS, empty_frame

from .identification import named, percent, subject_scores
from .people import for_settings
from .results import Result, median_seconds

TONGJI = "palm/tongji"
QUALITY_BANDS = (0, 0.25, 0.5, 0.75, 1.01)
NOT_PALMS = ("face/lfw-strangers", "face/orl", "face/yale-b", datasets.CROSSMATCH)


def run() -> Iterator[Result]:
    palms = datasets.load(TONGJI)
    scores = subject_scores(palms, "a0.png", "b0.png")
    unseen = np.flatnonzero(~for_settings(TONGJI, np.arange(len(scores))))
    yield from _accuracy(scores[unseen], unseen)
    yield _tail(palms, scores, unseen)
    _qualities(palms, unseen[::2])
    yield from _refusals(palms.matcher)

    matcher, templates = palms.matcher, palms.templates
    rows, probes = np.tile(np.arange(len(templates)), 4), templates[::350]
    [seconds] = median_seconds(
        lambda: [score_rows(matcher.compare, one, templates, rows, matcher.grain) for one in probes]
    )
    speed = len(rows) * len(probes) / seconds
    print(f"palm: {len(palms.rejected)} refused, {speed:,.0f} comparisons a second")


def _accuracy(scores: np.ndarray, owners: np.ndarray) -> Iterator[Result]:
    own = owners[:, None] == np.arange(scores.shape[1])
    others = np.where(own, -np.inf, scores).max(axis=1)  # as a stranger's search would find
    note = f"{len(scores)} unseen palms among {scores.shape[1]}, refusals counted as misses"
    yield percent("palm-rank-1", np.mean(scores[own] > others), 99, note)
    identified = identified_at(leading_mates(scores, owners), others, 0.01)
    yield percent("palm-identified", identified, 98, "raw scores, at an observed FPIR of 0.01")
    print(f"palm: equal error rate {equal_error_rate(scores[own], scores[~own]):.2%}")


def _tail(palms: datasets.Dataset, scores: np.ndarray, unseen: np.ndarray) -> Result:
    """A calibration that was fitted on upright scores holds if this stays near 1."""
    probes, gallery = (palms.templates[named(palms, file)] for file in ("b0.png", "a0.png"))
    strangers = unseen[:, None] != np.arange(len(gallery))
    upright = score_matrix(agreements, probes[unseen], gallery)[strangers]
    shares = np.array([1e-2, 1e-3, 1e-4])
    ratios = (scores[unseen][strangers][:, None] > np.quantile(upright, 1 - shares)).mean(
        0
    ) / shares
    note = f"limit; {len(upright):,} pairs, at shares of {shares}: {ratios.round(2)}"
    return Result("palm-strangers-over-upright", ratios.max(), 1.5, "times", note)


def _qualities(palms: datasets.Dataset, owners: np.ndarray) -> None:
    matcher, qualities, scores = palms.matcher, [], []
    for enrolled, searched in zip(
        *(named(palms, f)[owners] for f in ("a0.png", "b0.png")), strict=True
    ):
        with Image.open(datasets.DATA / TONGJI / palms.names[searched]) as image:
            for flawed in [image, *(flaw(image) for flaw in FLAWS.values())]:
                made = matcher.extract(Sample(encode_image(np.asarray(flawed), "BMP"), kept=True))
                [probe] = matcher.stack([made.template])
                qualities.append(made.quality)
                scores.extend(matcher.compare(probe, palms.templates, np.array([enrolled])))
    bands = np.digitize(qualities, QUALITY_BANDS) - 1
    for band in np.unique(bands):
        own = np.array(scores)[bands == band]
        low, median = np.quantile(own, [0.05, 0.5])
        print(
            f"quality from {QUALITY_BANDS[band]}: {len(own)} mates, 5% {low:.3f}, 50% {median:.3f}"
        )


def _refusals(matcher: Matcher) -> Iterator[Result]:
    sets = {name: [path.read_bytes() for path in datasets.files(name)[1::3]] for name in NOT_PALMS}
    frames = (empty_frame(seed) for seed in range(5000, 5500))
    sets["generated empty frames"] = [encode_image(np.asarray(one), "BMP") for one in frames]
    for name, files in sets.items():
        refused = 0
        for data in files:
            try:
                matcher.extract(Sample(data))
            except BadSampleError:
                refused += 1
        yield percent(f"refused as palms: {name}", refused / len(files), 99, f"of {len(files)}")
