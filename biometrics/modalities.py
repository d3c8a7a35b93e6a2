"""All that is known of each modality, and how people spell its names. Light to import."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from .errors import BadSampleError

BLANKS = {"", "-", "?", "n/a", "#n/a", "na", "nan", "none", "null", "unknown"}

SIDES = ("right", "left")
_SIDE_WORDS = {"right": ("right", "r", "rh"), "left": ("left", "l", "lh")}
_FINGER_WORDS = {
    "thumb": ("thumb",),
    "index": ("index", "pointer", "fore"),
    "middle": ("middle", "mid"),
    "ring": ("ring",),
    "little": ("little", "pinky", "pinkie", "small"),
}
_FINGERS = {f"{side}-{finger}": (side, finger) for side in SIDES for finger in _FINGER_WORDS}
_SLAP_WORDS = ("slap", "fours", "4s", "fourslap", "foursslap")  # "four fingers" arrives as "fours"
_THUMBS_WORDS = ("thumbs", "boththumbs", "twothumbs", "2thumbs", "leftandrightthumbs")
_SLAP_SPELLINGS = {
    spelling: f"{side}-slap"
    for side in SIDES
    for first in _SIDE_WORDS[side]
    for second in _SLAP_WORDS
    for spelling in (first + second, second + first)
} | dict.fromkeys((*_THUMBS_WORDS, "thumbslap", "thumbsslap", "slapthumbs"), "thumbs")
# ISO 19794 and ANSI/NIST-ITL number fingers alike. 11 and 12 are flat impressions of thumbs, and
# 40 to 50 are two or three fingers at once, which are cut apart and left without positions.
FINGER_CODES = {0: None, **dict(enumerate(_FINGERS, 1)), 11: "right-thumb", 12: "left-thumb"}
FINGER_CODES |= {13: "right-slap", 14: "left-slap", 15: "thumbs"} | dict.fromkeys(range(40, 51))


@dataclass(frozen=True)
class Modality:
    name: str
    words: tuple[str, ...] = ()  # its other names
    per_person: int | None = None  # how many a person has at most
    matcher: str | None = None  # the spec that a new gallery takes
    positions: tuple[str, ...] = ()
    slaps: tuple[str, ...] = ()  # positions of a capture of several, which no sample ever has
    spellings: Mapping[str, str] = field(default_factory=dict)  # of positions, in words
    codes: Mapping[str, str | None] = field(default_factory=dict)  # and as numbers or initials
    # `module:function`, from an entry to its parts, where a capture may show more than the trait.
    splitter: str | None = None


FACE = Modality(
    "face",
    ("facial", "photo", "photograph", "portrait", "headshot", "mugshot", "selfie"),
    per_person=1,
    matcher="sface",
)
FINGER = Modality(
    "finger",
    ("fingerprint", "fp"),
    per_person=10,
    matcher="minutiae",
    positions=tuple(_FINGERS),
    slaps=("right-slap", "left-slap", "thumbs"),
    spellings=_SLAP_SPELLINGS
    | {
        spelling: position
        for position, (side, finger) in _FINGERS.items()
        for first in _SIDE_WORDS[side]
        for second in _FINGER_WORDS[finger]
        for spelling in (first + second, second + first)
    },
    codes={str(code): position for code, position in FINGER_CODES.items()}
    | {side[0] + finger[0]: position for position, (side, finger) in _FINGERS.items()},
    splitter="matchers.finger.slaps:split_slap",
)
PALM = Modality(
    "palm",
    ("palmprint",),
    per_person=2,
    matcher="competitive-code",
    positions=SIDES,
    spellings={side: side for side in SIDES},
    codes={"0": None, "20": None, "21": "right", "23": "left"}
    | {word: side for side, words in _SIDE_WORDS.items() for word in words},
    splitter="matchers.palm.hands:split_hand",
)
MODALITIES = {one.name: one for one in (FACE, FINGER, PALM)}
DEFAULT_MATCHERS = {name: one.matcher for name, one in MODALITIES.items() if one.matcher}
_BY_WORD = {word: name for name, one in MODALITIES.items() for word in (name, *one.words)}


def about(modality: str) -> Modality:
    """Of a modality that a user's matcher adds, nothing is known but its name."""
    return MODALITIES.get(modality) or Modality(modality)


@lru_cache(maxsize=1024)
def modality_of(text: str) -> str:
    """A built-in modality for any of its names. Other words pass, for matchers that users add."""
    return known_modality(text) or _word(text, "modality", "face, finger or palm")


@lru_cache(maxsize=1024)
def position_of(modality: str, text: str | None) -> str | None:
    """The position's one spelling, such as `right-index` or `left`; None if it is unknown."""
    known = about(modality)
    if text is None or known.per_person == 1 or text.strip().lower() in BLANKS:
        return None
    if not known.positions:
        return _word(text, "position", "a word such as left")
    if position := spelled_position(modality, text):
        return position
    number = re.fullmatch(r"0?(\d+)(?:[.,]0+)?", text.strip())
    code = number[1] if number else _letters(text)
    if code not in known.codes or (code.isdigit() and not number):
        valid = ", ".join(known.positions + known.slaps)
        raise BadSampleError(f"{text!r} is not a {modality} position; use one of {valid}")
    return known.codes[code]


def known_modality(text: str) -> str | None:
    """The built-in modality that `text` names, if it names one."""
    return _BY_WORD.get(_letters(text).removesuffix("s"))


def spelled_position(modality: str, text: str) -> str | None:
    """The position that `text` names in words. A code such as `2` or `LI` could also be an id."""
    words = re.sub(f"hand|plain|flat|{modality}(?:print)?", "", _letters(text))
    return about(modality).spellings.get(words)


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).lower())


def _word(text: str, what: str, example: str) -> str:
    word = text.strip().lower()
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,31}", word):
        raise BadSampleError(f"{text!r} is not a {what}; use {example}")
    return word
