import json
import re
from dataclasses import replace

import numpy as np
import pytest

from idsieve.biometrics.errors import TooLittleDataError
from idsieve.biometrics.evaluation import trials
from idsieve.biometrics.evaluation.accuracy import summarise
from idsieve.biometrics.evaluation.bank_study import study_bank
from idsieve.biometrics.evaluation.decisions import Finding
from idsieve.biometrics.evaluation.evaluate import evaluate_samples
from idsieve.biometrics.evaluation.metrics import percent
from idsieve.biometrics.evaluation.population import Population
from idsieve.biometrics.evaluation.report import to_html, to_json
from idsieve.biometrics.evaluation.verdict import judge, search_settings
from idsieve.biometrics.matchers.base import Matcher
from idsieve.biometrics.samples import Extracted

LENGTH = 96
ODD_GROUP = "_<i>南部</i> $x^$"


class VectorMatcher(Matcher):
    """A user's own matcher, with no shipped calibration and no vectors for the filter bank."""

    name, version, template_bytes = "vector", "1", 4 * LENGTH

    def __init__(self, modality):
        self.modality = modality

    def extract(self, sample):
        raise NotImplementedError

    def compare(self, probe, templates, rows):
        return templates[rows].view(np.float32) @ probe.view(np.float32)


MATCHERS = {modality: VectorMatcher(modality) for modality in ("face", "palm")}


def generated(modality, subjects, each, noise=0.3, group=None, position=None):
    samples = []
    for subject in subjects:
        random = np.random.default_rng([subject, *f"{modality}{position}".encode()])
        vectors = random.normal(size=LENGTH) + noise * random.normal(size=(each, LENGTH))
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        for vector in vectors.astype(np.float32):
            samples.append(
                Extracted(
                    modality, position, vector.tobytes(), subject=f"{subject:03}", group=group
                )
            )
    return samples


def accuracy_of(samples):
    found = trials.run_trials(Population(samples, MATCHERS))
    return {name: summarise(scenario) for name, scenario in found.items()}


@pytest.fixture(scope="module")
def evaluation():
    """Palms are good. Faces are good in one group and poor in the other."""
    samples = generated("palm", range(100), 3) + generated("face", range(50), 3, group="north")
    samples += generated("face", range(50, 100), 3, noise=2, group=ODD_GROUP)
    return evaluate_samples(samples + samples[:2], MATCHERS, rejected=8)


def test_everyone_is_searched_for_as_enrolled_and_as_a_stranger(evaluation):
    assert list(evaluation.accuracy) == ["face", "palm", "face + palm"]
    palm = evaluation.accuracy["palm"]
    assert (palm.gallery_size, palm.people) == (80, 100)
    assert (palm.open_set.named.trials, palm.open_set.strangers_named.trials) == (200, 300)
    assert palm.cmc[0].y.value == 1 and palm.verification.equal_error_rate.value == 0
    assert palm.open_set.risks[0].finding == Finding.KEPT
    assert palm.open_set.risks[-1].finding == Finding.NOT_SHOWN


def test_the_verdict_tells_of_unequal_groups_copies_and_rejected_files(evaluation):
    verdict = "\n".join(evaluation.verdict)
    assert verdict.startswith("Good: with ") and "palm" in evaluation.verdict[0]
    assert re.search("face: groups differ.* group north", verdict)
    assert "\npalm: groups differ" not in verdict
    assert re.search(r"group north, 50 people: [\d.]+% \([\d.]+% to [\d.]+%\)", verdict)
    assert re.search("\npalm: (the groups fare alike|no difference between groups)", verdict)
    assert re.search("Too few data to show that only 0.1% of strangers.*1,843", verdict)
    assert "8 of 610 files" in verdict
    assert evaluation.notes[0].startswith("2 samples were left out as copies")


def test_the_filter_bank_runs_on_index_codes_beside_its_baselines(evaluation):
    methods = evaluation.filter_bank["palm"].methods
    assert {"PCA", "LDA", "LPP", "CFA (OTF)", "filter bank"} <= set(methods)
    assert methods["filter bank"].rank_one.value == methods["PCA"].rank_one.value == 1


def test_the_page_opens_with_the_verdict_and_needs_nothing_else(evaluation):
    page = to_html(evaluation)
    assert re.findall("<h2>(.*?)</h2>", page)[:2] == ["Verdict", "Recommended settings"]
    assert not re.search(r'https?:|<script|<link|src=|href="[^#]', page)
    assert "_&lt;i&gt;南部&lt;/i&gt; $x^$" in page and ODD_GROUP not in page
    unfolded = re.sub("<details>.*?</details>", "", page, flags=re.DOTALL)
    assert "Groups differ" in unfolded and "Decisions at the default risk" in unfolded
    assert not re.search("<svg|equal error rate|penetration|PCA", unfolded)
    charts = " ".join(re.findall(r"<b>([^<]*)</b></figcaption>\s*<svg", page))
    for title in ("CMC", "DET", "distributions", "Miss rate", "Promised", "Scatter", "Time"):
        assert title in charts
    for varied in ("modality", "fusion rule", "reference rule", "code length"):
        assert f"penetration by {varied}" in charts


