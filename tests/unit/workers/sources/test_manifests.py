import csv

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from idsieve.workers.sources import Entry, SourceError, delimited, list_source

CLEAN = (
    "subject,modality,path,position,dpi\n007,finger,a/1.png,right-index,1000\n8,face,b c.jpg,,\n"
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("manifest")


def listed(folder, text, **options):
    (folder / "m.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return list_source(folder / "m.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n,,,,\n\n"),
        'Register, "spring; 2024\n\n' + CLEAN,
        CLEAN.replace("subject,modality,path", "Subject ID,MODALITY,File name"),
        CLEAN.replace("a/1", "a\\1").replace("finger", "Fingerprint"),
        CLEAN.replace("right-index,1000", 'Right Index,"1,000.00"'),
        CLEAN.replace("1000", "1.000E+03"),
        CLEAN.replace("1000", "1.000 DPI"),
        CLEAN.replace("1000", "\uff11\uff10\uff10\uff10").replace("face", "\uff46ace"),
        CLEAN.replace("007", '="007"').replace("jpg,,", "jpg"),
        CLEAN.replace("\n8", "\nsubject,modality,path,position,dpi\n8"),
        CLEAN.replace("dpi", "dpi,notes").replace("1000", '1000,"two\nlines"'),
    ],
)
def test_as_spreadsheets_save_it(folder, text):
    listing = listed(folder, text)
    assert listing.rejections == []
    assert listing.entries == [
        Entry("007", folder / "a/1.png", "finger", "right-index", 1000),
        Entry("8", folder / "b c.jpg", "face"),
    ]


def test_subjects_are_adjacent_in_first_seen_order_and_options_fill_gaps(folder):
    text = "path,subject,dpi,group,pick\n1,e\u0301,,g,2\n2,a,569\n3,\u00e9\n"
    assert listed(folder, text, modality="Palm", dpi=500).entries == [
        Entry("\u00e9", folder / "1", "palm", None, 500, 2, "g"),
        Entry("\u00e9", folder / "3", "palm", None, 500),
        Entry("a", folder / "2", "palm", None, 569),
    ]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (",face,x.png", "id is empty"),
        ("1.23E+11,face,x.png", "spreadsheet"),
        ('"1,23E+11",face,x.png', "spreadsheet"),
        ("#N/A,face,x.png", "spreadsheet"),
        ("a\x1b[2J,face,x.png", "control character"),
        ("9,face,", "path is empty"),
        ("9,,x.png", "nothing says whether"),
        ("9,finger,x.png,toe", "right-index"),
        ("9,finger,x.png,,high", "dpi is 'high'"),
        ("9,1,face,x.png,,500", "more cells"),
        ('"9"1,face,x.png', "quotation mark"),
    ],
)
def test_a_bad_row_is_named_and_the_rest_goes_through(folder, row, cause):
    listing = listed(folder, "Title\n" + CLEAN.replace("\n8", f"\n{row}\n8"))
    (rejection,) = listing.rejections
    assert rejection.file.endswith("m.csv, line 4") and cause in rejection.error
    assert [entry.subject for entry in listing.entries] == ["007", "8"]


def test_a_row_of_another_modality_than_the_option_is_rejected(folder):
    listing = listed(folder, CLEAN, modality="face")
    assert len(listing.entries) == 1 and "listed as finger" in listing.rejections[0].error


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
        (CLEAN.replace("007", "\u00e9").encode("cp1252"), "CSV UTF-8"),
        (b"PK\3\4\x14\0\6\0\x08\0\xb5U0#\xf4", "CSV UTF-8"),
        ("007,face,a.png\n", "no header row"),
        ("", "no header row"),
        ("subject,modality,path\n", "no samples"),
        ("subject,path\n007,a.png\n", "nothing says whether"),
        ("subject,path,Path\n", "two columns"),
        (CLEAN.replace("007", '"007'), "line 2: a quotation mark"),
        pytest.param(CLEAN + "x" * 200_000, "a line over", id="long-line"),
    ],
)
def test_an_unusable_manifest(folder, text, cause):
    with pytest.raises(SourceError, match=cause):
        listed(folder, text)


def test_too_many_rows_are_refused_before_any_is_listed(folder, monkeypatch):
    monkeypatch.setattr(delimited, "MAX_ROWS", 2)
    assert len(listed(folder, CLEAN).entries) == 2
    (folder / "m.csv").write_text(CLEAN + "9,face,c.jpg\n")
    with pytest.raises(SourceError, match="limit of 2 rows"):
        list_source(folder / "m.csv")


@given(
    st.lists(st.from_regex(r'[0a][0a,;" \u00e9]{0,5}[1a]', fullmatch=True), min_size=1, unique=True)
)
def test_ids_stay_as_written(folder, ids):
    with (folder / "w.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("subject", "path"), *((subject, "a") for subject in ids)])
    assert [entry.subject for entry in list_source(folder / "w.csv", "face").entries] == ids


@settings(max_examples=200)
@given(st.text(st.sampled_from(',;"\n\r\0\\ 0a.=')), st.integers(0, len(CLEAN)))
def test_a_damaged_manifest_is_listed_or_refused(folder, noise, at):
    try:
        listing = listed(folder, CLEAN[:at] + noise + CLEAN[at:])
    except SourceError:
        return
    assert listing.entries or listing.rejections
