from datetime import date, datetime, time, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from idsieve.workers.sources import SourceError, list_source, list_upload, spreadsheets, tables
from idsieve.workers.sources.number_formats import show_date, show_number
from tests.support.workbooks import cell, number, ods, unzipped, xlsx, zipped

FILES = {f"{name}.png": name.encode() for name in "abc"}
HEADER = ["ID", "Photo", "Born"]


def listed(data, **options):
    return list_upload("book", data, FILES, **options)


def pairs(listing):
    return [(entry.subject, entry.data.decode()) for entry in listing.entries]


@pytest.mark.parametrize(
    ("value", "code", "shown"),
    [
        (1003.0, "General", "1003"),
        (123456789012345, "General", "123456789012345"),
        (123456789012, "0.00E+00", "123456789012"),
        (7, "000", "007"),
        (7, "@", "7"),
        (12.5, "General", "12.5"),
        (12345678, "000-00-0000", "012-34-5678"),
        (7, '"P"0000', "P0007"),
        (7, '"EMP/"000"/24"', "EMP/007/24"),
        (1234567, r"00\.000\.000", "01.234.567"),
        (5551234567, "[<=9999999]###-####;(###) ###-####", "(555) 123-4567"),
        (1234567, "[<=9999999]###-####;(###) ###-####", "123-4567"),
        (1003, '_(* #,##0_);_(* \\(#,##0\\);_(* "-"??_);_(@_)', "1,003"),
        ("7", '"P-"@', "P-7"),
        ("007", "0.00", "007"),
    ],
)
def test_an_id_is_what_its_cell_shows(value, code, shown):
    assert pairs(listed(xlsx([HEADER, [(value, code), "a.png"]]))) == [(shown, "a")]


@pytest.mark.parametrize(
    "book",
    [
        xlsx([HEADER, [value, "a.png"]])
        for value in [
            (12.4, "0"),
            (1234567890123456, "0"),
            (1.23e11, "0.00E+00"),
            (1003, "0.0"),
            (date(2024, 3, 1), "d-mmm"),
            "#N/A",
            False,
        ]
    ]
    + [
        ods([HEADER, [one, "a.png"]])
        for one in [
            number(12.4, "12"),
            number(1234567890123460, "1234567890123460"),
            cell("1-Mar", 'office:value-type="date"'),
            cell("Err:502"),
        ]
    ],
    ids=lambda _: "",
)
def test_an_id_that_the_spreadsheet_changed_is_rejected(book):
    (rejection,) = listed(book).rejections
    assert (rejection.file, rejection.code) == ("book, row 2", "bad_id")


@pytest.mark.parametrize(
    ("value", "code", "shown"),
    [
        (date(1990, 5, 7), "dd/mm/yyyy", "07/05/1990"),
        (date(1990, 5, 7), r"[$-409]d\-mmm\-yy;@", "7-May-90"),
        (date(1990, 5, 7), "dddd, mmmm d, yyyy", "Monday, May 7, 1990"),
        (date(1990, 5, 7), "mm-dd-yy", "1990-05-07"),  # stands for the reader's own short date
        (datetime(1990, 5, 7, 13, 4), "m/d/yyyy h:mm AM/PM", "5/7/1990 1:04 PM"),
        (time(9, 5, 3), "hh:mm:ss", "09:05:03"),
        (timedelta(hours=26), "[h]:mm", "26:00"),
        (1234.565, "#,##0.00 [$€-407]", "1,234.57 €"),
        (-3, "0.0;(0.0)", "(3.0)"),
        (0.256, "0.0%", "25.6%"),
        (True, "General", "TRUE"),
    ],
)
def test_a_field_is_what_its_cell_shows(value, code, shown):
    listing = listed(xlsx([HEADER, [1, "a.png", (value, code)]]), fields=["born"])
    assert listing.fields == {"1": {"born": shown}}


@given(st.integers(0, 10**15 - 1), st.text("0#- ", max_size=20))
def test_a_mask_loses_no_digit(value, mask):
    shown = show_number(value, mask + "0")
    assert int(shown.replace("-", "").replace(" ", "")) == value


@given(st.floats(allow_nan=False, allow_infinity=False), st.text('0#?.,%;"\\_*[]<=1E+/@dmyhs'))
def test_any_code_shows_something(value, code):
    assert isinstance(show_number(value, code) + show_date(date(2024, 1, 2), code), str)


