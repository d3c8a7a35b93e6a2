import io
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest

from idsieve.biometrics.answers import SearchOptions
from idsieve.biometrics.fusion import calibration as calibration_module
from idsieve.biometrics.fusion import fitting
from idsieve.biometrics.fusion.calibration import Calibration, shipped
from idsieve.biometrics.fusion.cohort import NEIGHBOURS, Cohort
from idsieve.biometrics.fusion.decision import match_threshold
from idsieve.biometrics.fusion.fitting import fit_calibration, normalise_pairs
from idsieve.biometrics.fusion.mates import Mates
from idsieve.biometrics.fusion.tail import fit_tail
from idsieve.biometrics.matchers.base import Matcher, score_matrix
from idsieve.biometrics.matchers.registry import load_matcher
from idsieve.biometrics.modalities import DEFAULT_MATCHERS
from idsieve.biometrics.samples import Extracted
from idsieve.biometrics.search.gallery import Batch, Gallery
from idsieve.biometrics.search.identify import search

LENGTH = 64


class Cosine(Matcher):
    name, version, modality, template_bytes = "cosine", "1", "face", 4 * LENGTH

    def extract(self, sample):
        raise NotImplementedError

    def compare(self, probe, templates, rows):
        return templates[rows].view(np.float32) @ probe.view(np.float32)


MATCHER = Cosine()


def samples(people, visit=0, likeness=0.0, noise=0.3):
    """Templates of the people with these numbers. `likeness` is what all of them have in common."""
    faces = np.random.default_rng(0).normal(size=(4000, LENGTH))[people] + likeness
    faces += np.random.default_rng(visit + 1).normal(scale=noise, size=faces.shape)
    faces /= np.linalg.norm(faces, axis=1, keepdims=True)
    return faces.astype(np.float32).view(np.uint8)


def fit(templates, owners=None):
    owners = np.arange(len(templates)) if owners is None else owners
    return fit_calibration(MATCHER, templates, owners.astype(np.int32))


def best_evidence(calibration, gallery, probes):
    scores = score_matrix(MATCHER.compare, probes, gallery)
    leaders = np.argsort(-scores)[:, :4]
    found = zip(probes, leaders, np.take_along_axis(scores, leaders, 1), strict=True)
    return np.array([calibration.evidence(MATCHER, p, gallery, *rest).max() for p, *rest in found])


def observed_fpir(calibration, gallery, fpir, likeness=0.0):
    strangers = samples(np.arange(3000, 4000), likeness=likeness)
    evidence = best_evidence(calibration, gallery, strangers)
    return np.mean(evidence >= match_threshold(fpir, len(gallery)))


def low_mate(calibration):
    return calibration.mates.quantile(0.05, 1)


@pytest.fixture
def with_priors(monkeypatch):
    """Shipped values for the test matcher, from people whom no test enrolls."""
    templates, members = samples(np.arange(2500, 3000)), np.arange(128)
    raw = score_matrix(MATCHER.compare, templates, templates)
    kinds = {"raw": raw, "normalised": normalise_pairs(templates[members], raw, members)[1]}
    once, mates = np.tri(len(raw), k=-1, dtype=bool), Mates.alike(95, 8, 0.001)
    entry = {kind: Calibration(fit_tail(it[once]), mates).arrays() for kind, it in kinds.items()}
    monkeypatch.setattr(calibration_module, "_priors", lambda: {MATCHER.stamp: entry})


@pytest.mark.parametrize("name", DEFAULT_MATCHERS.values())
def test_each_default_matcher_has_shipped_values(name):
    calibration = shipped(load_matcher(name))
    assert calibration.trusted, "run `python -m benchmarks.fit_priors`"
    assert (np.diff(calibration.tail.scores) > 0).all()
    assert (np.diff(calibration.mates.quantile(0.5, np.linspace(0, 1, 20))) >= 0).all()


def test_an_unknown_matcher_ranks_but_is_not_trusted():
    calibration = shipped(MATCHER)
    assert not calibration.trusted
    assert (np.diff(calibration.tail.evidence([-50, -0.5, 0.2, 0.21, 0.9, 300, 301])) > 0).all()


@pytest.mark.parametrize("size", [1, 2, 5, 15, 16, 23, 24, 60])
def test_an_unknown_matcher_is_trusted_from_24_subjects(size):
    calibration, held = fit(samples(np.arange(size)))
    assert calibration.trusted == (size >= 24)
    assert not len(held)


def test_copies_of_one_file_are_not_a_gallery():
    assert not fit(samples(np.arange(1)).repeat(100, axis=0))[0].trusted


@pytest.mark.parametrize("size", [30, 100, 1000])
def test_an_unknown_matcher_keeps_the_promise(size):
    gallery = samples(np.arange(size))
    assert observed_fpir(fit(gallery)[0], gallery, 0.1) <= 0.15


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize("copy", ["file", "person"])
def test_duplicates_do_not_bend_the_tail(request, known, copy):
    if known:
        request.getfixturevalue("with_priors")
    gallery, mates = samples(np.arange(300)), samples(np.arange(100, 200), visit=2)
    twice = gallery[:30] if copy == "file" else samples(np.arange(30), visit=1)
    clean, dirty = fit(gallery)[0], fit(np.vstack([gallery, twice]))[0]
    expected = np.median(best_evidence(clean, gallery, mates))
    assert np.median(best_evidence(dirty, gallery, mates)) == pytest.approx(expected, rel=0.2)
    assert observed_fpir(dirty, gallery, 0.1) <= 0.15


