import gzip
import json

import numpy as np
import pytest

from idsieve.biometrics.errors import BadSampleError, TooLittleDataError
from idsieve.biometrics.evaluation import score_matrices
from idsieve.biometrics.evaluation.decisions import Finding
from idsieve.biometrics.evaluation.evaluate import evaluate_scores
from idsieve.biometrics.evaluation.metrics import equal_error_rate, mate_ranks
from idsieve.biometrics.evaluation.report import to_html, to_json
from idsieve.biometrics.evaluation.score_matrices import FUSED, read_score_matrix
from tests.support.cmc import cmc_curve


def generated(size, seed=0):
    return np.random.default_rng(seed).normal(size=(size, size)) + 3 * np.eye(size)


@pytest.mark.parametrize(
    "data",
    [
        b"9,1\n2,8\n",
        b",007,008\n007,9,1\n008,2,8",
        b"\xef\xbb\xbfid;b;a\r\nb;8;2\r\n\r\na; 1; 9\r\n",
        b"\tb\ta\na\t1\t9\nb\t8\t2\n",
        b",enrolled 2,enrolled 1\nprobe 2,9,1\nprobe 1,2,8\n",
        gzip.compress(b"9,1\n2,8\n", mtime=0),
    ],
)
def test_matrices_are_read_as_people_write_them(data):
    assert read_score_matrix("a.csv", data).tolist() == [[9, 1], [2, 8]]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "0 rows"),
        (b"1,2,3\n4,5,6\n", "2 rows of 3 scores; give a square"),
        (b"1,2\n3,4\n5,6\n", "row 3 does not fit"),
        (b"1,2\n3\n", "row 2 does not fit"),
        (b",a,b\na,1,2\nb,x,4\n", "row 3.*must be a number"),
        (b",a,a\na,1,2\na,3,4\n", "appears twice"),
        (b"\xff\xd8\xff", "not a readable CSV"),
        (gzip.compress(b"9,1\n2,8\n", mtime=0)[:-9], "not a readable CSV"),
        (b"0," * 4000, "may hold 3,000 subjects"),
    ],
    ids=range(9),
)
def test_a_bad_matrix_is_refused_with_its_name_and_the_cause(data, message):
    with pytest.raises(BadSampleError, match=f"a.csv: .*{message}"):
        read_score_matrix("a.csv", data)


def test_the_size_limit_applies_after_decompression(monkeypatch):
    monkeypatch.setattr(score_matrices, "MAX_BYTES", 1000)
    with pytest.raises(BadSampleError, match="may hold"):
        read_score_matrix("a.csv.gz", gzip.compress(b"1,2\n" * 1000))


def test_bssr1_is_reported_as_the_metrics_measure_it_and_fusion_beats_each_matcher(data):
    paths = sorted((data / "scores" / "bssr1").iterdir())
    matrices = {path.name: read_score_matrix(path.name, path.read_bytes()) for path in paths}
    evaluation = evaluate_scores(matrices)
    fused = evaluation.accuracy[FUSED]
    for name, matrix in matrices.items():
        found, diagonal = evaluation.accuracy[name], np.eye(517, dtype=bool)
        expected = equal_error_rate(matrix[diagonal], matrix[~diagonal])
        assert found.verification.equal_error_rate.value == pytest.approx(expected)
        cmc = cmc_curve(mate_ranks(matrix, np.arange(517)), 20)
        assert [point.y.value for point in found.cmc] == pytest.approx(cmc)
        assert fused.cmc[0].y.low > cmc[0]
    assert fused.open_set.risks[0].finding == Finding.KEPT
    assert evaluation.notes[0].startswith("face-C.csv.gz: 517 comparisons")


def test_distances_are_recognised():
    evaluation = evaluate_scores({"a": generated(40), "b": 9 - generated(40)})
    assert evaluation.accuracy["a"].cmc == evaluation.accuracy["b"].cmc
    assert "negated" in evaluation.notes[0]


def test_one_matcher_given_twice_keeps_the_promise():
    fused = evaluate_scores({"a": generated(200), "b": generated(200)}).accuracy[FUSED]
    assert fused.open_set.risks[0].finding == Finding.KEPT


def test_small_unequal_and_incomplete_matrices_still_give_a_report():
    holed = generated(30)
    holed[3, 3] = holed[4, 9] = np.nan
    evaluation = evaluate_scores({"<i>tiny</i> $x^$": generated(2), "holed": holed})
    page = to_html(evaluation)
    assert "not fused" in page and "too few data" in page
    assert "&lt;i&gt;tiny&lt;/i&gt; $x^$" in page and "<i>tiny" not in page
    assert json.loads(to_json(evaluation))["accuracy"]["holed"]["cmc"][0]["y"]["trials"] == 30


def test_a_matrix_of_one_value_is_refused():
    with pytest.raises(TooLittleDataError, match="scores that differ"):
        evaluate_scores({"a": np.ones((5, 5))})
