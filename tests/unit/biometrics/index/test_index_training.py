"""References, encoders and the measuring of an index."""

import io
from dataclasses import replace

import numpy as np
import pytest

from idsieve.biometrics.errors import SettingError, TooLittleDataError
from idsieve.biometrics.evaluation.indexing import PAPER, Split, build_index, hit_curve, study_index
from idsieve.biometrics.index.encoder import Encoder
from idsieve.biometrics.index.references import choose_references
from idsieve.biometrics.index.retrieval import Channel, retrieve
from idsieve.biometrics.index.settings import Fusion, IndexSettings, Measure, Rule, Transform
from idsieve.biometrics.index.training import fit_encoder
from idsieve.biometrics.matchers.base import Matcher, score_matrix

LENGTH = 48
SMALL = IndexSettings(size=40, bits=128)


class VectorMatcher(Matcher):
    """People are vectors that share a strong common part, as real samples do."""

    name, version, modality, template_bytes = "vectors", "1", "palm", 4 * LENGTH

    def extract(self, sample):
        raise NotImplementedError

    def compare(self, probe, templates, rows):
        return templates[rows].view(np.float32) @ probe.view(np.float32)

    def generate(self, count, seed):
        return samples(np.arange(count), 0, crowd=seed + 1)


MATCHER = VectorMatcher()


def samples(people, visit, crowd=0):
    truth = np.random.default_rng(crowd).normal(size=(max(people) + 1, LENGTH))[people]
    vectors = truth + 0.45 * np.random.default_rng([crowd, visit, 1]).normal(size=truth.shape)
    vectors[:, 0] = 3 * vectors[:, 0] + 8
    return vectors.astype(np.float32).view(np.uint8)


def split_of(count, crowd=0, matcher=MATCHER):
    people = np.arange(count, dtype=np.int32)
    return Split(matcher, samples(people, 0, crowd), people, samples(people, 1, crowd), people)


def shortlists(index, measure, length, threshold=None):
    channels = (Channel(index.table, q[None], index.split.owners, threshold) for q in index.queries)
    return [retrieve([channel], measure, Fusion.CONCAT, length) for channel in channels]


@pytest.mark.parametrize(
    ("rule", "merit"), [(Rule.MAX_VARIATION, np.var), (Rule.MAX_MEAN, np.mean)]
)
def test_references_are_chosen_as_the_paper_says(rule, merit):
    owners = np.arange(60, dtype=np.int32) // 2
    templates = samples(owners, 0)
    scores = score_matrix(MATCHER.smooth, templates, templates)
    merits = [merit(scores[owners != owner, row]) for row, owner in enumerate(owners)]
    chosen = choose_references(MATCHER, rule, 9, templates, owners)
    np.testing.assert_array_equal(chosen, np.argsort(merits)[::-1][:9])


