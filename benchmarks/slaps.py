"""Slaps: how many fingers are found, positioned and matched, and in what time and memory.

The slaps are composed of CrossMatch prints, on which no setting of the splitter was chosen. The
first impression of each of its 51 fingers is enrolled. A finger counts if one part has its
position, and that part's best score in the gallery is its own finger's and at least `MATCHED`.
"""

import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from idsieve.biometrics.arrays import Pixels, Templates
from idsieve.biometrics.captures import split
from idsieve.biometrics.errors import BadSampleError
from idsieve.biometrics.formats.images import decode_image, encode_image
from idsieve.biometrics.kernels.threads import in_parallel
from idsieve.biometrics.matchers.base import score_matrix
from idsieve.biometrics.matchers.finger.ridges import resize
from idsieve.biometrics.samples import Entry
from tests.support import datasets
from tests.support.datasets import CROSSMATCH, DATA, FVC
from tests.support.slaps import POSITIONS, Style, compose

from .fingers import IMPRESSIONS, MATCHED, MATCHER
from .results import Result

SLAPS = 20  # for each row: eight of each hand, and four of thumbs
KINDS = ("right-slap", "left-slap", "right-slap", "left-slap", "thumbs")
MIXED = Style(gap=(-20, 40), tilt=(0, 30), splay=8, phalanges=True)
WHOLE = {
    "apart": Style(),
    "touching": Style(gap=(-25, 0)),
    "tilted by 15 to 40 degrees": Style(tilt=(15, 40)),
    "with lower segments": Style(phalanges=True),
    "all of these": MIXED,
}
COLUMNS = ("fingers", "found", "right", "unknown", "wrong")


def run() -> Iterator[Result]:
    print(f"\n{'slaps':30}" + "".join(f"{column:>9}" for column in COLUMNS))
    rows = enumerate(WHOLE.items())
    whole = sum((_row(title, seed, style) for seed, (title, style) in rows), Counter[str]())
    missing = _row("all, and a finger missing", 10, MIXED, missing=True)
    unlabelled = _row("all, and unlabelled", 11, MIXED, labelled=False)
    for name, counts, column in (
        ("found, positioned and matched", whole, "right"),
        ("found and matched, with one missing", missing, "found"),
        ("found and matched, unlabelled", unlabelled, "found"),
    ):
        share = 100 * counts[column] / counts["fingers"]
        yield Result(f"slaps' fingers {name}", share, 98, "%", "target; composed", False)
    yield from _card()
    yield from _singles()
    yield from _sizes()


def _pixels(path: Path) -> Pixels:
    return decode_image(path.read_bytes(), "L").pixels


def _entry(pixels: Pixels, position: str | None = None, format: str = "BMP") -> Entry:
    return Entry("", "slap", "finger", position).holding(encode_image(pixels, format))


def _templates(entry: Entry) -> tuple[list[Entry], Templates]:
    """The parts that are accepted, and their templates."""
    parts, templates = [], []
    for part in split(entry):
        try:
            if isinstance(part, Entry):
                templates.append(MATCHER.extract(part.sample).template)
                parts.append(part)
        except BadSampleError:
            pass
    return parts, MATCHER.stack(templates)


def _row(
    title: str, seed: int, style: Style, missing: bool = False, labelled: bool = True
) -> Counter[str]:
    paths, gallery = datasets.files(CROSSMATCH), datasets.load(CROSSMATCH).templates[::IMPRESSIONS]

    def count(number: int) -> Counter[str]:
        random, kind = np.random.default_rng([seed, number]), KINDS[number % len(KINDS)]
        fingers = random.choice(len(gallery), len(POSITIONS[kind]), replace=False)
        prints = [
            _pixels(paths[n * IMPRESSIONS + random.integers(1, IMPRESSIONS)]) for n in fingers
        ]
        absent = [random.integers(len(fingers))] * missing
        pixels, _ = compose(prints, kind, [seed, number], style, absent)
        parts, templates = _templates(_entry(pixels, kind if labelled else None))
        laid = dict(zip(fingers, POSITIONS[kind], strict=True))
        counts = Counter(fingers=len(fingers) - missing)
        scores = score_matrix(MATCHER.compare, templates, gallery)
        for part, row in zip(parts, scores, strict=True):
            own = laid.pop(row.argmax(), None) if row.max() >= MATCHED else None
            if own:
                told = {own: "right", None: "unknown"}.get(part.position, "wrong")
                counts.update(["found", told])
        return counts

    parts = in_parallel(lambda a, b: sum(map(count, range(a, b)), Counter[str]()), SLAPS)
    counts = sum(parts, Counter[str]())
    print(f"{title:30}" + "".join(f"{counts[column]:9}" for column in COLUMNS), flush=True)
    return counts


