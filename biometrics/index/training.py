"""Fits an encoder to a sample of a gallery."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, Owners, Rows, Templates
from ..errors import SettingError, TooLittleDataError
from ..matchers.base import Matcher, score_matrix
from .encoder import Encoder
from .references import choose_references
from .settings import IndexSettings, Measure, Rule, Transform

TRAINING_SAMPLES = 4096


def fit_encoder(
    matcher: Matcher,
    settings: IndexSettings,
    templates: Templates,
    owners: Owners,
    pool: Templates | None = None,
) -> tuple[Encoder, Rows]:
    """An encoder, and the rows of `templates` that it holds copies of."""
    held = np.empty(0, np.int64)
    if settings.rule == Rule.SYNTHETIC:
        references = matcher.generate(settings.size, seed=0)
        if references is None:
            raise SettingError(f"{matcher.name} cannot generate references; choose another --rule")
    elif pool is not None:
        strangers = np.arange(len(pool), dtype=np.int32)
        references = pool[choose_references(matcher, settings.rule, settings.size, pool, strangers)]
    else:
        held = choose_references(matcher, settings.rule, settings.size, templates, owners)
        references = templates[held]
    if not len(references) or not len(templates):
        raise TooLittleDataError("an index needs at least one sample; enroll some first")
    scores = score_matrix(matcher.smooth, templates, references)
    length = len(references)
    ceiling, centre, projection = np.full(length, np.inf), np.zeros(length), np.eye(length)
    if settings.transform != Transform.RAW and len(templates) > 8:
        ceiling = np.full(length, np.quantile(scores, 1 - 2 / len(scores)))
        centre = np.minimum(scores, ceiling).mean(axis=0)
        values, vectors = np.linalg.eigh(np.cov(np.minimum(scores, ceiling).T).reshape(length, -1))
        projection = vectors / np.sqrt(values + values.mean() + 1e-30) @ vectors.T
    side = max(length, settings.bits)
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(side, side)))[0]
    arrays = ceiling, centre, projection, rotation[:length, : settings.bits], np.zeros((4, 2))
    encoder = Encoder(settings, references, *(np.ascontiguousarray(a, np.float32) for a in arrays))
    return replace(encoder, impostors=_impostors(encoder.transform(scores), owners)), held


def _impostors(queries: Floats, owners: Owners) -> Floats:
    scores = (queries[:256] @ queries.T)[owners[:256, None] != owners]
    spread = (scores.mean(), scores.std() + 1e-6) if len(scores) > 30 else (0, 1)
    return np.array([spread] * len(Measure), np.float32)
