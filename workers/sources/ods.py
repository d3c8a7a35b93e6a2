"""OpenDocument spreadsheets, which store each cell's text as it is shown.

Rows are streamed, and odfdo reads their cells. Opened whole, a sheet from LibreOffice has a million
empty rows of 16,384 cells, and odfdo would make every one.
"""

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import Any, BinaryIO
from zipfile import ZipFile

from lxml import etree
from odfdo import Element

from .number_formats import plain
from .tables import MAX_COLUMNS, Converted, Sheet, number_cell, worksheet

OFFICE, STYLE, TABLE, TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "style", "table", "text")
)
MAX_SPACES = 10  # a run is stored as a count


def sheets(file: BinaryIO, name: str) -> Iterator[Sheet]:
    """Those that are not hidden. Each one's top must be read before the next is asked for."""
    archive = ZipFile(file)
    for place, (title, rows) in enumerate(_visible(archive)):
        yield worksheet(name, title, partial(_grid, archive, place, rows))


def _grid(
    archive: ZipFile, place: int, top: Iterator[Any], width: int | None
) -> Iterator[tuple[int, list[str]]]:
    if width is None:
        return _numbered(top, MAX_COLUMNS)
    again = (rows for at, (_, rows) in enumerate(_visible(archive)) if at == place)
    return (row for rows in again for row in _numbered(rows, width))


def _visible(archive: ZipFile) -> Iterator[tuple[str, Iterator[Any]]]:
    hidden: set[str] = set()  # styles, which come before the sheets

    def rows() -> Iterator[Any]:
        tags = TABLE + "table-row", STYLE + "table-properties"
        with archive.open("content.xml") as content:
            for _, element in etree.iterparse(content, tag=tags, resolve_entities=False):
                if element.tag == tags[0]:
                    yield element
                    element.getparent().remove(element)
                elif element.get(TABLE + "display") == "false":
                    hidden.add(element.getparent().get(STYLE + "name"))

    for table, own in groupby(rows(), lambda row: next(row.iterancestors(TABLE + "table"))):
        if table.get(TABLE + "style-name") not in hidden:
            yield table.get(TABLE + "name", ""), own


def _numbered(rows: Iterator[Any], width: int) -> Iterator[tuple[int, list[str]]]:
    """A row that is repeated comes once: its copies would add nothing."""
    number = 1
    above: dict[int, tuple[int, str]] = {}  # by column: a merged cell's last row, and its text
    for row in rows:
        cells: list[str] = []
        for cell in row:
            repeats = min(int(cell.get(TABLE + "number-columns-repeated", 1)), width - len(cells))
            if cell.tag == TABLE + "table-cell":
                text = _shown(cell)
                if span := cell.get(TABLE + "number-rows-spanned"):
                    above[len(cells)] = number + int(span) - 1, text
                cells += [text] * repeats
            else:  # covered by a merged cell
                spans = [above.get(len(cells) + at, (0, "")) for at in range(repeats)]
                cells += [text if number <= last else "" for last, text in spans]
        if any(cells):
            yield number, cells
        number += int(row.get(TABLE + "number-rows-repeated", 1))


def _shown(cell: Any) -> str:
    text = "\n".join(map(_text, cell.iterchildren(TEXT + "p")))
    kind = cell.get(OFFICE + "value-type", "string")
    if kind in ("float", "percentage", "currency"):
        value = float(cell.get(OFFICE + "value"))
        return number_cell(value, text or plain(value))
    text = text or cell.get(f"{OFFICE}{kind}-value", "")  # scripts may store the value alone
    return text if kind in ("string", "void") else Converted(text)


def _text(paragraph: Any) -> str:
    if not len(paragraph):
        return paragraph.text or ""
    etree.strip_tags(paragraph, TEXT + "a")  # odfdo would add a link's address
    for spaces in paragraph.iter(TEXT + "s"):
        spaces.set(TEXT + "c", str(min(int(spaces.get(TEXT + "c", 1)), MAX_SPACES)))
    return Element.from_tag(paragraph).inner_text
