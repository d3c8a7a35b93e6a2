"""Workbooks from rows of cells."""

from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl


def xlsx(*sheets, merged=(), hidden=()):
    """A cell is a value, or a value and its format code."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for number, rows in enumerate(sheets):
        sheet = book.create_sheet(f"S{number}")
        sheet.sheet_state = "hidden" if number in hidden else "visible"
        for y, row in enumerate(rows, 1):
            for x, cell in enumerate(row, 1):
                value, code = cell if isinstance(cell, tuple) else (cell, "General")
                sheet.cell(y, x, value).number_format = code
        for cells in merged:
            sheet.merge_cells(cells)
    book.save(file := BytesIO())
    return file.getvalue()


def zipped(parts):
    with ZipFile(file := BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return file.getvalue()


def unzipped(data):
    with ZipFile(BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def cell(text="", attributes=""):
    return f"<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>"


def number(value, text):
    return cell(text, f'office:value-type="float" office:value="{value}"')


def ods(*sheets, hidden=()):
    """As LibreOffice writes it, with every empty row and column of the sheet."""
    rest = '<table:table-cell table:number-columns-repeated="16000"/>'
    body = []
    for at, rows in enumerate(sheets):
        body.append(f'<table:table table:name="S{at}" table:style-name="{at in hidden}">')
        for row in rows:
            cells = "".join(one if one.startswith("<table") else cell(one) for one in row)
            body.append(f"<table:table-row>{cells}{rest}</table:table-row>")
        body.append(f'<table:table-row table:number-rows-repeated="900000">{rest}')
        body.append("</table:table-row></table:table>")
    spaces = (
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "style", "table", "text")
    )
    content = (
        f"<office:document-content {' '.join(spaces)}><office:automatic-styles>"
        '<style:style style:name="True"><style:table-properties table:display="false"/>'
        "</style:style></office:automatic-styles><office:body><office:spreadsheet>"
        f"{''.join(body)}</office:spreadsheet></office:body></office:document-content>"
    )
    return zipped({"content.xml": content})
