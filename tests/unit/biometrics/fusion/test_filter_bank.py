from io import BytesIO

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from idsieve.biometrics.errors import SettingError, TooLittleDataError
from idsieve.biometrics.fusion import filter_bank_training as training
from idsieve.biometrics.fusion.filter_bank import FilterBank, cosines, join_samples
from idsieve.biometrics.fusion.filter_bank_training import design_filters, train_filter_bank
from idsieve.biometrics.fusion.scores import from_chance

LENGTHS = {"face": 32, "finger": 48, "palm": 200}
TRAINED = np.arange(40)
LATER = np.arange(40, 100)
STRANGERS = np.arange(100, 250)
PEOPLE = {name: np.random.default_rng(n).normal(size=(3000, n)) for name, n in LENGTHS.items()}


def capture(modality, subjects, visit=0):
    """One noisy vector for each entry of `subjects`, on a scale that differs by modality."""
    length = LENGTHS[modality]
    people = PEOPLE[modality][subjects]
    noise = np.random.default_rng([length, visit, int(np.sum(subjects)) + 1]).normal(
        size=people.shape
    )
    vectors = 5 + length * (people + 0.3 * noise) / np.arange(3, length + 3) ** 0.5
    return vectors.astype(np.float32), np.asarray(subjects, np.int32)


def enrolled(subjects, modalities=("face", "palm")):
    return {modality: capture(modality, subjects) for modality in modalities}


def probe(subjects, modalities=("face", "palm")):
    return {modality: capture(modality, subjects, visit=1)[0] for modality in modalities}


def literal_features(samples, owners, probes):
    """Equations 2 to 5 as printed, with a ridge and unit filters. Lists are by modality."""
    spectra, probe_spectra = (
        np.hstack([np.fft.fft(part, norm="ortho") for part in parts]) for parts in (samples, probes)
    )
    ridge = training.RIDGE * np.sum(np.abs(spectra) ** 2)
    outputs = []
    for label in np.unique(owners):
        extra = spectra[owners != label]
        energy = sum(np.outer(x, x.conj()) for x in extra) + ridge * np.eye(spectra.shape[1])
        mean = spectra[owners == label].mean(axis=0)
        filters = np.linalg.solve(energy / len(extra), mean)
        outputs.append(probe_spectra.conj() @ filters / np.linalg.norm(filters))
    return np.transpose(outputs)


@pytest.fixture(scope="module")
def bank():
    return train_filter_bank(enrolled(np.repeat(TRAINED, 2), LENGTHS))[0]


@given(st.lists(st.integers(1, 4), min_size=2, max_size=7), st.integers(1, 3), st.integers(0, 99))
def test_filters_equal_the_frequency_domain_form_of_equations_3_to_5(sizes, modalities, seed):
    random = np.random.default_rng(seed)
    owners = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    lengths = random.integers(2, 9, modalities)
    samples = [random.normal(size=(len(owners), length)) for length in lengths]
    probes = [random.normal(size=(5, length)) for length in lengths]
    fast = np.hstack(probes) @ design_filters(np.hstack(samples, dtype=np.float32), owners)
    assert fast == pytest.approx(literal_features(samples, owners, probes), rel=1e-4, abs=1e-4)


def test_features_have_one_value_a_class_for_any_modalities(bank):
    assert bank.modalities == ("face", "finger", "palm")
    for modalities in (["face"], ["palm", "finger"], LENGTHS):
        assert bank.features(probe(LATER, modalities)).shape == (len(LATER), len(TRAINED))


def test_subjects_enrolled_later_are_found_whatever_traits_they_lack(bank):
    everyone = np.r_[TRAINED, LATER]
    gallery = {"face": capture("face", everyone[::2]), "palm": capture("palm", everyone[:70])}
    for subject in (0, 1, 50, 51, 98):
        subjects, evidence = bank.evidence(probe([subject], LENGTHS), gallery)
        assert subjects.tolist() == sorted({*everyone[::2], *everyone[:70]})
        assert subjects[evidence.argmax()] == subject


