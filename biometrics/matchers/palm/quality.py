"""How much of a palm's code another capture will find again.

Each flaw has a measure, and a ramp from the value where mates begin to score less to the one where
the weakest of them score as strangers do. The ramps follow the settings halves of Tongji, spoiled,
and of the hands. `python -m benchmarks palms` shows how well they predict on Tongji's other half.
"""

import numpy as np

from ...arrays import Floats, Pixels
from .lines import DARK_LEVEL, ORIENTATIONS, winners
from .texture import shading_of

DOUBTFUL = 0.25


def judge(region: Pixels, responses: Floats) -> tuple[float, str | None]:
    """The quality from 0 to 1, which is that of the worst flaw, and a doubt if it is very low."""
    strength = np.sort(-responses.min(axis=0), axis=None)[responses[0].size // 2]
    levels = np.log(region.astype(np.float32) + DARK_LEVEL)
    grain = np.abs(np.diff(np.diff(levels, 2, axis=0), 2, axis=1)).mean()
    lines = np.exp(2j * np.pi / ORIENTATIONS * np.arange(ORIENTATIONS))[winners(responses)]
    varying = lines - lines.mean()
    sameness = np.mean(
        [varying[1:] * varying[:-1].conj(), (varying[:, 1:] * varying[:, :-1].conj()).T]
    )
    shading = shading_of(levels) + 1e-6
    clipped = np.mean((region >= 253) | (region <= 2))
    flaws = [
        (grain / max(strength, 1e-6), 4, 19, "is dark or grainy; capture it in more light"),
        (sameness.real, 0.2, 0.68, "is blurred; capture it again, in focus"),
        (-strength, -0.009, -0.003, "has faint lines; capture it again, closer and in focus"),
        (-strength / shading, -0.28, -0.1, "is folded or shaded; open it flat, in even light"),
        (abs(lines.mean()), 0.08, 0.3, "is smeared; capture it again, holding the hand still"),
        ((lines**2).mean().real, 0.06, 0.24, "is blocky; give a less compressed picture"),
        (clipped, 0.1, 0.75, "is lost in glare or shadow; capture it in softer light"),
    ]
    quality, flaw = min(
        (float(np.interp(value, [harmless, ruinous], [1, 0])), words)
        for value, harmless, ruinous, words in flaws
    )
    return quality, f"the palm {flaw}" if quality < DOUBTFUL else None
