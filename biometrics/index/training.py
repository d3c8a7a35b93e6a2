"""Fits an encoder to a sample of a gallery."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, Owners, Rows, Templates
from ..errors import SettingError, TooLittleDataError
from ..matchers.base import Matcher, score_matrix
from .encoder import Encoder, Impostors, standardise
from .references import choose_references
from .scans import score_codes
from .settings import IndexSettings, Measure, Rule, Transform
from .table import CodeTable
from .transforms import fit_ceiling, fit_projection, learn_rotation, random_rotation

TRAINING_SAMPLES = 4096
IMPOSTOR_PROBES, IMPOSTOR_ROWS = 48, 256  # the pairs that measure the impostor scores
FEWEST_PAIRS = 200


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
    order = np.random.default_rng(0).permutation(len(templates))
    scores, owners = score_matrix(matcher.smooth, templates, references)[order], owners[order]
    encoder = plain_encoder(settings, references)
    if settings.transform != Transform.RAW:
        mutual = score_matrix(matcher.smooth, references, references)
        encoder = _learn(encoder, scores, owners, mutual)
    last = slice(-IMPOSTOR_ROWS, None)
    return measure_impostors(encoder, encoder.transform(scores[last]), owners[last]), held


def plain_encoder(settings: IndexSettings, references: Templates) -> Encoder:
    """An encoder that has learned nothing: raw scores, whose impostors are like random codes."""
    length = len(references)
    return Encoder(
        settings,
        references,
        ceiling=np.full(length, np.inf, np.float32),
        centre=np.zeros(length, np.float32),
        projection=np.eye(length, dtype=np.float32),
        rotation=random_rotation(length, settings.bits),
        impostors=np.array([Impostors(0, length**-0.5, 0)] * len(Measure), np.float32),
    )


def measure_impostors(encoder: Encoder, queries: Floats, owners: Owners) -> Encoder:
    """The encoder, knowing how these people's codes compare (section 4 of the paper)."""
    different = owners[:IMPOSTOR_PROBES, None] != owners
    if different.sum() < FEWEST_PAIRS:
        return encoder
    table, impostors = CodeTable(encoder), encoder.impostors.copy()
    table.extend(encoder.quantise(queries))
    scores = {
        measure: score_codes(table, queries[:IMPOSTOR_PROBES], measure)[different]
        for measure in filter(encoder.settings.supports, Measure)
    }
    for measure, mine in scores.items():
        pair = standardise(np.stack([mine, scores.get(Measure.HAMMING, 0 * mine)]))
        measured = Impostors(mine.mean(), max(mine.std(), 1e-3), pair[0] @ pair[1])
        impostors[list(Measure).index(measure)] = measured
    return replace(encoder, impostors=impostors)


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
            raise SettingError("synthetic references are generated, and take no pool")
        generated = matcher.generate(settings.size, seed=0)
        if generated is None:
            raise SettingError(f"{matcher.name} cannot generate references; choose another rule")
        return generated, nobody
    if pool is None:
        held = choose_references(matcher, settings.rule, settings.size, templates, owners)
        return templates[held], held
    if not len(pool):
        raise TooLittleDataError(f"the references hold no usable {matcher.modality} sample")
    strangers = np.arange(len(pool), dtype=np.int32)
    return pool[choose_references(matcher, settings.rule, settings.size, pool, strangers)], nobody


def _learn(encoder: Encoder, scores: Floats, owners: Owners, mutual: Floats) -> Encoder:
    ceiling = np.full(encoder.length, fit_ceiling(scores), np.float32)
    capped = np.fmin(scores, ceiling).astype(np.float64)
    # One more sample of even scores, or the only sample of a gallery would have a code of zeros.
    centre = (capped.sum(axis=0) + capped.mean()) / (len(capped) + 1)
    projection = fit_projection(encoder.settings.transform, capped - centre, owners, mutual)
    centre, projection = centre.astype(np.float32), projection.astype(np.float32)
    encoder = replace(encoder, ceiling=ceiling, centre=centre, projection=projection)
    # The last samples are kept to measure the bits, which would look too good on the others.
    if not encoder.settings.supports(Measure.HAMMING) or len(scores) < 2 * IMPOSTOR_ROWS:
        return encoder
    rotation = learn_rotation(encoder.transform(scores[:-IMPOSTOR_ROWS]), encoder.rotation)
    return replace(encoder, rotation=rotation)
