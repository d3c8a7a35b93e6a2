"""Puts subjects' fields beside their ids in a result, as they are when it is read."""

from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from typing import Any

from ..results import Candidate, Duplicate, Verified


def describe(result: Any, fields_of: Callable[[list[str]], dict[str, dict[str, str]]]) -> None:
    if not (places := list(_places(result))):
        return
    known = fields_of(sorted({id for id, _ in places}))
    for id, fields in places:
        fields.update(known.get(id, {}))


def _places(value: Any) -> Iterator[tuple[str, dict[str, str]]]:
    """Each id that a result names, with the empty fields beside it."""
    # Or a clerk could read anyone's fields by claiming their id.
    if isinstance(value, Candidate | Duplicate) or (isinstance(value, Verified) and value.verified):
        yield value.subject, value.fields
    if isinstance(value, Duplicate):
        yield value.other, value.other_fields
    if isinstance(value, list) or (is_dataclass(value) and hasattr(value, "__dict__")):
        for part in value if isinstance(value, list) else vars(value).values():
            yield from _places(part)
