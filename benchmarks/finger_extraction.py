"""Fingerprint extraction: its speed beside NBIS, its refusals, odd scans and the generator."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import starmap
from pathlib import Path

import nbis
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from idsieve.biometrics.arrays import Owners, Pixels, Templates
from idsieve.biometrics.errors import BadSampleError
from idsieve.biometrics.formats.images import decode_image, encode_image
from idsieve.biometrics.kernels.threads import in_parallel
from idsieve.biometrics.matchers.base import score_matrix
from idsieve.biometrics.matchers.finger.extraction import extract_print
from idsieve.biometrics.matchers.finger.ridges import resize
from idsieve.biometrics.matchers.finger.synthetic_images import finger_image
from idsieve.biometrics.samples import Extraction, Sample
from tests.support import datasets
from tests.support.datasets import CROSSMATCH, DPI, FVC

from .fingers import IMPRESSIONS, MATCHED, MATCHER
from .results import Result

TIMED = 20  # images of each set
NOT_FINGERS = ("face/lfw-strangers", "face/orl", "face/yale-b", "palm/tongji")


def run() -> Iterator[Result]:
    yield from _speed()
    yield from _refusals()
    yield from _slips()
    _print_variants()
    _print_generator()


def _spread(name: str, count: int) -> list[Path]:
    paths = datasets.files(name)
    return paths[:: len(paths) // count][:count]


def _pixels(path: Path, dpi: int = 500) -> Pixels:
    return resize(decode_image(path.read_bytes(), "L").pixels, 500 / dpi)


def _extract_all(samples: list[Sample]) -> list[Extraction | None]:
    def extract(sample: Sample) -> Extraction | None:
        try:
            return MATCHER.extract(sample)
        except BadSampleError:
            return None

    parts = in_parallel(lambda a, b: list(map(extract, samples[a:b])), len(samples))
    return [found for part in parts for found in part]


def _milliseconds(call: Callable[..., object], argument: object) -> float:
    start = time.thread_time()
    call(argument)
    return 1000 * (time.thread_time() - start)


def _speed() -> Iterator[Result]:
    """From a file's bytes, each image by both in turn. NBIS runs without NFIQ2 or any check."""
    extract_print(Sample(encode_image(finger_image(0, 0), "PNG")))
    print(f"\n{'extraction, ms':32}{'idsieve':>9}{'mindtct':>9}")
    off = {"get_center": False, "check_fingerprint": False, "compute_nfiq2": False}
    peer = nbis.new_nbis_extractor(nbis.NbisExtractorSettings(min_quality=0, ppi=None, **off))
    times = []
    for name in (*FVC, CROSSMATCH):
        pairs = [
            (
                _milliseconds(extract_print, Sample(data, DPI.get(name))),
                _milliseconds(peer.extract_minutiae, data),
            )
            for data in map(Path.read_bytes, _spread(name, TIMED))
        ]
        times.append(np.mean(pairs, axis=0))
        print(f"{name:32}{times[-1][0]:9.1f}{times[-1][1]:9.1f}")
    ours, theirs = np.mean(times, axis=0)
    yield Result(
        "finger extraction", ours, theirs, "ms", "NBIS mindtct; the target is 3 times its time"
    )


def _refusals() -> Iterator[Result]:
    refused = sum(len(datasets.load(name).rejected) for name in (*FVC, CROSSMATCH))
    yield Result("real prints refused", refused, 0, "images", "target")
    paths = [path for name in NOT_FINGERS for path in _spread(name, 100)]
    accepted = sum(map(bool, _extract_all([Sample(path.read_bytes()) for path in paths])))
    yield Result("faces and palms taken for fingers", accepted, 0, f"of {len(paths)}", "target")


def _faded(pixels: Pixels, contrast: float) -> Pixels:
    noise = np.random.default_rng(0).normal(0, 2, pixels.shape)
    return (235 - contrast * (255.0 - pixels) + noise).astype(np.uint8)


def _slips() -> Iterator[Result]:
    """Each CrossMatch finger's second impression, spoilt, is searched among the first ones."""
    gallery = datasets.load(CROSSMATCH).templates[::IMPRESSIONS]
    originals = list(map(_pixels, datasets.files(CROSSMATCH)[1::IMPRESSIONS]))
    columns = "found", "second look", "refused", "doubted", "missed"
    print(f"\n{'probe':28}" + "".join(f"{column:>12}" for column in columns))

    def outcome(finger: int, extraction: Extraction | None) -> str:
        if not extraction:
            return "refused"
        probe = MATCHER.stack([extraction.template])
        looks = np.vstack([*MATCHER.other_looks(probe[0]).values()])
        for name, probes in (("found", probe), ("second look", looks)):
            scores = score_matrix(MATCHER.compare, probes, gallery).max(axis=0)
            if scores.argmax() == finger and scores[finger] >= MATCHED:
                return name
        return "doubted" if extraction.doubt else "missed"

    def row(title: str, change: Callable[[Pixels], Pixels], dpi: int | None = None) -> Counter[str]:
        samples = [Sample(encode_image(change(p), "BMP"), dpi, probe=True) for p in originals]
        counts = Counter(starmap(outcome, enumerate(_extract_all(samples))))
        print(f"{title:28}" + "".join(f"{counts[column]:12}" for column in columns), flush=True)
        return counts

    counts = Counter[str]()
    for dpi in (250, 350, 600, 750, 1000):
        counts += row(f"{dpi} dpi, not stated", partial(resize, scale=dpi / 500))
    for dpi in (300, 750, 1000):
        counts += row(f"500 dpi, stated as {dpi}", np.asarray, dpi)
    named = 100 * (counts["found"] + counts["second look"]) / counts.total()
    yield Result("prints named at a wrong resolution", named, 90, "%", "target", False)
    missed = 100 * counts["missed"] / counts.total()
    yield Result("prints missed at a wrong resolution", missed, 2, "%", "target")
    row("mirrored", np.fliplr)
    row("at 15% of its contrast", partial(_faded, contrast=0.15))
    taken = len(originals) - row("at 4%: a residue", partial(_faded, contrast=0.04))["refused"]
    yield Result("residues taken for prints", taken, 0, f"of {len(originals)}", "target")


