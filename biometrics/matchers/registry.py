"""Finds a matcher by name. Light to import: a matcher's module loads only when it is asked for."""

from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import ModelError

if TYPE_CHECKING:
    from .base import Matcher

ENTRY_POINT_GROUP = "idsieve.matchers"

BUILT_IN = {
    "competitive-code": ".palm.matcher:CompetitiveCodeMatcher",
    "dlib-face": ".face.dlib_face.matcher:DlibFaceMatcher",
    "minutiae": ".finger.matcher:MinutiaeMatcher",
    "onnx-face": ".face.onnx_face:OnnxFaceMatcher",
    "pixels": ".pixels:PixelsMatcher",
    "sface": ".face.sface:SFaceMatcher",
}


def absolute_spec(spec: str) -> str:
    """A model's path must mean the same in every later command, wherever that is run."""
    name, _, argument = spec.partition(":")
    is_path = name != "pixels" and argument and Path(argument).exists()
    return f"{name}:{Path(argument).resolve()}" if is_path else spec


@cache
def load_matcher(spec: str) -> "Matcher":
    """The matcher for `NAME` or `NAME:ARGUMENT`. The argument goes to its constructor."""
    name, _, argument = spec.partition(":")
    if name in BUILT_IN:
        module, _, attribute = BUILT_IN[name].partition(":")
        factory = getattr(import_module(module, __package__), attribute)
    else:
        from importlib.metadata import entry_points

        added = entry_points(group=ENTRY_POINT_GROUP)
        if name not in added.names:
            known = ", ".join(sorted({*BUILT_IN, *added.names}))
            raise ModelError(f"no matcher is named {name!r}; the installed ones are {known}")
        factory = added[name].load()
    return factory(argument) if argument else factory()
