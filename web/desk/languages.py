"""The desk's words in the browser's language. Run this module to print a catalogue to fill in."""

import os
import sys
from datetime import date, datetime
from gettext import NullTranslations
from io import BytesIO
from pathlib import Path

from babel import Locale, UnknownLocaleError, dates, negotiate_locale, numbers
from babel.messages import Catalog, extract, mofile, pofile
from babel.support import Translations
from jinja2 import Environment

from ...biometrics.errors import SettingError
from ...biometrics.evaluation import pages

FOLDER = Path(__file__).parent
TEMPLATES = FOLDER / "templates"
ENGLISH = "en"


class Languages:
    """Each `CODE.po` in `locales/`, or in the folder that IDSIEVE_LOCALES names, is one."""

    def __init__(self) -> None:
        self._each = {ENGLISH: _environment(Locale(ENGLISH), NullTranslations())}
        for folder in filter(None, (str(FOLDER / "locales"), os.environ.get("IDSIEVE_LOCALES"))):
            for file in sorted(Path(folder).glob("*.po")):
                locale, translations = _read(file)
                self._each[str(locale).lower()] = _environment(locale, translations)

    def templates(self, accept_language: str) -> Environment:
        """Browsers list their languages in the order of preference."""
        asked = [one.partition(";")[0].strip() for one in accept_language.split(",")]
        code = negotiate_locale([one.replace("-", "_") for one in asked], self._each)
        return self._each[(code or ENGLISH).lower()]


def catalogue() -> Catalog:
    """Every message of the desk, untranslated."""
    messages = Catalog(project="idsieve", fuzzy=False)
    for file in (*sorted(TEMPLATES.iterdir()), pages.FOLDER / "review_parts.html"):
        options = {"extensions": "jinja2.ext.do", "silent": "false"}
        source = BytesIO(file.read_bytes())
        for line, text, *_ in extract.extract("jinja2.ext:babel_extract", source, options=options):
            messages.add(text, locations=[(file.name, line)])
    return messages


def _read(file: Path) -> tuple[Locale, NullTranslations]:
    try:
        locale = Locale.parse(file.stem.replace("-", "_"))
        messages = pofile.read_po(BytesIO(file.read_bytes()), locale, abort_invalid=True)
    except (UnknownLocaleError, ValueError, pofile.PoFileError) as error:
        raise SettingError(f"the translation {file} cannot be used: {error}") from None
    for message, errors in messages.check():
        raise SettingError(f"{file}, line {message.lineno}: {errors[0]}")
    mofile.write_mo(compiled := BytesIO(), messages)
    return locale, Translations(BytesIO(compiled.getvalue()))


def _environment(locale: Locale, translations: NullTranslations) -> Environment:
    def when(seconds: float) -> str:
        at = datetime.fromtimestamp(seconds)
        hour = dates.format_time(at, "short", locale=locale)
        return f"{dates.format_date(at, locale=locale)}, {hour}"

    def ago(seconds: float) -> str:
        since = datetime.fromtimestamp(seconds) - datetime.now()
        return dates.format_timedelta(since, add_direction=True, locale=locale)

    def day(one: date) -> str:
        return dates.format_skeleton("MMMd", one, locale=locale)

    templates = pages.environment(translations, TEMPLATES)
    templates.globals |= {"language": str(locale).replace("_", "-")}
    templates.globals |= {"direction": locale.text_direction}
    templates.filters |= {"when": when, "ago": ago, "day": day}
    templates.tests["today"] = lambda seconds: date.fromtimestamp(seconds) == date.today()
    templates.filters["number"] = lambda value: numbers.format_decimal(round(value), locale=locale)
    return templates


if __name__ == "__main__":
    pofile.write_po(sys.stdout.buffer, catalogue())
