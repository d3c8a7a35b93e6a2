"""Fits the settings of the full fingerprint comparison, by a small evolution strategy.

The real sets have too few hard cases, so each print also appears spoiled: cut, thinned and strewn
with false minutiae. Mirrored prints add impostors.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from idsieve.biometrics.formats.minutiae import Minutiae
from idsieve.biometrics.matchers.finger.comparison import compare_scores
from idsieve.biometrics.matchers.finger.settings import Settings
from idsieve.biometrics.matchers.finger.template import as_words, pack, unpack
from tests.support.datasets import Dataset

# Round guesses from before any fit, so that a set left out has no say in where the search starts.
START = Settings(
    reach=60.0, stiffness=45.0, lever=22.0, noise=3.5, drift=0.85, sure=2.0,
    pair=3.0, likeness=2.5, quality=1.0,
    twist=5.0, kind=0.3, vagueness=2.0, crowding=0.1, strain=1.0, miss=0.7,
)  # fmt: skip

IMPOSTORS = 30_000
HARDEST = 300  # genuine pairs, and impostor pairs of each size, that a move is judged on
SIZES = 3
STEPS = (0.3, 0.3, 0.25, 0.25, 0.2, 0.2, 0.15, 0.1)  # deviations of the settings' logarithms
GENERATIONS, OFFSPRING = 4, 12  # for each step
RIDGE = 0.03  # towards START: sixty fingers cannot justify extreme settings


def fit(sets: Sequence[Dataset]) -> Settings:
    random = np.random.default_rng(0)
    words, genuine, impostor = _pairs(sets, random)
    impostor = random.permutation(impostor)[:IMPOSTORS]
    by_size = np.array_split(impostor[np.argsort(words[impostor, 0].prod(axis=1))], SIZES)
    parents = np.log(OFFSPRING / 2 + 0.5) - np.log(np.arange(1, OFFSPRING // 2 + 1))
    logs = np.log(START)
    groups = [(pairs, np.full(len(pairs), np.inf)) for pairs in (genuine, *by_size)]
    for step in STEPS:
        hard = []
        for pairs, ranks in groups:
            # A pair that was hard once stays so, or the search would swing back to what it left.
            ease = _scores(words, pairs, logs) * (1 if pairs is genuine else -1)
            np.minimum(ranks, np.argsort(np.argsort(ease)), out=ranks)
            hard.append(pairs[np.argsort(ranks)[:HARDEST]])
        for _ in range(GENERATIONS):
            moves = random.normal(0, step, (OFFSPRING // 2, len(logs)))
            moves = np.concatenate([moves, -moves])
            losses = [_loss(_scores(words, np.concatenate(hard), new), new) for new in logs + moves]
            logs += np.average(moves[np.argsort(losses)[: len(parents)]], axis=0, weights=parents)
    return Settings(*(float(f"{value:.2g}") for value in np.exp(logs)))


def spoil(minutiae: Minutiae, random: np.random.Generator) -> Minutiae:
    """A poorer impression: up to 35% cut off, 40% lost, and 40% false ones added."""
    heading = random.uniform(0, 2 * np.pi)
    along = minutiae.x * np.cos(heading) + minutiae.y * np.sin(heading)
    lost = random.random(len(along)) < random.uniform(0, 0.4) * (1.3 - minutiae.quality)
    kept = np.flatnonzero((along <= np.quantile(along, random.uniform(0.65, 1))) & ~lost)
    source = np.append(kept, random.choice(kept, int(len(kept) * random.uniform(0, 0.4))))
    false = np.arange(len(source)) >= len(kept)
    flip = false & (random.random(len(source)) < 0.5)
    quality = minutiae.quality[source] * random.uniform(0.7, 1, len(source))
    return replace(
        minutiae,
        x=np.abs(random.normal(minutiae.x[source], np.where(false, 18, 1.5))),
        y=np.abs(random.normal(minutiae.y[source], np.where(false, 18, 1.5))),
        angle=random.normal(minutiae.angle[source] + np.pi * flip, np.where(false, 0.25, 0.05)),
        kind=minutiae.kind[source],
        quality=np.where(false, random.uniform(0.2, 0.7, len(source)), quality),
    )


def _pairs(sets: Sequence[Dataset], random: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Templates as words, and (n, 2) rows of genuine and of impostor pairs."""
    templates, labels = [], []
    for number, dataset in enumerate(sets):
        for template, owner in zip(dataset.templates, dataset.owners, strict=True):
            whole = unpack(template)
            shown = spoil(whole, random) if random.random() < 0.5 else whole
            mirrored = replace(shown, x=shown.x.max() - shown.x, angle=np.pi - shown.angle)
            labels += [(number, owner, len(templates), is_mirrored) for is_mirrored in (0, 0, 1)]
            templates += [template, pack(spoil(whole, random)), pack(mirrored)]
    *ids, is_mirrored = np.array(labels).T
    same_set, same_owner, same_sample = (values[:, None] == values for values in ids)
    upright = is_mirrored == 0
    genuine = np.argwhere(same_set & same_owner & ~same_sample & upright & upright[:, None])
    # The sets share people, so only a mirrored print is a stranger to another set's.
    impostor = np.argwhere(~same_owner & upright[:, None] & (same_set | ~upright))
    return as_words(np.array(templates)), genuine, impostor


def _scores(words: np.ndarray, pairs: np.ndarray, logs: np.ndarray) -> np.ndarray:
    settings, order = Settings(*np.exp(logs).tolist()), np.argsort(pairs[:, 0])
    probes, starts = np.unique(pairs[order, 0], return_index=True)
    groups = zip(probes, np.split(pairs[order, 1], starts[1:]), strict=True)
    scores = [compare_scores(words[row : row + 1], words, rows, settings) for row, rows in groups]
    return np.concatenate(scores)[np.argsort(order)]


def _loss(scores: np.ndarray, logs: np.ndarray) -> float:
    """The logarithm of a soft count of the mates near or under the impostors' tail.

    The tail counts as higher if it differs between sizes of print.
    """
    genuine, impostor = scores[:HARDEST], -np.sort(-scores[HARDEST:].reshape(SIZES, HARDEST))
    tails = impostor[:, :20].mean(axis=1)
    unit = max(tails.mean() - impostor[:, 50:100].mean(), 1e-3) / 2
    count = np.log1p(np.logaddexp(0, (tails.mean() + tails.std() - genuine) / unit + 2)).sum()
    return float(np.log(count) + RIDGE * np.square(logs - np.log(START)).sum())
