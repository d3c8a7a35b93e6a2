"""Fields: named texts about a subject, from the columns that the user asks for."""

from collections.abc import Iterator, Sequence

from ...biometrics.samples import Rejected
from ...storage.register.fields import MAX_FIELDS
from .entries import SourceError, cleaned
from .headings import Header, key_of, listed, words_of

ALL = "all"


def field_name(text: str) -> str:
    """The name as it is stored and looked up: `date_of_birth` for `Date of Birth`."""
    if not (name := cleaned("_".join(words_of(text)), "a field's name")):
        raise SourceError(f"{text!r} cannot name a field; use letters or digits")
    return name


def field_value(text: str) -> str:
    """The value as it is stored and looked up, on one line. An empty one means no value."""
    return cleaned(" ".join(text.split()), "a field's value")


def field_columns(header: Header, asked: Sequence[str], source: str) -> dict[str, int]:
    """The column of each field that was asked for, by the field's name."""
    keys = [key_of(heading) for heading in header.cells]
    names = [field_name(name) for name in asked]
    if ALL in names:
        named = {key_of(name) for name in names}
        others = [header.cells[at] for at in header.unused if keys[at] and keys[at] not in named]
        names = [name for name in names if name != ALL] + [field_name(one) for one in others]
    columns = {}
    for name in names:
        if key_of(name) not in keys:
            problem = f"{source} has no column {name}; its headings are {listed(header.cells)}"
            raise SourceError(problem, "no_column")
        if keys.count(key_of(name)) > 1:
            raise SourceError(f"{source} has two columns named {name}; rename one")
        columns[name] = keys.index(key_of(name))
    if len(columns) > MAX_FIELDS:
        raise SourceError(f"{source} has over {MAX_FIELDS} fields; name those that you need")
    return columns


class Fields:
    """Gathers each subject's fields from its rows. An empty cell contradicts nothing."""

    def __init__(self, columns: dict[str, int]) -> None:
        self.by_subject: dict[str, dict[str, str]] = {}
        self._columns = columns
        self._disputed: set[tuple[str, str]] = set()

    def add(self, subject: str, cells: list[str], row: str) -> Iterator[Rejected]:
        """A rejection for each value that is left out. None quotes it, as results are kept."""
        for name, at in self._columns.items():
            try:
                value = field_value(cells[at])
            except SourceError as error:
                yield Rejected(row, subject, f"{name} was left out: {error}", "bad_field")
                continue
            if not value or (subject, name) in self._disputed:
                continue
            own = self.by_subject.setdefault(subject, {})
            if own.setdefault(name, value) != value:
                del own[name]
                self._disputed.add((subject, name))
                reason = (
                    f"{name} was left out: an earlier row with this id gives another;"
                    " check that the rows are one person's, and make them agree"
                )
                yield Rejected(row, subject, reason, "field_conflict")
