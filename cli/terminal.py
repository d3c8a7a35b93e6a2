"""Terminal output. Everything passes through `printable`, so that users' text stays text."""

import csv
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

import msgspec
from rich.cells import cell_len, set_cell_size

from ..workers.shown import shown
from ..workers.sources.entries import printable
from .remedies import with_remedies

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line))


def warn(*lines: str) -> None:
    for line in lines:
        print(printable(line), file=sys.stderr)


def print_json(value: object) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(msgspec.json.encode(with_remedies(shown(value))) + b"\n")


def table(header: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> list[str]:
    cells = [list(header), *([printable(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return [indent + "  ".join(map(set_cell_size, row, widths)).rstrip() for row in cells]


def print_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A cell that a spreadsheet would run as a formula gets an apostrophe before it."""
    writer = csv.writer(sys.stdout, lineterminator="\n")
    for row in (header, *rows):
        writer.writerow(
            f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell
            for cell in row
        )


def when(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp).strftime("%Y-%m-%d %H:%M:%S")


def named_values(values: Mapping[str, str]) -> str:
    return "; ".join(f"{name}: {value}" for name, value in values.items())


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