def _card() -> Iterator[Result]:
    def read(name: str) -> tuple[list[Entry], Templates]:
        data = (DATA / "formats/ansi-nist" / name).read_bytes()
        return _templates(Entry("", name, None).holding(data))

    parts, templates = read("type-4-tpcard.an2")
    scores = score_matrix(MATCHER.compare, templates[10:], templates[:10])
    print("\nNIST's card, plain against rolled:", *scores.max(axis=1).round())
    matched = sum(
        row.max() >= MATCHED and parts[row.argmax()].position == part.position
        for part, row in zip(parts[10:], scores, strict=True)
    )
    yield Result("NIST's plain fingers that match", matched, 10, "fingers", "target", False)
    positions = {part.position for part in read("type-4-slaps.an2")[0]} - {None}
    yield Result("fingers of NIST's slaps file", len(positions), 10, "fingers", "target", False)


def _singles() -> Iterator[Result]:
    """Each print in a frame of 800x750, since a smaller image is never looked at."""
    paths = datasets.files(CROSSMATCH) + [p for name in FVC for p in datasets.files(name)[::4]]
    seconds, cut = np.zeros((2, 2)), 0
    for number, pixels in enumerate(map(_pixels, paths)):
        spare = np.subtract((750, 800), pixels.shape)
        framed = np.pad(pixels, [(side // 2, side - side // 2) for side in spare], "edge")
        entries = _entry(pixels, format="PNG"), _entry(framed, format="PNG")
        cut += split(entries[1]) != [entries[1]]
        for size, entry in enumerate(entries if number % 20 == 0 else ()):
            start = time.thread_time()
            split(entry)
            middle = time.thread_time()
            _templates(replace(entry, position="right-index"))
            seconds[size] += middle - start, time.thread_time() - middle
    small, large = 100 * seconds[:, 0] / seconds[:, 1]
    print(f"looking adds {small:.1f}% to a print's time, and {large:.1f}% in a frame of 800x750")
    yield Result("single prints taken for slaps", cut, 0, f"of {len(paths)}", "target")


def _sizes() -> Iterator[Result]:
    """A scanner's frame of 1600x1500 as a PNG, and the same with ten times the pixels."""
    prints = list(map(_pixels, datasets.files(CROSSMATCH)[1::IMPRESSIONS][:4]))
    pixels, _ = compose(prints, "right-slap", 0, Style(gap=(10, 30), tilt=(0, 4), phalanges=True))
    spare = np.maximum(np.subtract((1500, 1600), pixels.shape), 0)
    pixels = np.pad(pixels, [(0, side) for side in spare], constant_values=255)
    figures = []
    with TemporaryDirectory() as folder:
        for scale in (1, 10**0.5):
            path, scaled = Path(folder, "slap.png"), resize(pixels, scale)
            path.write_bytes(encode_image(scaled, "PNG", dpi=500 * scale))
            code = f"from benchmarks.slaps import measure; measure({str(path)!r})"
            output = subprocess.check_output([sys.executable, "-c", code], text=True)
            figures.append(list(map(float, output.split())))
            cut, whole, memory, fingers = figures[-1]
            print(
                f"{scaled.size / 1e6:.1f} megapixels: cut in {cut:.0f} ms, {fingers:.0f} templates "
                f"in {whole:.0f} ms in all, with a peak of {memory:.0f} MB"
            )
    growth = figures[1][1] / figures[0][1]
    yield Result("time of a slap with ten times the pixels", growth, 10, "times", "linear growth")


def measure(path: str) -> None:
    """In a process of its own: CPU time to cut and in all, its peak memory, and the fingers."""
    entry = Entry("", path, "finger", "right-slap").holding(Path(path).read_bytes())
    _templates(entry)
    times = [time.process_time()]
    for step in (split, _templates):
        result = step(entry)
        times.append(time.process_time())
    status = Path("/proc/self/status").read_text()
    peak = int(status.partition("VmHWM:")[2].split()[0]) / 1024
    print(*(1000 * np.diff(times)), peak, len(result[0]))
