"""What a manifest's headings mean.

The documented headings are taken at their word. Others, such as `Type`, `Photo` or `Finger`, mean
different things in different registers, and count only where the cells below them fit.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from ...biometrics.modalities import BLANKS, FINGER
from .entries import SourceError, printable
from .file_names import Label, label_of

_PEOPLE = (
    "subject|person|individual|employee|emp|staff|worker|personnel|payroll|member|membership"
    "|patient|student|pupil|learner|beneficiary|recipient|participant|respondent|volunteer"
    "|customer|client|user|visitor|guest|voter|citizen|resident|refugee|applicant|candidate"
    "|enrollee|registrant|donor|driver|farmer|teacher|child|inmate|prisoner|pensioner|player"
)
_PAPERS = "national|passport|identity|idcard|card|badge|roll|admission|enroll?ment|registration|reg"
_NUMBER = "(id)?(id|identifier|number|num|no|nr|code)"
# The surest first. Only what a person has alone: a household's, case's or site's id joins people.
SUBJECT_HEADINGS = tuple(
    map(
        re.compile,
        (
            "subject",
            "subjectid",
            "personid",
            "person",
            f"(unique)?(id|identifier)(number|no)?|u?uid|({_PEOPLE})s?{_NUMBER}|id({_PEOPLE})"
            "|identifiant|identificador|matricule|matr[ií]cula|personalnummer",
            f"({_PAPERS}){_NUMBER}|mrn|nin|nric|dni|cpf|c[eé]dula|identity",
        ),
    )
)
PATH_HEADINGS = ("path", "filepath", "file", "filename")  # the surest first
MODALITY_HEADING = re.compile(r"(sample|image|file|biometric)?(type|kind|trait|modality)|biometric")
PLACE_HEADING = re.compile(r"hand|side|palm|digit|finger(name)?")
FILE_WORDS = re.compile(
    r"(?<!pro)file(name|location)?|(full|relative)?path|link|sample|capture|template"
    r"|fichier|chemin|archivo|ruta|arquivo|datei|pfad"
)
IMAGE_WORDS = re.compile(r"(image[mn]?|img|scan|wsq|jpe?g|png|bild)s?(name|location)?")
PHOTO_WORDS = re.compile(r"([pf]h?oto(graph|graf[ií]a)?|picture|pic)s?(name|location)?")
FACE_HEADING = re.compile(f"passport|profile|front(al)?|{_PEOPLE}")  # beside `photo` or `image`
FINGER_HEADING = re.compile(r"prints?|thumbprint|(index|middle|ring|little)finger|slap|huella")
FILE_NAME = re.compile(r"\.[a-z][a-z0-9]{1,4}\W*$|[a-z_]{2}[/\\]\w", re.I)
ACCEPTED = (
    "It needs a column of ids, headed Subject, ID or the like (Employee ID, Patient number), and"
    " one of files, headed Path, File or Image, or one a trait, such as Photo, Right index or"
    " Left palm"
)


@dataclass(frozen=True)
class Header:
    """Which column holds what. The numbers count from 0."""

    cells: list[str]
    subject: int
    files: dict[int, Label]  # with what the heading says of them
    details: dict[str, int]  # those of modality, position, dpi, pick and group that are there
    places: list[int]  # columns such as `Hand` and `Finger`, which together may spell a position
    unused: list[int]  # the others that have a heading or hold something


def words_of(text: str) -> list[str]:
    """Runs of letters and digits, in lower case. Vowel signs and accents are part of a word."""
    runs = groupby(
        unicodedata.normalize("NFKC", text).lower(), lambda c: unicodedata.category(c)[0] in "LMN"
    )
    return ["".join(run) for is_word, run in runs if is_word]


def key_of(heading: str) -> str:
    return "".join(words_of(heading))


def listed(headings: Sequence[str], most: int = 40) -> str:
    names = [printable(" ".join(one.split())[:40]) for one in headings if one.strip()]
    return ", ".join(names[:most]) + ", ..." * (len(names) > most)


def kinds_named(cells: list[str]) -> int:
    """How many of the two things that a header needs, ids and files, a row names."""
    keys = list(map(_heading_key, cells))
    return bool(_subject_columns(keys)) + any(map(_file_label, keys))


def read_header(cells: list[str], rows: list[list[str]], option: str | None, name: str) -> Header:
    """The header of a table whose first `rows` are given, each as long as `cells`."""
    keys = list(map(_heading_key, cells))
    values = [
        [cell for row in rows if (cell := row[at].strip()).lower() not in BLANKS]
        for at in range(len(cells))
    ]
    subject, *rivals = _subject_columns(keys)
    if rivals and keys[subject] != keys[rivals[0]]:
        headings = listed([cells[at] for at in (subject, *rivals)])
        problem = f"{name} has several columns of ids ({headings}); head the one to use Subject"
        raise SourceError(problem, "unclear_header")
    files = _file_columns(keys, values)
    details = _detail_columns(keys, values, files)
    if len(files) == 1 and (option or "modality" in details):  # `Photo` may well show a palm
        files = {at: Label() if PHOTO_WORDS.match(keys[at]) else files[at] for at in files}
    places = []
    if all(label.position or label.modality == "face" for label in files.values()):
        details.pop("position", None)  # a job title, then
    elif "position" not in details:
        others = (at for at in range(len(keys)) if at not in files)
        places = [at for at in others if PLACE_HEADING.fullmatch(keys[at])]
    for at in (subject, *details.values(), *(at for at in files if files[at] == Label())):
        if keys.count(keys[at]) > 1:
            problem = f"{name} has two columns named {listed([cells[at]])}; remove one"
            raise SourceError(problem, "unclear_header")
    used = {subject, *files, *details.values(), *places}
    unused = [at for at, key in enumerate(keys) if at not in used and (key or values[at])]
    return Header(cells, subject, files, details, places, unused)


def _heading_key(heading: str) -> str:
    return key_of(heading[:200].replace("#", " no "))


def _subject_columns(keys: list[str]) -> list[int]:
    found = ([at for at, key in enumerate(keys) if one.fullmatch(key)] for one in SUBJECT_HEADINGS)
    return next(filter(None, found), [])


def _file_label(key: str) -> Label | None:
    """What a heading such as `image_path`, `Photo 2` or `Right thumb print` says of its files."""
    key = key.rstrip("0123456789")
    picture = FILE_WORDS.sub("", key)
    trait = PHOTO_WORDS.sub("", IMAGE_WORDS.sub("", picture))
    if PHOTO_WORDS.fullmatch(picture.removeprefix("id")):
        return Label("face")
    if trait != picture and FACE_HEADING.fullmatch(trait):
        return Label("face")
    if key and trait in ("", "s" * (trait != key)):
        return Label()
    if FINGER_HEADING.fullmatch(trait):
        return Label("finger")
    if trait.isalpha() and (position := FINGER.codes.get(trait)):
        return Label("finger", position)
    return label_of(trait, None) or label_of(trait.removesuffix("print"), None)


def _file_columns(keys: list[str], values: list[list[str]]) -> dict[int, Label]:
    labels = {at: label for at, key in enumerate(keys) if (label := _file_label(key))}
    with_files = {at for at in labels if any(map(FILE_NAME.search, values[at]))}
    for heading in PATH_HEADINGS:
        at = keys.index(heading) if heading in keys else None
        is_a_number = heading == "file" and at not in with_files  # as in "the patient's file"
        if at is not None and not (with_files and (is_a_number or not values[at])):
            return {at: Label()}
    if with_files:  # then the others hold `yes`, a finger's name or a file's number
        labels = {at: labels[at] for at in labels if at in with_files or not values[at]}
    traits = {labels[at].modality for at in with_files} - {None}
    if not traits:
        return labels
    # Beside `Right index`, an `Image` is the face, and a `Scan` or a `Link` could be anything.
    faces = [at for at in labels if "face" not in traits and keys[at].startswith(("image", "img"))]
    labels |= {at: Label("face") for at in faces if labels[at] == Label()}
    return {at: label for at, label in labels.items() if label != Label()}


def _detail_columns(
    keys: list[str], values: list[list[str]], files: dict[int, Label]
) -> dict[str, int]:
    details: dict[str, int] = {}
    for at, key in enumerate(keys):
        if at in files or not values[at]:
            continue
        if MODALITY_HEADING.fullmatch(key) and _mostly([_is_trait(one) for one in values[at]]):
            details.setdefault("modality", at)
        if key == "resolution" and all(re.fullmatch(r"\d{3,4} ?([dp]pi)?", v) for v in values[at]):
            details["dpi"] = at
    documented = {"fingerposition": "position", "ppi": "dpi"}
    documented |= {name: name for name in ("modality", "position", "dpi", "pick", "group")}
    return details | {name: keys.index(key) for key, name in documented.items() if key in keys}


def _is_trait(cell: str) -> bool:
    label = label_of(cell, None)
    return bool(label and label.modality)


def _mostly(truths: list[bool]) -> bool:
    return 2 * sum(truths) > len(truths)
