"""Modalities and positions, from the spellings that people use. Light to import."""

import re
import unicodedata
from functools import lru_cache

from .errors import BadSampleError

ONE_PER_PERSON = {"face"}

SIDES = ("right", "left")
FINGERS = ("thumb", "index", "middle", "ring", "little")
POSITIONS = {
    "finger": tuple(f"{side}-{finger}" for side in SIDES for finger in FINGERS),
    "palm": SIDES,
}
# ISO 19794-2 and ANSI/NIST-ITL number fingers alike. 11 and 12 are flat impressions of thumbs.
FINGER_CODES = {0: None, **dict(enumerate(POSITIONS["finger"], 1))}
FINGER_CODES |= {11: "right-thumb", 12: "left-thumb"}
BLANKS = {"", "-", "?", "n/a", "#n/a", "na", "nan", "none", "null", "unknown"}

_MODALITY_WORDS = {
    "face": ("face", "facial", "photo", "photograph", "portrait", "headshot", "mugshot", "selfie"),
    "finger": ("finger", "fingerprint", "fp"),
    "palm": ("palm", "palmprint"),
}
_MODALITIES = {word: name for name, words in _MODALITY_WORDS.items() for word in words}
_SIDE_WORDS = {"right": ("right", "r", "rh"), "left": ("left", "l", "lh")}
_FINGER_WORDS = {
    "thumb": ("thumb",),
    "index": ("index", "pointer", "fore"),
    "middle": ("middle", "mid"),
    "ring": ("ring",),
    "little": ("little", "pinky", "pinkie", "small"),
}
_SPELLED: dict[str, dict[str, str]] = {
    "finger": {
        spelling: f"{side}-{finger}"
        for side, side_words in _SIDE_WORDS.items()
        for finger, finger_words in _FINGER_WORDS.items()
        for first in side_words
        for second in finger_words
        for spelling in (first + second, second + first)
    },
    "palm": {side: side for side in SIDES},
}
_CODED: dict[str, dict[str, str | None]] = {
    "finger": {str(code): position for code, position in FINGER_CODES.items()}
    | {side[0] + finger[0]: f"{side}-{finger}" for side in SIDES for finger in FINGERS},
    "palm": {"0": None, "20": None, "21": "right", "23": "left"}
    | {word: side for side, words in _SIDE_WORDS.items() for word in words},
}


@lru_cache(maxsize=1024)
def modality_of(text: str) -> str:
    """A built-in modality for any of its names. Other words pass, for matchers that users add."""
    return known_modality(text) or _word(text, "modality", "face, finger or palm")


@lru_cache(maxsize=1024)
def position_of(modality: str, text: str | None) -> str | None:
    """The position's one spelling, such as `right-index` or `left`; None if it is unknown."""
    if text is None or modality in ONE_PER_PERSON or text.strip().lower() in BLANKS:
        return None
    if modality not in POSITIONS:
        return _word(text, "position", "a word such as left")
    if position := spelled_position(modality, text):
        return position
    number = re.fullmatch(r"0?(\d+)(?:[.,]0+)?", text.strip())
    code = number[1] if number else _letters(text)
    if code not in _CODED[modality] or (code.isdigit() and not number):
        valid = ", ".join(POSITIONS[modality])
        raise BadSampleError(f"{text!r} is not a {modality} position; use one of {valid}")
    return _CODED[modality][code]


def other_side(position: str | None) -> str | None:
    """The same place on the other hand: left and right are the commonest mistake."""
    side, dash, rest = (position or "").partition("-")
    return SIDES[1 - SIDES.index(side)] + dash + rest if side in SIDES else position


def known_modality(text: str) -> str | None:
    """The built-in modality that `text` names, if it names one."""
    return _MODALITIES.get(_letters(text).removesuffix("s"))


def spelled_position(modality: str, text: str) -> str | None:
    """The position that `text` names in words. A code such as `2` or `LI` could also be an id."""
    words = re.sub(f"hand|{modality}(?:print)?", "", _letters(text))
    return _SPELLED.get(modality, {}).get(words)


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).lower())


def _word(text: str, what: str, example: str) -> str:
    word = text.strip().lower()
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,31}", word):
        raise BadSampleError(f"{text!r} is not a {what}; use {example}")
    return word
