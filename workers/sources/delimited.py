"""CSV files, as spreadsheets save them."""

import csv
from collections.abc import Iterator
from functools import partial
from io import TextIOWrapper
from itertools import islice
from typing import TextIO

from ...biometrics.samples import Rejected
from .entries import MAX_ROWS, SourceError
from .tables import MAX_TITLE_LINES, Row, Sheet, Table

MAX_LINE_LENGTH = 100_000
MAX_HEADER_LINES = 50  # headings may hold line breaks
DELIMITERS = ",;\t|"
SAVE_AS_CSV = "save it as CSV UTF-8"


def csv_sheet(file: TextIOWrapper, name: str) -> Sheet:
    return Sheet("", _tables(file, name))


def _tables(file: TextIO, name: str) -> Iterator[Table]:
    top = list(islice(_lines(file, name), MAX_TITLE_LINES + MAX_HEADER_LINES))
    for start in range(min(len(top), MAX_TITLE_LINES + 1)):
        for delimiter in DELIMITERS:
            reader = csv.reader(top[start:], delimiter=delimiter, skipinitialspace=True)
            try:
                cells = next(reader)
            except csv.Error:  # a title's quotation mark opened an endless cell
                continue
            # A title with a stray quotation mark swallows the true header: that is not a heading.
            if not any("\n" in cell and delimiter in cell.partition("\n")[2] for cell in cells):
                yield Table(cells, partial(_rows, file, name, start + reader.line_num, delimiter))


def _lines(file: TextIO, name: str) -> Iterator[str]:
    file.seek(0)
    for line in iter(partial(file.readline, MAX_LINE_LENGTH + 1), ""):
        if len(line) > MAX_LINE_LENGTH:
            raise SourceError(
                f"{name} has a line over {MAX_LINE_LENGTH:,} characters; {SAVE_AS_CSV}"
            )
        yield line


def _rows(file: TextIO, name: str, above: int, delimiter: str) -> Iterator[Row | Rejected]:
    """The rows below the first `above` lines, each with the number of its first line."""
    # Counting first takes a second, where listing the rows would take a gigabyte.
    if next(islice(_lines(file, name), above + MAX_ROWS, None), None) is not None:
        raise SourceError(f"{name} is over the limit of {MAX_ROWS:,} rows; split it")
    file.seek(0)
    lines = islice(file, above, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        line = above + reader.line_num + 1
        row = f"{name}, line {line}"
        try:
            yield row, next(reader)
        except StopIteration:
            return
        except csv.Error:
            reason = "a quotation mark is out of place; correct it"
            if above + reader.line_num > line:  # it swallowed the rows below
                raise SourceError(f"{row}: {reason}") from None
            yield Rejected(row, None, reason)
