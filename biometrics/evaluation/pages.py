"""Self-contained HTML pages. Every value is escaped, and a page can fetch and run nothing."""

from base64 import b64encode
from gettext import NullTranslations
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

FOLDER = Path(__file__).parent


def environment(translations: NullTranslations, *folders: Path) -> Environment:
    """For the templates here, and those in further folders that build on them."""
    templates = Environment(
        loader=FileSystemLoader([*folders, FOLDER]),
        extensions=["jinja2.ext.i18n", "jinja2.ext.do"],
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.install_gettext_translations(translations, newstyle=True)  # type: ignore[attr-defined]
    templates.filters["number"] = "{:,.0f}".format
    return templates


_templates = environment(NullTranslations())


def render(template: str, **values: object) -> str:
    return _templates.get_template(template).render(values)


def data_url(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{b64encode(data).decode()}"