def test_ods_cells_are_their_text_without_comments_or_link_addresses():
    comment = "<office:annotation><text:p>ask</text:p></office:annotation>"
    rows = [
        ["Register"],
        HEADER,
        [
            number(7, "007"),
            "<text:a>a.png</text:a>",
            'a<text:s text:c="2"/><text:span>b</text:span>',
        ],
        [cell("8").replace("<text:p>", comment + "<text:p>"), "b.png"],
        [
            number(9.0, ""),
            "c.png",
            cell("", 'office:value-type="date" office:date-value="2024-01-02"'),
        ],
    ]
    listing = listed(ods(rows), fields=["all"])
    assert pairs(listing) == [("007", "a"), ("8", "b"), ("9", "c")]
    assert listing.fields == {"007": {"born": "a b"}, "9": {"born": "2024-01-02"}}


def test_an_id_merged_over_rows_holds_for_those_alone():
    rows = [HEADER, ["1", "a.png"], ["", "b.png"], ["", "c.png"]]
    spanning = [[cell("1", 'table:number-rows-spanned="2"'), "a.png"]]
    covered = [["<table:covered-table-cell/>", "b.png"]]
    for book in xlsx(rows, merged=["A2:A3"]), ods([HEADER, *spanning, *covered, rows[3]]):
        listing = listed(book)
        assert pairs(listing) == [("1", "a"), ("1", "b")]
        assert [one.file for one in listing.rejections] == ["book, row 4"]


@pytest.mark.parametrize("book", [xlsx, ods])
def test_the_one_visible_sheet_with_samples_is_read(book, tmp_path):
    first, second = [HEADER, ["1", "a.png", "", "", "a note"]], [HEADER, ["1", "b.png"]]
    assert pairs(listed(book([["Read me"]], [HEADER], first, [["x"]]))) == [("1", "a")]
    assert pairs(listed(book(first, second, hidden=[0]))) == [("1", "b")]
    with pytest.raises(SourceError, match=r"several sheets.*S0, S1"):
        listed(book(first, second))
    (tmp_path / "book.csv").write_bytes(book(first))  # known by its content
    assert list_source(tmp_path / "book.csv").entries[0].path == tmp_path / "a.png"


def test_rows_past_a_wrongly_stated_size_are_read():
    parts = unzipped(xlsx([HEADER, [1, "a.png"], [2, "b.png"]]))
    sheet = "xl/worksheets/sheet1.xml"
    assert b'"A1:C3"' in parts[sheet]
    parts[sheet] = parts[sheet].replace(b'"A1:C3"', b'"A1:A1"')
    assert pairs(listed(zipped(parts))) == [("1", "a"), ("2", "b")]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (zipped({"a.png": b"x"}), "unpack it"),
        (b"\x1f\x8b\x08\0", "unpack it"),
        (zipped({"xl/workbook.bin": b""}), r"save it as \.xlsx"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "old or a locked"),
        (xlsx([HEADER])[:-50], "cannot be read as a workbook"),
        (b"\x89PNG\r\n", "one sample"),
        (b"<html><table>", "web page"),
        (b"%PDF-1.7", "PDF"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_told_what_they_are(data, cause):
    with pytest.raises(SourceError, match=cause):
        listed(data)


def test_limits(monkeypatch):
    book = xlsx([HEADER, *[[number, "a.png"] for number in range(9)]])
    monkeypatch.setattr(tables, "MAX_CELLS", 20)
    with pytest.raises(SourceError, match="limit of 20 cells"):
        listed(book)
    monkeypatch.setattr(spreadsheets, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(SourceError, match="unpacks to over"):
        listed(book)


@pytest.mark.parametrize(
    ("book", "part"), [(xlsx, "xl/worksheets/sheet1.xml"), (ods, "content.xml")]
)
@settings(max_examples=60)
@given(at=st.integers(0, 3000), noise=st.sampled_from([b"", b"9" * 12, b"-", b"x", b"<", b"1e999"]))
def test_a_damaged_workbook_is_listed_or_refused(book, part, at, noise):
    parts = unzipped(book([HEADER, ["1", "a.png"]]))
    at = parts[part].find(b'"', at % len(parts[part])) + 1
    parts[part] = parts[part][:at] + noise + parts[part][at + 1 :]
    try:
        listing = listed(zipped(parts))
    except SourceError:
        return
    assert listing.entries or listing.rejections
