"""Manifests: tables with a row a file, or with a row a person and a column a trait."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

from ...biometrics.errors import BiometricError
from ...biometrics.modalities import modality_of, position_of, spelled_position
from ...biometrics.samples import Entry, Rejected
from .cells import number_in, path_in, subject_in
from .entries import Listing, SourceError, printable, rejection, settle_modality
from .fields import Fields, field_columns
from .file_names import Label, label_of
from .headings import ACCEPTED, Header, kinds_named, listed, read_header
from .spreadsheets import open_sheets
from .tables import Row, Sheet, Table

TELLING_ROWS = 1000  # these show what a column holds, where its heading leaves a doubt


def list_manifest(
    file: BinaryIO,
    name: str,
    folder: Path,
    modality: str | None,
    dpi: int | None,
    fields: Sequence[str],
) -> Listing:
    """The manifest in `file`, whose paths start at `folder`."""
    with open_sheets(file, name) as sheets:
        table = _find_table(sheets, name)
        rows = _filled_rows(table)
        first = list(islice(rows, TELLING_ROWS))
        telling = [row[1] for row in first if not isinstance(row, Rejected)]
        header = read_header(table.header, telling, modality, name)
        columns = field_columns(header, fields, name)
        reader = _RowReader(header, folder, modality, dpi, Fields(columns))
        listing = Listing.of(chain.from_iterable(map(reader.read, chain(first, rows))))
    unused = (at for at in header.unused if at not in columns.values())
    ignored = [listed([header.cells[at]]) or f"column {at + 1}" for at in unused]
    return replace(listing, fields=reader.fields.by_subject, ignored=ignored)


def _find_table(sheets: Iterable[Sheet], name: str) -> Table:
    found: list[tuple[str, Table]] = []
    nearest: tuple[int, int, list[str]] = 0, 0, []
    for sheet in sheets:
        for table in sheet.tables:
            if (kinds := kinds_named(table.header)) == 2:
                found.append((sheet.title, table))
                break
            filled = sum(bool(cell.strip()) for cell in table.header)
            if (kinds, filled) > nearest[:2]:
                nearest = kinds, filled, table.header
    if not found:
        seen = f": it has {listed(nearest[2])}" if nearest[2] else ""
        problem = f"{name} has no header row that is understood{seen}. {ACCEPTED}"
        raise SourceError(problem, "unclear_header")
    if len(found) > 1:  # an unused copy of the form is no rival
        found = [one for one in found if next(_filled_rows(one[1]), None)] or found[:1]
    if len(found) > 1:  # they may be drafts, people who left, or sites that each count from 1
        titles = listed([title for title, _ in found])
        problem = f"{name} has several sheets that list samples ({titles}); hide all but one"
        raise SourceError(problem, "several_sheets")
    return found[0][1]


def _filled_rows(table: Table) -> Iterator[Row | Rejected]:
    """The rows that hold something, each with a cell for every heading."""
    width = len(table.header)
    for row in table.rows():
        if isinstance(row, Rejected):
            yield row
            continue
        where, cells = row
        if "".join(cells).strip() and cells != table.header:
            yield where, cells + [""] * (width - len(cells))


@dataclass(frozen=True)
class _RowReader:
    header: Header
    folder: Path
    modality: str | None
    dpi: int | None
    fields: Fields

    def read(self, row: Row | Rejected) -> Iterator[Entry | Rejected]:
        if isinstance(row, Rejected):
            yield row
            return
        (where, cells), header = row, self.header
        try:
            if "".join(cells[len(header.cells) :]).strip():
                raise SourceError(
                    "the row has more cells than the header; quote any that holds the separator"
                )
            subject = subject_in(cells[header.subject])
        except BiometricError as error:
            yield rejection(where, None, error)
            return
        yield from self.fields.add(subject, cells, where)
        paths = {at: path for at in header.files if (path := path_in(cells[at]))}
        if not paths:
            yield Rejected(
                where, subject, "the path is empty; name a file (pasted pictures are not read)"
            )
        for at, path in paths.items():
            try:
                yield self._entry(subject, path, header.files[at], cells)
            except BiometricError as error:
                column = f", {printable(header.cells[at])}" if len(header.files) > 1 else ""
                yield rejection(where + column, subject, error)

    def _entry(self, subject: str, path: str, heading: Label, cells: list[str]) -> Entry:
        said = {detail: cells[at].strip() for detail, at in self.header.details.items()}
        place = " ".join([cells[at] for at in self.header.places])
        stated, place = _trait(heading, said.get("modality"), place)
        modality = settle_modality(stated, self.modality, path)
        position = _position(modality, place, said.get("position")) if modality else None
        dpi = number_in(said.get("dpi", ""), "dpi") or self.dpi
        pick = number_in(said.get("pick", ""), "pick")
        return Entry(
            subject, self.folder / path, modality, position, dpi, pick, said.get("group") or None
        )


@lru_cache(maxsize=1024)
def _trait(heading: Label, cell: str | None, place: str) -> tuple[str | None, str]:
    """The modality, and the place in words, from a file's heading or else from its row."""
    if cell and not heading.modality:
        named = label_of(cell, None) or Label()
        heading = Label(named.modality or modality_of(cell), heading.position or named.position)
    implied = "finger" if spelled_position("finger", place) else None
    return heading.modality or implied, heading.position or place


@lru_cache(maxsize=1024)
def _position(modality: str, place: str, cell: str | None) -> str | None:
    """A side alone, as in `Left hand`, is a palm's position and leaves a finger's unknown."""
    return spelled_position(modality, place) or position_of(modality, cell)