def on_a_form(pixels: Pixels) -> Pixels:
    """The print in a ruled box, under lines of text, on a page of 3 by 4 inches."""
    page = Image.new("L", (1500, 2000), 240)
    draw = ImageDraw.Draw(page)
    for top in range(100, 900, 90):
        draw.text((80, top), "Name, date and place of birth", 20, ImageFont.load_default(60))
    draw.rectangle((400, 1100, 1200, 1800), outline=10, width=5)
    page.paste(Image.fromarray(pixels), (500, 1200))
    return np.asarray(page)


def _smudged(pixels: Pixels) -> Pixels:
    blurred = np.asarray(Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(1.2)))
    noise = np.random.default_rng(0).normal(0, pixels.std(), pixels.shape)
    return (blurred + noise).clip(0, 255).astype(np.uint8)


def _print_variants() -> None:
    """One changed impression of each FVC finger is searched among its set's other impressions."""
    originals, galleries = [], []
    for name in FVC:
        dataset = datasets.load(name)
        for finger, path in enumerate(datasets.files(name)[::IMPRESSIONS]):
            others = dataset.names != f"{path.parent.name}/{path.name}"
            originals.append(_pixels(path, DPI.get(name, 500)))
            galleries.append((dataset.templates[others], dataset.owners[others] == finger))

    def report(title: str, samples: list[Sample]) -> list[Extraction | None]:
        extractions, mates, found, silent = _extract_all(samples), [], 0, 0
        for extraction, (templates, is_mate) in zip(extractions, galleries, strict=True):
            if extraction:
                probe = MATCHER.stack([extraction.template])
                (scores,) = score_matrix(MATCHER.compare, probe, templates)
                mates.append(np.median(scores[is_mate]))
                hit = mates[-1] > scores[~is_mate].max()
                found, silent = found + hit, silent + (not hit and not extraction.doubt)
        refused, mean = len(samples) - len(mates), f"{np.mean(mates):.0f}" if mates else "-"
        print(f"{title:32}{found:9}{refused:9}{len(mates) - found:9}{silent:9}{mean:>9}")
        return extractions

    def changed(change: Callable[[Pixels], Pixels], dpi: int | None = None) -> list[Sample]:
        return [Sample(encode_image(change(pixels), "BMP"), dpi) for pixels in originals]

    print(f"\n{'probe':32}{'found':>9}{'refused':>9}{'missed':>9}{'silently':>9}{'score':>9}")
    plain = report("unchanged", changed(np.asarray))
    report("its kept crop", [Sample(found.crop, kept=True) for found in plain if found])
    for dpi in (250, 1000):
        report(f"{dpi} dpi, stated", changed(partial(resize, scale=dpi / 500), dpi))
    report("inverted", changed(np.invert))
    report("with a black border", changed(partial(np.pad, pad_width=60)))
    report("on a form", changed(on_a_form))
    report("blurred and noisy", changed(_smudged))


def _print_generator() -> None:
    def quantiles(templates: Templates, owners: Owners) -> np.ndarray:
        scores = score_matrix(MATCHER.compare, templates, templates)
        same = owners[:, None] == owners
        genuine = scores[same & ~np.eye(len(owners), dtype=bool)]
        return np.r_[np.quantile(genuine, [0.05, 0.5]), np.quantile(scores[~same], 0.999)]

    images = [finger_image(person, n) for person in range(30) for n in range(4)]
    drawn = [MATCHER.extract(Sample(encode_image(image, "BMP"))).template for image in images]
    real = [quantiles(found.templates, found.owners) for found in map(datasets.load, FVC)]
    rows = {
        "synthetic images": quantiles(MATCHER.stack(drawn), np.arange(120, dtype=np.int32) // 4),
        "FVC, mean of the sets": np.mean(real, axis=0),
    }
    print(f"\n{'scores':32}{'mates 5%':>16}{'mates 50%':>16}{'strangers 99.9%':>16}")
    for title, row in rows.items():
        print(f"{title:32}" + "".join(f"{value:16.1f}" for value in row))
