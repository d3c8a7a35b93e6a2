"""A table as rows of text, whatever file it came in."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from ...biometrics.samples import Rejected

MAX_TITLE_LINES = 50
Row: TypeAlias = tuple[str, list[str]]  # where it is, in words for a message, and its cells


@dataclass(frozen=True)
class Table:
    """One way to read a sheet: with one of its first rows as the header."""

    header: list[str]
    rows: Callable[[], Iterator[Row | Rejected]]  # those below it


@dataclass(frozen=True)
class Sheet:
    name: str  # with its file's
    tables: Iterator[Table]


class Converted(str):
    """What a cell shows where that is not what was typed: a rounded number, or a date."""
