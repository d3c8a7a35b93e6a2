import os
import subprocess
import sys
from pathlib import Path

import pytest

from idsieve.biometrics.errors import BadSampleError
from idsieve.biometrics.samples import Sample
from idsieve.workers.sources import (
    Entry,
    SourceError,
    entry_from_option,
    folders,
    list_source,
    read_entry,
    subject_id,
)
from idsieve.workers.sources.reading import MAX_FILE_BYTES


@pytest.fixture
def listed(tmp_path):
    def make(names, modality=None):
        for name in names.split() if isinstance(names, str) else names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(b"x")
        return list_source(tmp_path, modality)

    return make


def subjects(listing):
    return " ".join(entry.subject for entry in listing.entries)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("007/1.PNG 007/2 8/a.jpg", "007 007 8"),
        ("images/007/1.png images/8/1.png", "007 8"),
        ("101_1.tif 101_2.tif 102_1.tif", "101 101 102"),
        ("P01_1.tif P01_2.tif P02_1.tif", "P01 P01 P02"),
        ("012_3_1.tif 012_3_2.tif 012_4_1.tif", "012_3 012_3 012_4"),
        ("1234_1.tif 2024_1.tif 2024_2.tif", "1234 2024 2024"),
        ("007.jpg 008.jpg a.b.jpg", "007 008 a.b"),
        ("images/a.jpg images/b.jpg", "a b"),
        ("left/index/007.png left/index/008.png", "007 008"),
        ("1/1_1.tif 1/1_2.tif 1/2_1.tif 1/2_2.tif", "1 1 1 1"),
    ],
)
def test_who_each_file_belongs_to(listed, names, expected):
    listing = listed(names, "finger")
    assert (subjects(listing), listing.rejections) == (expected, [])


@pytest.mark.parametrize(
    "stems",
    [
        "IMG_0001 IMG_0002",
        "patient_1 patient_2",
        "site1_1 site1_2",
        "2024_001 2024_002",
        "2024_01 2024_02 7_9",
        "2024_01_15 2024_01_16",
        "20240115_1 20240115_2",
        " ".join(f"12_{number}" for number in range(10, 40)),
    ],
)
def test_a_running_number_is_one_file_a_person(listed, stems):
    listing = listed([f"{stem}.jpg" for stem in stems.split()], "face")
    assert len({entry.subject for entry in listing.entries}) == len(stems.split())


@pytest.mark.parametrize("names", ["a_1.png a_2.png b_1.png", "2023_1.png 2023_2.png 2024_1.png"])
def test_unclear_numbering_is_refused(listed, names):
    with pytest.raises(SourceError, match=r"one person or two.*manifest"):
        listed(names, "face")


@pytest.mark.parametrize(
    "names",
    [
        "007/face/a.jpg 007/finger/right-index/a.png 007/palm/left/a.png",
        "Faces/007/a.jpg Fingerprints/007/Right_Index/a.png palms/left/007/a.png",
        "007/photo.jpg 007/right_index_2.png 007/left-palm.png",
        "face/007.jpg finger/right-index/007_1.png palm/left/007.png",
        "007_face.jpg 007_right-index.png 007_left_palm.png",
    ],
)
def test_names_give_modality_and_position(listed, names):
    assert {(e.subject, e.modality, e.position) for e in listed(names).entries} == {
        ("007", "face", None),
        ("007", "finger", "right-index"),
        ("007", "palm", "left"),
    }


def test_a_folder_of_thumbnails_is_no_slap(listed):
    (entry,) = listed("007/thumbs/a.png", "face").entries
    assert (entry.modality, entry.position) == ("face", None)


def test_a_vague_file_name_yields_to_the_option(listed):
    entries = listed("007/left.png 007/photo1.png", "finger").entries
    assert [(entry.modality, entry.position) for entry in entries] == [("finger", None)] * 2


