"""Hit rate against penetration (Gyaourova and Ross, 2009, section 4, equations 4 and 5).

A `Split` holds one modality's enrolled samples and probes. Subjects are numbered from 0, alike in
every modality. `study_index` measures everything that a report plots. For one figure:

    index = build_index(split, IndexSettings())
    curve = hit_curve([index], Measure.PEARSON, Fusion.CONCAT)
    curve.at(0.99).penetration

Scores come from the code that a search runs, in impostor standard deviations, so a point's
`threshold` is an `--index-threshold` for one modality or for concatenation. Probes whose mate gave
a reference are left out, because the index finds those more easily.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Owners, Rows, Templates
from ..errors import TooLittleDataError
from ..index.retrieval import Channel, score_subjects
from ..index.settings import Fusion, IndexSettings, Measure, Rule, Transform
from ..index.table import CodeTable
from ..index.training import TRAINING_SAMPLES, fit_encoder
from ..matchers.base import Matcher
from .metrics import mate_ranks

DEFAULT = IndexSettings()
PAPER = IndexSettings(rule=Rule.MAX_VARIATION, transform=Transform.RAW, weighted=False)
KEPT_IMPOSTORS = 20_000  # scores kept for a histogram


@dataclass(frozen=True)
class Split:
    """One modality's samples. For fusion, probe `i` is the same person in every modality."""

    matcher: Matcher
    enrolled: Templates
    owners: Owners  # of `enrolled`
    probes: Templates
    mates: Owners  # of `probes`; each is among `owners`
    pool: Templates | None = None  # of other people; without it, references come from `enrolled`


@dataclass(frozen=True)
class Index:
    """A split's codes."""

    split: Split
    table: CodeTable
    queries: Floats  # (probes, length)
    fair: np.ndarray  # (probes,) true where the mate gave no reference


@dataclass(frozen=True)
class Point:
    """What it takes to reach one hit rate."""

    hit_rate: float  # equation 4
    penetration: float  # equation 5: the mean share of the gallery that reaches `threshold`
    threshold: float
    shortlist: int  # the fixed length that reaches the same hit rate


@dataclass(frozen=True)
class HitCurve:
    """Entry `i` of the first three arrays is for `i + 1` hits among the probes."""

    genuine: Floats  # (probes,) the mates' scores, falling: the thresholds
    penetrations: np.ndarray  # (probes,)
    shortlists: Rows  # (probes,)
    impostor: Floats  # a sample of the other scores
    subjects: int  # in the gallery

    @property
    def hit_rates(self) -> np.ndarray:
        return np.arange(1, len(self.genuine) + 1) / len(self.genuine)

    def at(self, hit_rate: float) -> Point:
        """The first point with at least this hit rate."""
        i = int(np.searchsorted(self.hit_rates, hit_rate - 1e-9))
        reached, penetration = float(self.hit_rates[i]), float(self.penetrations[i])
        return Point(reached, penetration, float(self.genuine[i]), int(self.shortlists[i]))


@dataclass(frozen=True)
class IndexStudy:
    """The inner keys are labels for a legend."""

    by_modality: dict[str, HitCurve]
    by_fusion: dict[str, HitCurve]  # empty unless several modalities have the same probes
    by_code: dict[str, dict[str, HitCurve]]  # by modality: "default", "bits alone" and "paper"
    by_rule: dict[str, dict[str, HitCurve]]  # by modality, then reference rule
    by_length: dict[str, dict[str, HitCurve]]  # by modality, then number of references
    genuine_codes: dict[str, Floats]  # by modality, (2, length): a probe's code and its mate's


def build_index(split: Split, settings: IndexSettings = DEFAULT) -> Index:
    matcher, training = split.matcher, slice(TRAINING_SAMPLES)
    pool = None if settings.rule == Rule.SYNTHETIC else split.pool
    encoder, held = fit_encoder(
        matcher, settings, split.enrolled[training], split.owners[training], pool
    )
    table = CodeTable(encoder)
    table.extend(encoder.encode(matcher, split.enrolled))
    fair = ~np.isin(split.mates, split.owners[held])
    return Index(split, table, encoder.query(matcher, split.probes), fair)


def hit_curve(
    indexes: Sequence[Index], measure: Measure = Measure.PEARSON, fusion: Fusion = Fusion.CONCAT
) -> HitCurve:
    """For one modality, or several fused. A tie counts against the index."""
    probes = np.flatnonzero(np.all([index.fair for index in indexes], axis=0))
    if not len(probes):
        raise TooLittleDataError("the index needs probes of subjects who are not its references")
    channels = (
        [Channel(index.table, index.queries[[probe]], index.split.owners) for index in indexes]
        for probe in probes
    )
    scores = np.stack([score_subjects(probe, measure, fusion) for probe in channels])
    mates, enrolled = indexes[0].split.mates[probes], scores > -np.inf
    genuine = -np.sort(-scores[np.arange(len(mates)), mates])
    ordered = np.sort(scores[enrolled])
    penetrations = 1 - np.searchsorted(ordered, genuine) / len(ordered)
    impostor = scores[enrolled & (np.arange(scores.shape[1]) != mates[:, None])]
    impostor = np.random.default_rng(0).permutation(impostor)[:KEPT_IMPOSTORS].copy()
    shortlists = np.sort(mate_ranks(scores, mates))
    return HitCurve(genuine, penetrations, shortlists, impostor, int(enrolled[0].sum()))


def study_index(splits: Mapping[str, Split], settings: IndexSettings = DEFAULT) -> IndexStudy:
    """Vary one setting at a time, for `splits` by modality: about ten indexes each.

    Without a pool, at most half of the subjects give references, so that the rest can be measured.
    """
    study, indexes = IndexStudy({}, {}, {}, {}, {}, {}), []
    for modality, split in splits.items():
        most = len(np.unique(split.owners)) // 2 if split.pool is None else len(split.pool)
        base = replace(settings, size=max(1, min(settings.size, most)))
        index = build_index(split, base)
        indexes.append(index)
        curve = study.by_modality[modality] = hit_curve([index])
        study.by_code[modality] = {
            "default": curve,
            "bits alone": hit_curve([index], Measure.HAMMING),
            "paper": hit_curve([build_index(split, replace(PAPER, size=base.size))]),
        }
        generates = split.matcher.generate(1, seed=0) is not None
        study.by_rule[modality] = {
            rule: hit_curve([build_index(split, replace(base, rule=rule))])
            for rule in Rule
            if generates or rule != Rule.SYNTHETIC
        }
        study.by_length[modality] = {
            str(size): hit_curve([build_index(split, replace(base, size=size))])
            for size in (base.size // 8, base.size // 4, base.size // 2)
            if size >= 4
        } | {str(base.size): curve}
        probe = int(index.fair.argmax())
        mate = split.enrolled[split.owners == split.mates[probe]][:1]
        codes = index.queries[probe], index.table.encoder.query(split.matcher, mate)[0]
        study.genuine_codes[modality] = np.stack(codes)
    paired = all(np.array_equal(index.split.mates, indexes[0].split.mates) for index in indexes)
    if len(indexes) > 1 and paired:
        study.by_fusion.update({fusion: hit_curve(indexes, fusion=fusion) for fusion in Fusion})
    return study