def test_evidence_ranks_by_the_cosine_of_the_features(bank):
    gallery = enrolled(LATER)
    features = bank.features({name: vectors for name, (vectors, _) in gallery.items()})
    expected = cosines(bank.features(probe([45])), features)[0]
    _, evidence = bank.evidence(probe([45]), gallery)
    assert np.argsort(-evidence)[:20].tolist() == np.argsort(-expected)[:20].tolist()


@pytest.mark.parametrize("subjects", [TRAINED, LATER], ids=["trained", "later"])
@pytest.mark.parametrize(("modalities", "samples"), [(["face"], 1), (["face", "palm"], 3)])
def test_strangers_score_no_higher_than_promised(bank, subjects, modalities, samples):
    gallery = enrolled(np.tile(subjects, samples))
    evidence = np.array([bank.evidence(probe([s], modalities), gallery)[1] for s in STRANGERS])
    for chance in (0.1, 0.01, 0.001):
        assert np.mean(evidence >= from_chance(chance)) <= 2 * chance


def test_a_probe_that_shares_nothing_finds_nobody(bank):
    empty = {"palm": capture("palm", np.array([], int))}
    for gallery in ({}, empty, enrolled(LATER, ["face"])):
        subjects, evidence = bank.evidence(probe([1], ["palm"]), gallery)
        assert len(subjects) == len(evidence) == 0


def test_modalities_that_no_class_has_together_are_used_alone():
    bank, _ = train_filter_bank({"face": capture("face", TRAINED), "palm": capture("palm", LATER)})
    subjects, evidence = bank.evidence(probe([200]), enrolled(STRANGERS))
    assert set(bank.filters) == {("face",), ("palm",)}
    assert subjects[evidence.argmax()] == 200


def test_joining_uses_every_sample_of_unequal_modalities():
    vectors = {
        "face": (np.array([[1], [2], [3], [4]]), np.array([7, 5, 7, 7])),
        "palm": (np.array([[10], [20], [30], [40]]), np.array([5, 7, 5, 6])),
    }
    joint, owners = join_samples(vectors, ("face", "palm"), np.array([5, 7]))
    assert joint.tolist() == [[2, 10], [2, 30], [1, 20], [3, 20], [4, 20]]
    assert owners.tolist() == [5, 5, 7, 7, 7]


def test_a_large_gallery_is_sampled_without_losing_a_rare_modality(monkeypatch):
    monkeypatch.setattr(training, "MAX_CLASSES", 50)
    vectors = {"face": capture("face", np.arange(3000)), "palm": capture("palm", np.arange(12))}
    bank, learned = train_filter_bank(vectors)
    assert len(learned) == bank.filters["face",].shape[1] == 50
    assert bank.filters["face", "palm"].shape[1] == 12


def test_too_little_data_is_refused_with_what_is_needed():
    with pytest.raises(TooLittleDataError, match=r"at least 10 subjects.*9 with a face"):
        train_filter_bank(enrolled(np.repeat(np.arange(9), 5)))
    with pytest.raises(TooLittleDataError, match="samples that differ"):
        train_filter_bank({"face": (np.ones((20, 4), np.float32), np.arange(20))})
    fewest = {"face": capture("face", np.arange(10)), "palm": capture("palm", np.arange(20, 23))}
    bank, learned = train_filter_bank(fewest)
    assert (bank.modalities, learned.tolist()) == (("face",), list(range(10)))


def test_vectors_of_another_matcher_are_refused(bank):
    with pytest.raises(SettingError, match="train it again"):
        bank.features({"face": probe([1])["palm"]})


def test_a_saved_bank_gives_the_same_evidence(bank):
    file = BytesIO()
    np.savez(file, allow_pickle=False, **bank.arrays())
    file.seek(0)
    with np.load(file) as arrays:
        loaded = FilterBank.from_arrays(arrays)
    search = probe([50, 50]), enrolled(LATER)
    assert np.array_equal(loaded.evidence(*search), bank.evidence(*search))
