"""What the names of files and folders say: a modality, a position, or who a file belongs to.

Two people under one id is the worst outcome, since a search then names the wrong person. So
files are grouped only under one narrow pattern, and other numbered names stay apart.
"""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

from ...biometrics.modalities import MODALITIES, known_modality, spelled_position
from .entries import SourceError

MAX_SAMPLES_PER_ID = 20  # more files than this under one number look like a site's people
_ID = r"\d+|[A-Za-z]{1,2}\d{2,}"
NUMBERED = re.compile(r"(?P<id>.+)[\s_.(-](?P<number>\d+)\)?")
ID_AND_SAMPLE = re.compile(rf"(?P<id>(?P<first>{_ID})(?:_\d\d?)?)_\d\d?")
ID_AND_LABEL = re.compile(rf"(?P<id>{_ID})[\s_-](?P<label>\D+)")
DATE = re.compile(r"(19|20)\d\d([01]\d([0-3]\d)?)?|[0-3]\d[0-3]\d(19|20)\d\d")
DEVICE_NAME = re.compile(r"(img|image|dsc[a-z]?|pic|photo|scan|capture|untitled)[\W_\d]*", re.I)


@dataclass(frozen=True)
class Label:
    modality: str | None = None
    position: str | None = None


@lru_cache(maxsize=1024)
def label_of(name: str, option: str | None) -> Label | None:
    """What a name such as `Faces`, `right index` or `left` says, if it is such a name."""
    if modality := known_modality(name) or (option if name.lower() == option else None):
        return Label(modality)
    for modality in MODALITIES:
        if position := spelled_position(modality, name):
            # `left` alone may be a palm, a hand's fingers or a profile.
            sure = modality == "finger" or modality in name.lower()
            return Label(modality if sure else None, position)
    return None


def split_flat_names(stems: list[str], folder: str) -> dict[str, tuple[str, Label | None]]:
    """The id, and the label if any, in each name of a folder that holds several people's files."""
    ids = _ids_before_sample_numbers(stems)
    _refuse_other_numbering([stem for stem in stems if stem not in ids], folder)
    names: dict[str, tuple[str, Label | None]] = {}
    for stem in stems:
        match = ID_AND_LABEL.fullmatch(stem)
        if match and (label := label_of(match["label"], None)):
            names[stem] = match["id"], label
        else:
            names[stem] = ids.get(stem, stem), None
    return names


def names_several_people(stems: list[str]) -> bool:
    """Whether names look like `101_1`, `101_2`, `102_1`, `102_2`. Short ones may be fingers."""
    counts = Counter(_ids_before_sample_numbers(stems).values())
    people = {name.partition("_")[0] for name, files in counts.items() if files > 1}
    return sum(len(person) > 2 for person in people) > 1


def _ids_before_sample_numbers(stems: list[str]) -> dict[str, str]:
    """`101` for `101_1`, and `012_3` for `012_3_1`, unless the numbers look like something else."""
    matches = [match for stem in stems if (match := ID_AND_SAMPLE.fullmatch(stem))]
    # 2024 is an id only among other ids of its length, such as 1234.
    lengths = {len(match["first"]) for match in matches if not DATE.fullmatch(match["first"])}
    ids = {match.string: match["id"] for match in matches if len(match["first"]) in lengths}
    return ids if max(Counter(ids.values()).values(), default=0) <= MAX_SAMPLES_PER_ID else {}


def _refuse_other_numbering(stems: list[str], folder: str) -> None:
    """`a_1`, `a_2`, `b_1` may be two people or three. One running series is a file a person."""
    matches = [match for stem in dict.fromkeys(stems) if (match := NUMBERED.fullmatch(stem))]
    files = Counter(match["id"] for match in matches)
    restarts = len({match["number"] for match in matches}) < len(matches)
    if restarts and len(files) > 1 and (most := files.most_common(1)[0])[1] > 1:
        first, second, *_ = (match.string for match in matches if match["id"] == most[0])
        raise SourceError(
            f"{folder}: {first!r} and {second!r} may be one person or two; "
            "put each person's files in a folder named with their id, or list them in a manifest"
        )
