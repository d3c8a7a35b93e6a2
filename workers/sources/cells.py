"""Ids, paths and numbers, as spreadsheets and scripts write them in a cell."""

import re
import unicodedata
from contextlib import suppress
from functools import lru_cache

from ...biometrics.modalities import BLANKS
from .entries import SourceError, subject_id
from .tables import SCIENTIFIC, Converted

# Rounded numbers and error values: each could stand for several people.
MANGLED_ID = re.compile(rf"{SCIENTIFIC.pattern}|Err:\d{{3}}|#(#+|N/A|NV|[¡¿]?[A-ZÑ/0]+[!?])")
WHOLE_DECIMAL = re.compile(r"(\d+)[.,]0{1,2}")  # `1.000` may be a thousand
FILLER = re.compile(
    r"[\W_]*(na|n[\W_]+[ad]|nan|nil|none|null|undefined|unknown|unk|missing|empty|blanks?|pending"
    r"|tb[acd]|xxx+|no[\W_]*(id|data|file|photo)|not[\W_]*(available|applicable|known|provided))?"
    r"[\W_]*|\\N",
    re.I,
)
THOUSANDS_MARK = re.compile(r"(?<=^\d)[,.' ](?=\d{3}(?![\de]))")
AS_TEXT = "format the column as text and enter the id again"


def subject_in(cell: str) -> str:
    text = cell.strip()
    if text.startswith('="') and text.endswith('"'):  # how exports keep Excel from changing it
        text = text[2:-1]
    elif isinstance(cell, Converted) or MANGLED_ID.fullmatch(text):
        raise SourceError(f"a spreadsheet turned the subject id into {text}; {AS_TEXT}", "bad_id")
    elif whole := WHOLE_DECIMAL.fullmatch(text):
        problem = f"the subject id {text} looks like {whole[1]} saved as a decimal; {AS_TEXT}"
        raise SourceError(problem, "bad_id")
    subject = subject_id(text)
    if is_filler(subject):
        problem = f"{subject!r} stands for a missing id, and would join different people"
        raise SourceError(f"{problem}; give each person an id", "bad_id")
    return subject


def is_filler(text: str) -> bool:
    """Whether it is what people and programs write for "nothing here"."""
    return len(text) < 40 and FILLER.fullmatch(text) is not None


def path_in(cell: str) -> str:
    """Empty if the cell names no file."""
    path = cell.strip().strip('"')  # Windows' "Copy as path" adds the quotation marks
    return "" if is_filler(path) else path.replace("\\", "/")


@lru_cache(maxsize=1024)
def number_in(cell: str, column: str) -> int | None:
    cell = unicodedata.normalize("NFKC", cell).strip().lower()
    if cell in BLANKS:
        return None
    with suppress(ValueError):
        digits = THOUSANDS_MARK.sub("", cell).replace(",", ".")
        number = float(digits.removesuffix("dpi").removesuffix("ppi"))
        if number.is_integer() and 1 <= number <= 9999:
            return int(number)
    raise SourceError(f"{column} is {cell!r}; give a whole number from 1 to 9999, or nothing")
