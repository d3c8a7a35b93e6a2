"""Finds the subjects whose codes are most like a probe's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Owners, Rows
from ..errors import SettingError
from .discretisation import unpack
from .encoder import standardise
from .settings import Fusion, Measure
from .table import CodeTable


@dataclass(frozen=True)
class Channel:
    table: CodeTable
    queries: Floats
    owners: Owners
    threshold: float | None = None


def retrieve(
    channels: Sequence[Channel], measure: Measure, fusion: Fusion, shortlist: int | None
) -> Rows:
    """Distinct subject numbers."""
    subjects = 1 + max((int(c.owners.max(initial=-1)) for c in channels), default=-1)
    best = np.full((len(channels), subjects + 1), np.nan)
    for line, channel in zip(best, channels, strict=True):
        encoder, codes = channel.table.encoder, channel.table.codes.rows[: len(channel.owners)]
        if not encoder.settings.supports(measure):
            raise SettingError(f"{measure} needs other codes; run `index build --codes both`")
        if measure == Measure.HAMMING:
            stored = np.unpackbits(codes[:, encoder.level_bytes :], 1, encoder.settings.bits)
            scores = standardise(encoder.rotate(channel.queries)) @ standardise(stored).T
        else:
            stored = unpack(codes[:, : encoder.level_bytes], encoder.length, encoder.settings.depth)
            scores = channel.queries @ standardise(stored).T
        mean, deviation = encoder.impostor_spread(measure)
        np.fmax.at(line, channel.owners, (scores.max(axis=0) - mean) / deviation)
        line -= (channel.threshold or 0) if shortlist is None else 0
    present = np.flatnonzero(np.isfinite(best[:, :-1]).any(axis=0))
    combine = {Fusion.CONCAT: np.nansum, Fusion.UNION: np.nanmax, Fusion.INTERSECTION: np.nanmin}
    fused = combine[fusion](best[:, present], axis=0)
    return present[fused > 0] if shortlist is None else present[np.argsort(-fused)[:shortlist]]


def retrieve_many(
    probes: Sequence[Sequence[Channel]], measure: Measure, fusion: Fusion, shortlist: int | None
) -> list[Rows]:
    return [retrieve(channels, measure, fusion, shortlist) for channels in probes]