@pytest.mark.parametrize("size", [10, 40, 200])
def test_people_who_look_alike_tighten_the_shipped_values(with_priors, size):
    gallery = samples(np.arange(size), likeness=0.45)
    assert observed_fpir(shipped(MATCHER), gallery, 0.1, likeness=0.45) > 0.4
    assert observed_fpir(fit(gallery)[0], gallery, 0.1, likeness=0.45) <= 0.2


def test_the_promise_holds_for_subjects_enrolled_after_the_cohort(with_priors):
    calibration, _ = fit(samples(np.arange(200)))
    assert 0.03 < observed_fpir(calibration, samples(np.arange(200, 500)), 0.1) < 0.2


def test_the_held_rows_are_the_cohort_and_survive_storage(with_priors):
    people = np.arange(150).repeat(2)
    gallery = samples(people)
    calibration, held = fit(gallery, people)
    assert np.array_equal(calibration.cohort.templates, gallery[held])
    assert len(set(people[held])) == len(held)
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **calibration.arrays())
    with np.load(io.BytesIO(file.getvalue())) as arrays:
        loaded = Calibration.from_arrays(arrays)
    probes = samples(np.arange(140, 160), visit=1)
    before, after = (best_evidence(each, gallery, probes) for each in (calibration, loaded))
    assert np.array_equal(before, after)


def test_cohort_normalisation_is_local_scaling():
    templates = samples(np.arange(40))
    cohort, rows = Cohort(templates[:30], 1.0), np.arange(1, 40)
    distances = 1 - score_matrix(MATCHER.compare, templates, templates)

    def usual(side, other):
        rest = sorted(
            distances[side, member] for member in range(30) if member not in (side, other)
        )
        return np.mean(rest[1 : 1 + NEIGHBOURS])

    expected = [np.log((usual(0, row) + usual(row, 0)) / 2 / distances[0, row]) for row in rows]
    raw = MATCHER.compare(templates[0], templates, rows)
    found = cohort.normalise(MATCHER, templates[0], templates[rows], raw)
    assert found == pytest.approx(expected, abs=1e-4)


def test_different_fingers_of_a_subject_are_not_taken_for_weak_mates(with_priors):
    fingers = samples(np.arange(160))
    assert low_mate(fit(fingers, np.arange(160) // 2)[0]) > 45


def test_a_poor_sensor_lowers_what_mates_are_expected_to_score(with_priors):
    people = np.arange(80).repeat(2)
    good, poor = (low_mate(fit(samples(people, noise=n), people)[0]) for n in (0.2, 1.0))
    assert poor < 0.8 * good


def test_an_unknown_matcher_learns_from_mates_how_low_they_score():
    people = np.arange(200).repeat(2)
    assert low_mate(fit(samples(people[::2]))[0]) < 6
    assert low_mate(fit(samples(people), people)[0]) > 25


def test_an_unknown_matcher_rules_strangers_out_once_30_subjects_have_two_samples():
    people, gallery = np.arange(30).repeat(2), Gallery([MATCHER])
    gallery.put(np.arange(30), {"face": Batch(samples(people), people.astype(np.int32))})
    gallery.shelves["face"].calibration, _ = fit(samples(people), people)
    probes = [[Extracted("face", None, bytes(one))] for one in samples(np.arange(100, 150))]
    decisions = [search(gallery, probe, SearchOptions()).decision for probe in probes]
    assert decisions.count("no_match") >= 40


@pytest.mark.parametrize("stamp", ["minutiae/2.5", "competitive-code/1", "dlib-face/1", "own/1"])
def test_a_calibration_of_the_first_release_keeps_its_tail_and_gains_a_model_of_mates(stamp):
    prior = calibration_module._prior(stamp, "raw") or shipped(load_matcher("minutiae"))
    tail = replace(prior.tail, levels=0.8 * prior.tail.levels, slope=0.8 * prior.tail.slope)
    genuine = np.array([5.0, 6, 11, 24, 29, 42, 61, 92, 150, 197, 302])
    released = tail.arrays() | {"genuine": genuine, "trusted": True, "lost_share": 0.005}
    loaded = Calibration.from_arrays(released, stamp)
    assert loaded.trusted
    assert np.array_equal(loaded.tail.levels, tail.levels)
    expected = 42 if stamp == "own/1" else 0.8 * low_mate(prior)
    assert low_mate(loaded) == pytest.approx(expected, rel=0.05)


def test_a_slow_matcher_is_cut_short(monkeypatch):
    class Counting(Cosine):
        compared = 0

        def compare(self, probe, templates, rows):
            self.compared += len(rows)
            return super().compare(probe, templates, rows)

    matcher = Counting()
    monkeypatch.setattr(time, "thread_time", lambda: matcher.compared * 0.001)
    calibration, _ = fit_calibration(matcher, samples(np.arange(1000)), np.arange(1000))
    assert calibration.trusted
    assert matcher.compared * 0.001 < 2 * fitting.DEADLINE


def test_deciding_does_not_import_scipy():
    code = "import sys, idsieve.biometrics.fusion.decision; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