@pytest.mark.parametrize(
    ("names", "kept", "rejected", "cause"),
    [
        ("007/a.png 007/notes.txt", "007", "notes.txt", "document"),
        ("007/a.png 007/card.PDF", "007", "card.PDF", "export the page"),
        ("007/a.png Unknown/a.png Unknown/b.png", "007", "Unknown", "missing id"),
        ("007/a.png stray.png", "007", "stray.png", "no folder"),
        ("007/a.png Palm/007.png", "007", "007.png", "no folder"),
        ("1.png 2.png old/3.png old/4.png", "1 2", "old", "among several"),
        ("007/a.png north/8/a.png", "007", "8", "could be the person"),
        ("db/101_1.tif db/101_2.tif db/102_1.tif db/102_2.tif", "", "db", "several people"),
        ("007/palm/a.png 007/face/a.png", "007", "a.png", "listed as face"),
        ("left/IMG_1.jpg right/IMG_1.jpg", "IMG_1", "IMG_1.jpg", "two people"),
        ("007.png left.png", "007", "left.png", "whose it is"),
        ("007/a.png 8/.DS_Store", "007", "8", "empty"),
    ],
)
def test_what_cannot_be_placed_is_named(listed, names, kept, rejected, cause):
    listing = listed(names, "palm")
    (rejection,) = listing.rejections
    assert (subjects(listing), Path(rejection.file).name) == (kept, rejected)
    assert cause in rejection.error


def test_junk_is_skipped_and_ids_are_composed(listed):
    junk = [".DS_Store", "e\u0301 1/._a.png", "e\u0301 1/Thumbs.db", "__MACOSX/x/a.png", ".git/x"]
    listing = listed(["e\u0301 1/a.png", *junk], "face")
    assert (subjects(listing), listing.rejections) == ("\u00e9 1", [])


def test_a_name_that_would_steer_a_terminal_is_escaped(listed):
    (rejection,) = listed(["007/a.png", "\x1b[2J/a.png"], "face").rejections
    assert (rejection.file + rejection.error).isprintable()


def test_a_loop_of_links_ends(listed, tmp_path):
    listed("007/a.png", "face")
    (tmp_path / "007/face").symlink_to(tmp_path / "007")
    assert "levels deep" in list_source(tmp_path, "face").rejections[0].error


def test_unusable_folders(listed, tmp_path, monkeypatch):
    with pytest.raises(SourceError, match="check the path"):
        list_source(tmp_path / "missing")
    with pytest.raises(SourceError, match="no samples"):
        list_source(tmp_path)
    with pytest.raises(SourceError, match="nothing says whether"):
        listed("007/a.png 8/a.png")
    monkeypatch.setattr(folders, "MAX_ROWS", 1)
    with pytest.raises(SourceError, match="limit of 1 files"):
        list_source(tmp_path, "face")


def test_transactions_need_no_modality(listed):
    assert [(e.subject, e.modality) for e in listed("007.an2 8.EFT").entries] == [
        ("007", None),
        ("8", None),
    ]


def test_options(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("left-ring=a.png").touch()
    for value, position, path in [
        ("a.png", None, "a.png"),
        ("Right Index=b=c.png", "right-index", "b=c.png"),
        ("left-ring=a.png", None, "left-ring=a.png"),
        ("d/id=7.png", None, "d/id=7.png"),
        ("2=~/a.png", "right-index", Path.home() / "a.png"),
    ]:
        expected = Entry("007", Path(path), "finger", position, 500)
        assert entry_from_option("007", "finger", value, dpi=500) == expected
    with pytest.raises(BadSampleError, match="right-index"):
        entry_from_option("007", "finger", "rihgt-index=a.png")


def test_a_file_is_found_in_another_unicode_form_or_case(tmp_path):
    (tmp_path / "e\u0301").mkdir()
    (tmp_path / "e\u0301/a.JPG").write_bytes(b"x")
    path = tmp_path / "\u00e9/a.jpg"
    read = read_entry(Entry("007", path, "palm", "left", 500, 2, "g"))
    assert (read.path, read.sample) == (str(path), Sample(b"x", 500, 2))


def test_unreadable_files_are_rejected(tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "huge").touch()
    os.truncate(tmp_path / "huge", MAX_FILE_BYTES + 1)
    os.mkfifo(tmp_path / "pipe")
    causes = {"empty": "empty", "huge": "100 MB", "pipe": "not a file", ".": "not a file"}
    causes |= dict.fromkeys(["gone/a.png", "empty/a.png", "a\0"], "no such file")
    for name, cause in causes.items():
        rejection = read_entry(Entry("007", tmp_path / name, "face"))
        assert rejection.subject == "007" and cause in rejection.error


def test_subject_ids():
    assert subject_id("\u00a0 007\u200e") == "007"
    assert subject_id("\u0647\u200c\u0647 <b>") == "\u0647\u200c\u0647 <b>"
    for text in ["", " ", "a\nb", "a\u202eb", "\udce9", "x" * 201]:
        with pytest.raises(SourceError, match="subject id"):
            subject_id(text)


def test_sources_import_no_heavy_library():
    script = "import sys, idsieve.workers.sources; print({'numpy', 'PIL'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"set()"
