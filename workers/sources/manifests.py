"""Manifests, as spreadsheets save them."""

import csv
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TextIO

from ...biometrics.errors import BiometricError
from ...biometrics.modalities import BLANKS, modality_of, position_of
from ...biometrics.samples import Entry, Rejected
from .entries import (
    MAX_ROWS,
    SourceError,
    printable,
    settle_modality,
    subject_id,
)

MAX_TITLE_LINES = 50
MAX_LINE_LENGTH = 100_000
DELIMITERS = ",;\t|"
COLUMNS = {  # each column's headings, the surest first
    "subject": ("subject", "subjectid", "personid", "person"),
    "modality": ("modality",),
    "path": ("path", "filepath", "file", "filename"),
    "position": ("position", "fingerposition"),
    "dpi": ("dpi", "ppi"),
    "pick": ("pick",),
    "group": ("group",),
}
# Rounded numbers and error values: each could stand for several people.
MANGLED_ID = re.compile(r"\d([.,]\d+)?[eE]\+\d+|#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|#+)")
THOUSANDS_MARK = re.compile(r"(?<=^\d)[,.' ](?=\d{3}(?![\de]))")
SAVE_AS_CSV = "save it as CSV UTF-8"


@dataclass(frozen=True)
class _Header:
    line: int
    delimiter: str
    cells: list[str]
    columns: dict[str, int]


def list_manifest(path: Path, modality: str | None, dpi: int | None) -> Iterator[Entry | Rejected]:
    name = printable(path)
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            header = _find_header(_lines(file, name), name)
            # Counting first takes a second, where listing the rows would take a gigabyte.
            if next(islice(_lines(file, name), MAX_ROWS, None), None) is not None:
                raise SourceError(f"{name} is over the limit of {MAX_ROWS:,} rows; split it")
            file.seek(0)
            folder = path.parent
            for line, cells in _rows(islice(file, header.line, None), header, name):
                if isinstance(cells, Rejected):
                    yield cells
                else:
                    yield _entry(cells, header, folder, f"{name}, line {line}", modality, dpi)
    except UnicodeDecodeError:
        raise SourceError(
            f"{name} is not UTF-8 text. If it is a manifest or a workbook, {SAVE_AS_CSV}; "
            "if it is one sample, give it with --face, --finger or --palm"
        ) from None


def _lines(file: TextIO, name: str) -> Iterator[str]:
    for line in iter(partial(file.readline, MAX_LINE_LENGTH + 1), ""):
        if len(line) > MAX_LINE_LENGTH:
            raise SourceError(
                f"{name} has a line over {MAX_LINE_LENGTH:,} characters; {SAVE_AS_CSV}"
            )
        yield line


def _find_header(lines: Iterator[str], name: str) -> _Header:
    for number, line in enumerate(islice(lines, MAX_TITLE_LINES + 1), 1):
        for delimiter in DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            headings = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
            found = {
                column: heading
                for column, spellings in COLUMNS.items()
                for heading in reversed(spellings)
                if heading in headings
            }
            if "subject" in found and "path" in found:
                if twice := [heading for heading in found.values() if headings.count(heading) > 1]:
                    raise SourceError(f"{name} has two columns named {twice[0]}; remove one")
                columns = {column: headings.index(heading) for column, heading in found.items()}
                return _Header(number, delimiter, cells, columns)
    raise SourceError(
        f"{name} has no header row with the columns subject, modality and path; "
        f"add one and {SAVE_AS_CSV}"
    )


def _rows(
    lines: Iterator[str], header: _Header, name: str
) -> Iterator[tuple[int, list[str] | Rejected]]:
    """Each row that holds something, with the number of its first line."""
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    while True:
        line = header.line + reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            row, reason = f"{name}, line {line}", "a quotation mark is out of place; correct it"
            if header.line + reader.line_num > line:  # it swallowed the rows below
                raise SourceError(f"{row}: {reason}") from None
            yield line, Rejected(row, None, reason)
        else:
            if "".join(cells).strip() and cells != header.cells:
                yield line, cells


def _entry(
    cells: list[str], header: _Header, folder: Path, row: str, option: str | None, dpi: int | None
) -> Entry | Rejected:
    text = {column: cells[at].strip() for column, at in header.columns.items() if at < len(cells)}
    subject = None
    try:
        if "".join(cells[len(header.cells) :]).strip():
            raise SourceError(
                f"the row has more cells than the header; quote any that holds {header.delimiter!r}"
            )
        subject = _subject(text.get("subject", ""))
        # Windows' "Copy as path" adds the quotation marks.
        if not (file := text.get("path", "").strip('"').replace("\\", "/")):
            raise SourceError("the path is empty; name a file")
        stated = modality_of(text["modality"]) if text.get("modality") else None
        modality = settle_modality(stated, option, file)
        return Entry(
            subject,
            folder / file,
            modality,
            position_of(modality, text.get("position")) if modality else None,
            _whole_number(text, "dpi") or dpi,
            _whole_number(text, "pick"),
            text.get("group") or None,
        )
    except BiometricError as error:
        return Rejected(row, subject, str(error))


def _subject(cell: str) -> str:
    if cell.startswith('="') and cell.endswith('"'):  # how exports keep Excel from dropping zeros
        cell = cell[2:-1]
    if MANGLED_ID.fullmatch(cell):
        raise SourceError(
            f"a spreadsheet turned the subject id into {cell}; "
            "format the column as text and enter the id again"
        )
    return subject_id(cell)


def _whole_number(text: dict[str, str], column: str) -> int | None:
    cell = unicodedata.normalize("NFKC", text.get(column, "")).lower()
    if cell in BLANKS:
        return None
    with suppress(ValueError):
        number = float(THOUSANDS_MARK.sub("", cell).replace(",", ".").removesuffix("dpi"))
        if number.is_integer() and 1 <= number <= 9999:
            return int(number)
    raise SourceError(f"{column} is {cell!r}; give a whole number from 1 to 9999, or nothing")
