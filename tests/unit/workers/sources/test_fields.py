import builtins
import io
import os

import pytest

from idsieve.workers.sources import SourceError, field_name, field_value, list_source, list_upload

REGISTER = (
    "ID,Full Name,Date of Birth,Position,Photo,Right index,Notes\n"
    "007,Zoë  Example,01/02/1990,Nurse,a.jpg,a.png,\n"
    '8,Sam,,Driver,b.jpg,,"two\nlines"\n'
)
FILES = {"a.jpg": b"1", "a.png": b"2", "b.jpg": b"3"}


def listed(text=REGISTER, files=FILES, name="m.csv", **options):
    return list_upload(name, text.encode(), files, **options)


def test_only_named_columns_are_imported_and_the_rest_are_listed():
    assert listed().fields == {}
    assert listed().ignored == ["Full Name", "Date of Birth", "Position", "Notes"]
    listing = listed(fields=["full-name", "DATE OF BIRTH"])
    assert listing.fields == {
        "007": {"full_name": "Zoë Example", "date_of_birth": "01/02/1990"},
        "8": {"full_name": "Sam"},
    }
    assert listing.ignored == ["Position", "Notes"]


def test_all_fields_are_the_columns_that_mean_nothing_else():
    listing = listed(fields=["all"])
    assert listing.fields["8"] == {"full_name": "Sam", "position": "Driver", "notes": "two lines"}
    assert listing.ignored == []


def test_a_missing_or_doubled_column_is_an_error(tmp_path):
    with pytest.raises(SourceError, match="no column site; its headings are ID, Full Name, Date"):
        listed(fields=["site"])
    with pytest.raises(SourceError, match="two columns named position"):
        listed(REGISTER.replace("Notes", "position"), fields=["all"])
    with pytest.raises(SourceError, match="no columns"):
        list_source(tmp_path, "face", fields=["name"])


def test_rows_that_disagree_are_reported_without_their_values():
    rows = "1,a.jpg,Anna,N\n1,a.png,Berta,\n1,b.jpg,Anna,N\n"
    listing = listed("id,file,name,site\n" + rows, modality="face", fields=["all"])
    (conflict,) = listing.rejections
    assert (conflict.file, conflict.code) == ("m.csv, line 3", "field_conflict")
    assert "Anna" not in conflict.error and "Berta" not in conflict.error
    assert (listing.fields, len(listing.entries)) == ({"1": {"site": "N"}}, 3)


def test_names_and_values_have_one_form():
    assert {field_name(one) for one in ("Birth Date", " birth_date:", "BIRTH-DATE")} == {
        "birth_date"
    }
    assert field_name("नाम") == "नाम"
    assert field_value(" Zoe\u0308\u200e ") == "Zo\u00eb"
    for function, text in [(field_name, "?"), (field_value, "a\x1bb"), (field_value, "x" * 201)]:
        with pytest.raises(SourceError):
            function(text)


def test_a_bad_value_costs_only_itself():
    listing = listed(REGISTER.replace("Sam", "S\x1bm"), fields=["all"])
    assert [one.code for one in listing.rejections] == ["bad_field"]
    assert "full_name" not in listing.fields["8"] and len(listing.entries) == 3


@pytest.mark.parametrize(
    ("name", "paths", "uploads", "expected"),
    [
        ("m.csv", "x/a.png x/B.PNG", "a.png b.png", "a.png b.png"),
        ("m.csv", "C:\\x\\a.png ./y/b.png", "x/a.png top/y/b.png", "x/a.png top/y/b.png"),
        ("top/m.csv", "a.png x/a.png", "top/a.png top/x/a.png", "top/a.png top/x/a.png"),
        ("m.csv", "a.png A.png", "a.png A.png", "a.png A.png"),
        ("m.csv", "anna/1.png ben/1.png", "1.png", ""),
        ("m.csv", "1.png ben/1.png", "1.png", "1.png"),
        ("m.csv", "1.png", "anna/1.png ben/1.png", ""),
        ("m.csv", "anna/1.png", "ben/1.png", ""),
        ("m.csv", f"{__file__} ../m.csv", "a.png", ""),
    ],
)
def test_an_upload_is_used_only_where_it_is_surely_the_rows(name, paths, uploads, expected):
    rows = "".join(f"{number},{path}\n" for number, path in enumerate(paths.split()))
    listing = listed("id,photo\n" + rows, {one: one.encode() for one in uploads.split()}, name)
    assert [entry.data.decode() for entry in listing.entries] == expected.split()
    assert len(listing.entries) + len(listing.rejections) == len(paths.split())


def test_an_upload_touches_no_disk(monkeypatch):
    listed()
    with monkeypatch.context() as patch:
        for module, function in [(builtins, "open"), (io, "open"), (os, "stat"), (os, "lstat")]:
            patch.setattr(module, function, None)
        entries = listed().entries
    assert [entry.data for entry in entries] == [b"1", b"2", b"3"]
