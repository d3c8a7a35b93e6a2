"""A table as rows of text, whatever file it came in."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import TypeAlias

from ...biometrics.samples import Rejected
from .entries import SourceError
from .number_formats import plain

MAX_TITLE_LINES = 50
MAX_COLUMNS = 16_384  # as in a spreadsheet
MAX_CELLS = 20_000_000  # of a workbook's table
SCIENTIFIC = re.compile(r"\d([.,]\d+)?[eE]\+\d+")

Row: TypeAlias = tuple[str, list[str]]  # where it is, in words for a message, and its cells
# A worksheet's rows from the top, by number, cut to at most a given count of cells.
Grid: TypeAlias = Callable[[int | None], Iterator[tuple[int, list[str]]]]


@dataclass(frozen=True)
class Table:
    """One way to read a sheet: with one of its first rows as the header."""

    header: list[str]
    rows: Callable[[], Iterator[Row | Rejected]]  # those below it


@dataclass(frozen=True)
class Sheet:
    title: str  # empty for a file that is one table
    tables: Iterator[Table]


class Converted(str):
    """What a cell shows where that is not what was typed: a rounded number, or a date."""


def worksheet(name: str, title: str, grid: Grid) -> Sheet:
    """Notes to the right of a worksheet's table are no part of it."""

    def rows(header: int, width: int) -> Iterator[Row]:
        for count, (number, cells) in enumerate(grid(width)):
            if count * width > MAX_CELLS:
                problem = f"{name} is over the limit of {MAX_CELLS:,} cells; save it as CSV UTF-8"
                raise SourceError(problem, "too_large")
            if number > header:
                yield f"{name}, row {number}", cells

    def tables() -> Iterator[Table]:
        for number, cells in takewhile(lambda row: row[0] <= MAX_TITLE_LINES + 1, grid(None)):
            if width := max((at for at, cell in enumerate(cells, 1) if cell.strip()), default=0):
                yield Table(cells[:width], partial(rows, number, width))

    return Sheet(title, tables())


def number_cell(value: float, shown: str) -> str:
    """A number's text, marked if two different numbers could have come to it."""
    if abs(value) >= 1e15:  # the digits after the 15th were lost when it was typed
        return Converted(shown)
    if SCIENTIFIC.fullmatch(shown):
        with suppress(ValueError):
            if value == int(value) and float(shown.replace(",", ".")) != value:
                return plain(value)  # the cell is only too narrow
    kept = re.sub(r"\D", "", plain(value)).strip("0") in re.sub(r"\D", "", shown)
    return shown if kept else Converted(shown)