def test_the_index_is_measured_on_people_who_gave_no_reference(evaluation):
    palm = evaluation.index.by_modality["palm"]
    assert (palm.gallery_size, palm.hit_rates[-1].y.count) == (67, 67)
    assert (
        palm.needs[0].penetration < 0.1 < evaluation.index.by_modality["face"].needs[0].penetration
    )
    assert np.corrcoef(evaluation.index.genuine_codes["palm"])[0, 1] > 0.5
    exhaustive = evaluation.index.timings["palm"][-1]
    assert exhaustive.penetration == exhaustive.rank_one.value == 1


def test_the_json_holds_the_figures(evaluation):
    found = json.loads(to_json(evaluation))
    assert found["verdict"] == evaluation.verdict
    rank_one = found["accuracy"]["face"]["groups"]["north"]["cmc"][0]["y"]
    assert rank_one["trials"] == 100 and rank_one["low"] < rank_one["value"] == 1


def test_a_size_gives_the_verdict_for_that_size():
    found = trials.run_trials(Population(generated("face", range(120), 3, noise=0.75), MATCHERS))
    same, large = (summarise(found["face"], size) for size in (96, 10**7))
    assert same.forecast.named.value == pytest.approx(same.open_set.named.value, abs=0.02)
    assert large.forecast.named.high < same.forecast.named.low
    verdict = judge({"face": large})
    assert verdict[0].startswith("Usable with a reviewer: with face among 10,000,000")
    assert "how often a stranger is named among 10,000,000" in " ".join(verdict)


def test_a_matcher_that_knows_nothing_is_called_unreliable():
    accuracy = accuracy_of(generated("face", range(40), 2, noise=100))
    assert judge(accuracy)[0].startswith("Not reliable")
    found = accuracy["face"].verification.equal_error_rate
    assert found.low < 0.5 < found.high


def test_people_under_two_ids_break_the_promise_and_tighten_the_advice():
    samples = generated("face", range(100), 4)
    twice = [replace(s, subject=f"{s.subject}b") for s in samples[:80:4] + samples[1:80:4]]
    accuracy = accuracy_of(twice + samples[2::4] + samples[3::4])
    assert judge(accuracy)[0].startswith("Not safe")
    assert "two ids" in " ".join(judge(accuracy))
    (fpir,) = search_settings(accuracy)
    assert float(fpir.value) < 0.001


def test_each_position_is_enrolled_and_searched_as_its_own_trait():
    left, right = (generated("palm", range(30), 2, position=side) for side in ("left", "right"))
    first = accuracy_of(left + right)["palm"].cmc[0].y
    assert (first.count, first.trials) == (30, 30)


def test_searches_are_sampled_in_a_large_population(monkeypatch):
    monkeypatch.setattr(trials, "MAX_PEOPLE", 20)
    found = accuracy_of(generated("face", range(300), 1) + generated("face", range(300, 340), 2))
    assert (found["face"].gallery_size, found["face"].cmc[0].y.trials) == (320, 20)


@pytest.mark.parametrize(("subjects", "each"), [(2, 2), (25, 1)])
def test_too_few_data_are_reported_and_not_a_failure(subjects, each):
    samples = generated("face", range(subjects), each) + generated("palm", [0], 1)
    evaluation = evaluate_samples(samples, MATCHERS)
    assert evaluation.verdict[0].startswith("No verdict" if each == 1 else "Too few people")
    assert "filter bank on face was not measured: it needs 10 subjects" in to_html(evaluation)


def test_the_baselines_cope_with_a_folder_that_was_given_twice():
    samples = generated("face", range(8), 3)
    copies = [replace(sample, subject=f"copy of {sample.subject}") for sample in samples]
    study = study_bank(Population(samples + copies, MATCHERS), ("face",))
    assert study.methods["filter bank"].rank_one.value == pytest.approx(0.5, abs=0.3)


def test_one_subject_is_refused():
    with pytest.raises(TooLittleDataError, match="at least 2 subjects"):
        evaluate_samples(generated("face", [7], 5), MATCHERS)


def test_a_share_with_any_error_never_reads_as_perfect():
    assert [percent(share) for share in (1, 0.99999, 0.001, 0)] == ["100%", "99.9%", "0.1%", "0%"]
