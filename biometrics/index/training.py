"""Fits an encoder to a sample of a gallery."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, Owners, Rows, Templates
from ..errors import SettingError, TooLittleDataError
from ..matchers.base import Matcher, score_matrix
from .encoder import Encoder
from .references import choose_references
from .scans import score_codes
from .settings import IndexSettings, Measure, Rule, Transform
from .table import CodeTable
from .transforms import fit_ceiling, fit_projection, learn_rotation, random_rotation

TRAINING_SAMPLES = 4096
IMPOSTOR_PROBES, IMPOSTOR_ROWS = 48, 256  # the pairs that measure the impostor scores


def fit_encoder(
    matcher: Matcher,
    settings: IndexSettings,
    templates: Templates,
    owners: Owners,
    pool: Templates | None = None,
) -> tuple[Encoder, Rows]:
    """An encoder for a gallery, and the rows of `templates` that it holds copies of.

    `templates` are whole subjects, at most `TRAINING_SAMPLES` rows. References come from `pool`
    if there is one; it then fills up the training samples too.
    """
    if not len(templates):
        raise TooLittleDataError("an index needs at least one enrolled sample; enroll some first")
    references, held = _references(matcher, settings, templates, owners, pool)
    if pool is not None:
        extra = pool[: max(TRAINING_SAMPLES - len(templates), 0)]
        templates = np.vstack([templates, extra])
        owners = np.append(owners, -1 - np.arange(len(extra), dtype=np.int32))
    scores = score_matrix(matcher.smooth, templates, references)
    length = len(references)
    encoder = Encoder(
        settings,
        references,
        ceiling=np.full(length, np.inf, np.float32),
        centre=np.zeros(length, np.float32),
        projection=np.eye(length, dtype=np.float32),
        rotation=np.float32(random_rotation(length, settings.bits)),
        impostors=np.tile(np.float32([0, 1]), (len(Measure), 1)),
    )
    if settings.transform != Transform.RAW:
        mutual = score_matrix(matcher.smooth, references, references)
        encoder = _learn(encoder, scores, owners, mutual)
    return replace(encoder, impostors=_impostors(encoder, scores, owners)), held


def _references(
    matcher: Matcher,
    settings: IndexSettings,
    templates: Templates,
    owners: Owners,
    pool: Templates | None,
) -> tuple[Templates, Rows]:
    nobody = np.empty(0, np.int64)
    if settings.rule == Rule.SYNTHETIC:
        if pool is not None:
            raise SettingError("synthetic references need no --references; leave one of them out")
        generated = matcher.generate(settings.size, seed=0)
        if generated is None:
            raise SettingError(f"{matcher.name} cannot generate references; choose another --rule")
        return generated, nobody
    if pool is None:
        held = choose_references(matcher, settings.rule, settings.size, templates, owners)
        return templates[held], held
    if not len(pool):
        raise TooLittleDataError(f"--references holds no usable {matcher.modality} sample")
    strangers = np.arange(len(pool), dtype=np.int32)
    return pool[choose_references(matcher, settings.rule, settings.size, pool, strangers)], nobody


def _learn(encoder: Encoder, scores: Floats, owners: Owners, mutual: Floats) -> Encoder:
    ceiling = np.full(encoder.length, fit_ceiling(scores), np.float32)
    capped = np.fmin(scores, ceiling).astype(np.float64)
    # One more sample of even scores, or the only sample of a gallery would have a code of zeros.
    centre = (capped.sum(axis=0) + capped.mean()) / (len(capped) + 1)
    projection = fit_projection(encoder.settings.transform, capped - centre, owners, mutual)
    encoder = replace(
        encoder, ceiling=ceiling, centre=np.float32(centre), projection=np.float32(projection)
    )
    if not encoder.settings.supports(Measure.HAMMING):
        return encoder
    rotation = learn_rotation(encoder.transform(scores), encoder.rotation)
    return replace(encoder, rotation=np.float32(rotation))


def _impostors(encoder: Encoder, scores: Floats, owners: Owners) -> Floats:
    """The mean and deviation of each measure between different people (section 4 of the paper)."""
    rows = np.random.default_rng(0).permutation(len(scores))[:IMPOSTOR_ROWS]
    queries, table = encoder.transform(scores[rows]), CodeTable(encoder)
    table.extend(encoder.quantise(queries))
    different = owners[rows[:IMPOSTOR_PROBES], None] != owners[rows]
    spreads = encoder.impostors.copy()
    for spread, measure in zip(spreads, Measure, strict=True):
        if encoder.settings.supports(measure) and different.sum() >= IMPOSTOR_ROWS:
            values = score_codes(table, queries[:IMPOSTOR_PROBES], measure)[different]
            spread[:] = values.mean(), max(values.std(), 1e-3)
        else:
            spread[1] = encoder.length**-0.5  # that of unrelated random codes
    return spreads
