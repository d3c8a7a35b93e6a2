from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from idsieve.biometrics.errors import SettingError
from idsieve.web.desk.charts import bars
from idsieve.web.desk.languages import Languages
from tests.support.languages import pseudo, write_pseudo_language


@given(st.lists(st.tuples(*[st.integers(0, 10**7)] * 2), min_size=1, max_size=30), st.booleans())
def test_bars_stay_inside_the_chart_and_keep_their_proportions(counts, stacked):
    chart = bars([SimpleNamespace(a=a, b=b) for a, b in counts], ["a", "b"], stacked)
    assert chart.top % 2 == 0 and sum(bar.count for bar in chart.bars) == sum(map(sum, counts))
    for bar in chart.bars:
        assert bar.x >= 0 and bar.y >= 0 and max(bar.x + bar.width, bar.y + bar.height) < 100.02
        assert bar.height == pytest.approx(100 * bar.count / chart.top, abs=0.01)


def test_the_browsers_first_known_language_is_used(tmp_path, monkeypatch):
    monkeypatch.setenv("IDSIEVE_LOCALES", str(write_pseudo_language(tmp_path, "pt_BR")))
    languages = Languages()

    def said(asked):
        source = '{{ _("Counter") }} {{ 1234|number }}'
        return languages.templates(asked).from_string(source).render()

    assert said("de,pt-br;q=0.8,en;q=0.5") == f"{pseudo('Counter')} 1.234"
    assert said("en-GB,pt-BR") == said("") == said(";,*,_") == "Counter 1,234"


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("nonsense.po", ""),
        ("fr.po", "not a catalogue"),
        ("fr.po", '#, python-format\nmsgid "Case %(number)s"\nmsgstr "Cas %(nombre)s"'),
    ],
)
def test_a_faulty_translation_is_named_at_the_start(tmp_path, monkeypatch, file, text):
    (tmp_path / file).write_text(text)
    monkeypatch.setenv("IDSIEVE_LOCALES", str(tmp_path))
    with pytest.raises(SettingError, match=file):
        Languages()
