"""Excel workbooks, through openpyxl."""

import re
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO

import openpyxl
from openpyxl.utils import range_boundaries

from .number_formats import show_date, show_number, show_text
from .tables import Converted, Sheet, number_cell, worksheet

MERGED = re.compile(rb"mergeCell\s+ref=[\"']([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})[\"']")
LAST_ROW = 2**20


def sheets(file: BinaryIO, name: str) -> Iterator[Sheet]:
    """Those that are not hidden. A formula gives the value that was saved with it."""
    warnings.filterwarnings("ignore", module=r"openpyxl\.")  # of styles and charts that it drops
    book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    if not book.worksheets:
        raise ValueError("openpyxl finds no sheet in Strict Open XML")
    for sheet in book.worksheets:
        if sheet.sheet_state == "visible":
            sheet.reset_dimensions()  # some programs state too few rows, which would be lost
            yield worksheet(name, sheet.title, partial(_grid, sheet))


def _grid(sheet: Any, width: int | None) -> Iterator[tuple[int, list[str]]]:
    merged = _merged_down(sheet) if width else {}
    above: dict[int, tuple[int, str]] = {}  # by column: a merged cell's last row, and its text
    for number, row in enumerate(sheet.iter_rows(max_col=width), 1):
        if number > LAST_ROW:
            raise ValueError("more rows than a sheet has")
        cells = list(map(_shown, row))
        for column, last in merged.get(number, ()):
            if column < len(cells):
                above[column] = last, cells[column]
        for column, (last, text) in above.items():
            if number <= last and column < len(cells):
                cells[column] = text
        if any(cells):
            yield number, cells


def _merged_down(sheet: Any) -> dict[int, set[tuple[int, int]]]:
    """By first row, the column and last row of each cell that is merged with those below it.

    They are listed after all rows, and openpyxl tells them only for a sheet held whole in memory.
    """
    merged: dict[int, set[tuple[int, int]]] = {}
    with sheet._get_source() as source:
        block = b""
        while more := source.read(2**20):
            block = block[-100:] + more
            for cells in MERGED.findall(block):
                column, first, _, last = range_boundaries(cells.decode())
                if last > first:
                    merged.setdefault(first, set()).add((column - 1, last))
    return merged


def _shown(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return Converted(str(value).upper())
    code = cell.number_format
    if isinstance(value, str):
        return show_text(value.replace("_x000D_", "\r"), code)
    if isinstance(value, int | float):
        return number_cell(value, show_number(value, code))
    return Converted(show_date(value, code))
