"""A generated translation of the desk, in which no Latin letter is left."""

import re
from pathlib import Path
from string import ascii_letters

from babel.messages import Catalog, pofile

from idsieve.web.desk.languages import catalogue

_LETTERS = str.maketrans(ascii_letters, "".join(map(chr, range(0x3041, 0x3041 + 52))))


def pseudo(text: str) -> str:
    parts = re.split(r"(%\(\w+\)\w)", text)
    return "".join(part if n % 2 else part.translate(_LETTERS) for n, part in enumerate(parts))


def write_pseudo_language(folder: Path, code: str) -> Path:
    translated = Catalog(code, fuzzy=False)
    for message in filter(lambda message: message.id, catalogue()):
        if message.pluralizable:
            translated.add(message.id, [pseudo(message.id[1])] * translated.num_plurals)
        else:
            translated.add(message.id, pseudo(message.id))
    folder.mkdir(exist_ok=True)
    with (folder / f"{code}.po").open("wb") as file:
        pofile.write_po(file, translated)
    return folder
