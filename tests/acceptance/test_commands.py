"""The fixed command line, through Redis and Celery."""

import csv
import json
import shutil
import stat

import pytest

from tests.support import real_people
from tests.support.deployment import Node
from tests.support.people import name


@pytest.fixture(scope="module")
def served(tmp_path_factory, people):
    node = Node(tmp_path_factory.mktemp("served"))
    with node.up():
        node.run("enroll", people.manifest(range(12), modalities=("palm", "finger")))
        yield node


def test_search_prints_one_line_a_probe_and_a_bad_probe_fails_alone(served, people):
    manifest = people.manifest([3, 90, 4], [1], ("palm", "finger"))
    manifest.write_text(manifest.read_text() + "\nlost,palm,nowhere.png")
    first, stranger, second, lost = served.lines("search", manifest, "--top", 2, status=1)
    assert {"job", "probe", "decision", "candidates", "gallery_size", "compared"} <= first.keys()
    assert (first["decision"], first["gallery_size"], first["compared"]) == ("match", 12, 12)
    assert [one["rank"] for one in first["candidates"]] == [1, 2]
    assert second["candidates"][0]["subject"] == second["probe"] == name(4)
    assert stranger["decision"] != "match"
    assert stranger["candidates"]
    assert lost.keys() == {"job", "probe", "error", "code"}
    assert "nowhere.png" in lost["error"]
    batch = served.run("search", manifest, "--csv", status=1)
    rows = list(csv.DictReader(batch.stdout.splitlines()))
    assert [(row["decision"], row["subject"]) for row in rows] == [
        ("match", first["probe"]),
        (stranger["decision"], ""),
        ("match", name(4)),
        ("refused", ""),
    ]
    assert "nowhere.png" in rows[-1]["reason"]
    counts = batch.stderr.splitlines()[-1]
    assert counts.startswith("Searched 4 probes: 2 match, ") and counts.endswith(", 1 refused.")


def test_single_files_with_positions_in_a_named_gallery(served, people):
    here = "--gallery", "staff"
    right, left = (people.file(person, 0, "finger") for person in (20, 21))
    fingers = "--finger", f"right-index={right}", "--finger", f"left-index={left}"
    assert served.json("enroll", "--subject", "007", *fingers, *here)["samples"] == 2
    shown = served.json("subject", "show", "007", *here)
    assert [one["position"] for one in shown["samples"]] == ["right-index", "left-index"]
    probe = "--finger", people.file(21, 1, "finger")
    text = served.run("search", *probe, "--mode", "hamming", "--explain", *here).stdout
    assert "match 007" in text
    assert "hamming scan" in text
    served.run("verify", "007", *probe, *here)
    served.run("verify", "007", "--finger", people.file(22, 0, "finger"), *here, status=3)
    assert [one["gallery"] for one in served.json("gallery", "list")][:2] == ["default", "staff"]
    served.run("delete", "007", *here)
    assert served.json("subject", "list", *here) == []
    assert served.json("search", *probe, *here)["decision"] == "no_match"


def test_a_folder_then_dedup_as_a_table_csv_and_page(served, people, tmp_path):
    for subject, person, take in ("007", 30, 0), ("008", 31, 0), ("009", 30, 1):
        (tmp_path / "scans" / subject).mkdir(parents=True)
        shutil.copy(people.file(person, take), tmp_path / "scans" / subject / "1.png")
    here = "--gallery", "twice"
    assert "--modality" in served.run("enroll", tmp_path / "scans", *here, status=1).stderr
    output = served.run("enroll", tmp_path / "scans", "--modality", "palm", *here).stdout
    assert "Likely duplicate: 009 matches 007" in output
    assert served.json("dedup", *here)["groups"][0]["subjects"] == ["007", "009"]
    table = served.run("dedup", "--csv", "--report", tmp_path / "review", *here).stdout
    assert [(row["subject"], row["other"]) for row in csv.DictReader(table.splitlines())] == [
        ("007", "009")
    ]
    page = tmp_path / "review" / "dedup.html"
    assert page.read_text().count("data:image") == 2
    assert stat.S_IMODE(page.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    "words",
    [
        ["search"],
        ["search", "--palm", "x.png", "--fpir", "2"],
        ["search", "--finger", "elbow=x.png"],
        ["search", "--palm", "x.png", "--index-threshold", "high"],
        ["enroll", "--palm", "x.png"],
        ["index", "build", "--size", "0"],
    ],
)
def test_wrong_usage_exits_with_2(served, words):
    assert "error" in served.run(*words, status=2).stderr


def test_a_mistyped_store_is_an_error_and_is_not_created(node, people):
    assert "no store" in node.run("search", "--palm", people.file(0), status=1).stderr
    assert not node.store.exists()


def test_evaluate_writes_its_report_and_leaves_the_galleries_alone(served, people, tmp_path):
    before = served.json("gallery", "list")
    served.run("evaluate", people.manifest(range(30), (0, 1)), "--report", tmp_path)
    assert json.loads((tmp_path / "evaluation.json").read_text())["subjects"] == 30
    assert "<svg" in (page := (tmp_path / "evaluation.html").read_text()) or "svg+xml" in page
    assert served.json("gallery", "list") == before


def test_real_faces_and_palms(served, data):
    sets, part = [real_people.FACES, real_people.PALMS], slice(200, 260)
    served.run(
        "enroll", real_people.manifest(served, sets, 0, part), "--gallery", "real", status=None
    )
    probes = real_people.manifest(served, sets, 1, part)
    assert real_people.rank_1(served, "real", probes)[0] == 1
    assert (
        real_people.rank_1(served, "real", probes, "--mode", "hamming", "--shortlist", 6)[0] > 0.9
    )


def test_an_ansi_nist_file_enrolls_as_one_subject(served, data):
    card = data / "formats" / "ansi-nist" / "type-4-tpcard.an2"
    result = served.json("enroll", card, "--subject", "card", "--gallery", "cards")
    assert (result["subjects"], result["samples"], result["rejected"]) == (1, 20, [])
