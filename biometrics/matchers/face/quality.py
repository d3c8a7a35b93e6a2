"""How surely a face would be recognised, and if not, what to do about it.

SFace answers weakly to a face that it cannot read, whatever the cause, so the length of its vector
is the measure. A fault that can be seen takes something off that, and gives the reason.
Constants were set on the fitting half of LFW, plain and spoilt; `benchmarks.faces` tests them.
"""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter

from ...arrays import Floats
from .geometry import CHIP_POINTS, fit_placement

# Of the vector's length. Ordinary photos have 9 to 14.
UNREADABLE = 5.0  # a mate scores as a stranger does; quality 0
DOUBTFUL = 8.9
PERFECT = 14.0  # quality 1
USUAL_SHAPE = 0.98  # the distance of the eyes, over theirs from the mouth
FEATURES = (28, 36, 84, 104)  # the box of a chip from the brows to the mouth
BLURRED = "the face is blurred; take the photo again, in focus and holding still"
HIDDEN_EYES = "the eyes are hidden; take the photo again without dark glasses or a cap"
UNCLEAR = "the face is unclear; take the photo again, sharp, evenly lit and with nothing over it"


class Fault(NamedTuple):
    begins: float  # at most 1 ordinary photo in 100 is beyond this
    certain: float
    cost: float  # of the vector's length
    reason: str


# Where several are certain, the first is likely to be the cause of the others.
FAULTS = {
    "outside": Fault(
        0.03, 0.12, 2.5, "part of the face is cut off; take the photo again with the whole head"
    ),
    "size": Fault(60, 45, 2.0, "the face is too small; use a closer or larger photo"),
    "highlights": Fault(
        80, 55, 2.0, "the face is too dark; take the photo again with more light on the face"
    ),
    "white": Fault(
        0.1, 0.3, 2.5, "the face is washed out; take the photo again in softer light, or no flash"
    ),
    "side_light": Fault(
        0.35, 0.22, 2.5, "half of the face is in shadow; take the photo again, facing the light"
    ),
    "sharpness": Fault(0.5, 0.4, 2.5, BLURRED),
    "smear": Fault(0.6, 0.85, 3.0, BLURRED),
    "mouth": Fault(
        0.83, 0.76, 4.5, "the nose or mouth is covered; take the photo again without the mask"
    ),
    "eyes": Fault(0.5, 0.35, 3.0, HIDDEN_EYES),
    "upper_half": Fault(0.76, 0.68, 3.5, HIDDEN_EYES),
    "turn": Fault(
        0.38, 0.55, 1.5, "the face is turned away; take the photo again, looking at the camera"
    ),
    "weakest_part": Fault(
        0.47, 0.4, 2.5, "part of the face is covered or unclear; take the photo again, uncovered"
    ),
    "stretch": Fault(
        0.12, 0.17, 2.0, "the face looks stretched; take the photo again, level with the eyes"
    ),
    "grain": Fault(0.23, 0.32, 1.5, "the photo is grainy; take it again with more light"),
}


class Assessment(NamedTuple):
    quality: float
    doubt: str | None


def assess(length: float, measures: dict[str, float]) -> Assessment:
    severities = {
        name: min(max((measures[name] - fault.begins) / (fault.certain - fault.begins), 0), 1)
        for name, fault in FAULTS.items()
    }
    length -= max(severity * FAULTS[name].cost for name, severity in severities.items())
    worst = max(severities, key=severities.__getitem__)
    reason = FAULTS[worst].reason if severities[worst] else UNCLEAR
    quality = min(max((length - UNREADABLE) / (PERFECT - UNREADABLE), 0), 1)
    return Assessment(quality, reason if length < DOUBTFUL else None)


def measure_framing(points: np.ndarray, frame: tuple[int, int], size: float) -> dict[str, float]:
    placement = fit_placement(CHIP_POINTS, points)
    grid = placement(np.linspace(26, 86, 9) + 1j * np.linspace(40, 102, 9)[:, None])
    inside = (grid.real >= 0) & (grid.real <= frame[0]) & (grid.imag >= 0) & (grid.imag <= frame[1])
    upright = (points - placement.offset) / placement.factor
    nose = upright[2] - np.delete(upright, 2).mean()
    turn = abs(nose.real) / max(abs(upright[1] - upright[0]), 1)
    shape = abs(upright[1] - upright[0]) / max(abs(upright[3:].mean() - upright[:2].mean()), 1)
    stretch = max(shape - USUAL_SHAPE, USUAL_SHAPE - shape - 0.05 - turn)  # turning narrows it too
    return {"outside": 1 - inside.mean(), "size": size, "turn": turn, "stretch": stretch}


def _smear(levels: Floats) -> float:
    """How much more detail there is in one direction than across it, beyond what faces have."""

    def detail(down: int, across: int) -> float:
        before, after = (np.roll(levels, (n * down, n * across), (0, 1)) for n in (1, -1))
        return np.log(abs(2 * levels - before - after)[2:-2, 2:-2].mean() + 1e-3)

    return max(abs(detail(0, 2) - detail(2, 0) + 0.4), 1.7 * abs(detail(2, 2) - detail(2, -2)))


def measure_chip(chip: Image.Image, strengths: Floats) -> dict[str, float]:
    """Of a chip as it was exposed, and of the network's answer at each of its 7x7 places."""
    grey = chip.convert("L")
    levels = np.asarray(grey, np.float32)
    sharp, fine, coarse = (
        np.asarray(image.crop(FEATURES), np.float32)
        for image in (grey, *(grey.filter(ImageFilter.BoxBlur(n)) for n in (1, 3)))
    )
    # Shaking blurs one direction only.
    sharpness = min(
        abs(np.diff(fine, 2, axis)).mean() / (abs(np.diff(coarse, 1, axis)).mean() + 1e-3)
        for axis in (0, 1)
    )
    brighter_eye = max(levels[46:60, 29:48].mean(), levels[46:60, 65:84].mean())
    blocks = strengths[2:6] + strengths[3:7]
    sides = sharp[:, :22].mean() + 1, sharp[:, -22:].mean() + 1
    return {
        "side_light": min(sides) / max(sides),
        "smear": _smear(fine),
        "upper_half": strengths[2:4, 1:6].mean() / strengths[4:7, 1:6].mean(),
        "highlights": np.quantile(sharp, 0.95),
        "white": (sharp > 245).mean(),
        "sharpness": sharpness,
        "grain": (sharp - fine).std() / (fine.std() + 1e-3),
        "eyes": (brighter_eye + 1) / (np.median(levels[68:84, 30:82]) + 1),
        "mouth": strengths[4:7, 1:6].mean() / strengths[1:3, 1:6].mean(),
        "weakest_part": (blocks[:, 1:5] + blocks[:, 2:6]).min() / 4,
    }