def test_the_non_redundant_rule_takes_no_copy():
    templates, owners = np.repeat(samples(np.arange(30), 0), 4, axis=0), np.arange(120)
    chosen = choose_references(MATCHER, Rule.NON_REDUNDANT, 20, templates, owners)
    assert len(set(chosen // 4)) == 20


@pytest.mark.parametrize("transform", Transform)
@pytest.mark.parametrize("rule", [Rule.NON_REDUNDANT, Rule.SYNTHETIC])
@pytest.mark.parametrize("count", [1, 2, 3, 9, 41])
def test_a_tiny_gallery_loses_nobody(count, rule, transform):
    index = build_index(split_of(count), replace(SMALL, rule=rule, transform=transform))
    assert np.isfinite(index.queries).all()
    for measure in Measure:
        assert all(len(found) == count for found in shortlists(index, measure, 50))
        if transform != Transform.RAW:
            found = shortlists(index, measure, None, threshold=1.5)
            assert all(mate in listed for mate, listed in enumerate(found))


def test_a_gallery_of_copies_gives_finite_codes():
    templates = np.repeat(samples([0], 0), 50, axis=0)
    encoder, _ = fit_encoder(MATCHER, SMALL, templates, np.arange(50, dtype=np.int32))
    assert np.isfinite(encoder.query(MATCHER, samples([0, 1], 1))).all()
    assert np.isfinite(encoder.impostors).all()


def test_references_are_found_although_they_score_far_higher_against_themselves():
    class Sharp(VectorMatcher):
        def compare(self, probe, templates, rows):
            same = (templates[rows] == probe).all(axis=1)
            return super().compare(probe, templates, rows) + 1e5 * same

    index = build_index(split_of(300, matcher=Sharp()), SMALL)
    found = shortlists(index, Measure.PEARSON, 30)
    assert np.mean([mate in found[mate] for mate in np.flatnonzero(~index.fair)]) >= 0.95


def test_the_rows_held_are_exactly_the_references_from_the_gallery():
    split, pool = split_of(100), samples(np.arange(60), 0, crowd=5)
    encoder, held = fit_encoder(MATCHER, SMALL, split.enrolled, split.owners)
    np.testing.assert_array_equal(encoder.references, split.enrolled[held])
    encoder, held = fit_encoder(MATCHER, SMALL, split.enrolled, split.owners, pool)
    assert not len(held)
    assert {bytes(row) for row in encoder.references} <= {bytes(row) for row in pool}


@pytest.mark.parametrize(
    ("changes", "size"),
    [({}, 56), ({"codes": "binary"}, 16), ({"codes": "int8", "depth": 3}, 15)],
)
def test_codes_are_the_same_in_any_batch_and_after_saving(changes, size):
    split = split_of(600)
    encoder, _ = fit_encoder(MATCHER, replace(SMALL, **changes), split.enrolled, split.owners)
    codes, file = encoder.encode(MATCHER, split.enrolled), io.BytesIO()
    assert codes.shape == (600, size) == (600, encoder.code_bytes)
    np.savez(file, allow_pickle=False, **encoder.arrays())
    loaded = Encoder.from_arrays(np.load(io.BytesIO(file.getvalue())))
    assert loaded.settings == encoder.settings
    parts = [loaded.encode(MATCHER, part) for part in np.split(split.enrolled, [0, 1, 2, 9, 300])]
    np.testing.assert_array_equal(np.vstack(parts), codes)


def test_raw_codes_are_the_scores_against_the_references():
    index = build_index(split_of(50), replace(PAPER, size=12))
    scores = score_matrix(MATCHER.smooth, index.split.probes, index.table.encoder.references)
    np.testing.assert_allclose(index.queries @ index.queries.T, np.corrcoef(scores), atol=1e-5)


def test_the_curve_equals_equations_4_and_5_on_real_retrievals():
    index = build_index(split_of(200), replace(SMALL, size=32, depth=2))
    point, fair = hit_curve([index]).at(0.9), np.flatnonzero(index.fair)
    lists = shortlists(index, Measure.PEARSON, None, point.threshold - 1e-6)
    assert np.mean([mate in lists[mate] for mate in fair]) == pytest.approx(point.hit_rate)
    assert np.mean([len(lists[mate]) / 200 for mate in fair]) == pytest.approx(point.penetration)
    lists = shortlists(index, Measure.PEARSON, point.shortlist)
    assert np.mean([mate in lists[mate] for mate in fair]) >= 0.9


@pytest.mark.parametrize("measure", Measure)
def test_a_threshold_is_in_impostor_deviations(measure):
    impostor = hit_curve([build_index(split_of(300), SMALL)], measure).impostor
    assert abs(impostor.mean()) < 0.1
    assert impostor.std() == pytest.approx(1, abs=0.15)


def test_the_study_shows_the_gains_of_whitening_length_and_fusion():
    study = study_index({"face": split_of(200), "palm": split_of(200, crowd=7)}, SMALL)

    def penetration(curve):
        return curve.at(0.99).penetration

    codes, lengths = study.by_code["face"], study.by_length["face"]
    assert penetration(codes["default"]) < penetration(codes["paper"]) / 2
    assert penetration(lengths["40"]) < penetration(lengths["10"])
    assert penetration(study.by_fusion["concat"]) <= min(
        map(penetration, study.by_modality.values())
    )
    assert set(study.by_rule["palm"]) == set(Rule)


@pytest.mark.parametrize(
    "changes", [{"size": 0}, {"size": 10**6}, {"depth": 9}, {"bits": 100}, {"rule": "best"}]
)
def test_bad_settings_are_named(changes):
    with pytest.raises(SettingError, match=next(iter(changes))):
        IndexSettings(**changes)


def test_an_index_needs_samples_and_a_source_of_references():
    class Plain(VectorMatcher):
        generate = Matcher.generate

    split = split_of(5)
    with pytest.raises(TooLittleDataError, match="enroll"):
        fit_encoder(MATCHER, SMALL, split.enrolled[:0], split.owners[:0])
    with pytest.raises(TooLittleDataError, match="references"):
        fit_encoder(MATCHER, SMALL, split.enrolled, split.owners, split.enrolled[:0])
    with pytest.raises(SettingError, match="another rule"):
        fit_encoder(Plain(), replace(SMALL, rule=Rule.SYNTHETIC), split.enrolled, split.owners)
