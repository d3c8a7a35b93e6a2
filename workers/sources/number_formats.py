"""A workbook's value as its cell shows it, by its format code (ECMA-376 part 1, 18.8.31).

An id such as `007` or `123-45-6789` is often a number and a code. openpyxl gives the two apart.
Separators and month names are English, since a workbook does not say what its reader's are.
"""

import calendar
import operator
import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache

TOKEN = re.compile(
    r'"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm|a/p|e[+-]|y+|m+|d+|h+|s+|.', re.I | re.S
)
CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)(-?\d+(?:\.\d+)?)\]")
TESTS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "=": "eq", "<>": "ne"}
PADDING = {"0": "0", "#": "", "?": " "}  # what each placeholder shows where there is no digit
# These follow the settings of the reader's computer. The first two are openpyxl's ids 14 and 22.
LOCAL_DATES = re.compile(r"mm-dd-yy$|m/d/yy h:mm$|\[\$-(f800|x-sysdate)\]", re.I)
EXACT = Context(prec=700, rounding=ROUND_HALF_UP)  # any float, with any code of 255 characters


def plain(value: float) -> str:
    """A spreadsheet keeps 15 digits."""
    return f"{value:.15G}"


def show_text(text: str, code: str) -> str:
    section = _sections(code)[-1]
    if "@" not in section:
        return text
    return "".join(text if token == "@" else _literal(token) for token in section)


def show_number(value: float, code: str) -> str:
    tokens, value = _section_for(value, _sections(code))
    lower = [token.lower() for token in tokens]
    if "e+" in lower or "e-" in lower:
        return f"{value:.{max(_digits(tokens).partition('.')[2].count('0') - 2, 0)}E}"
    if "/" in tokens and "?" in tokens:  # a fraction
        return plain(value)
    if "general" in lower or "@" in lower:
        return "".join(
            plain(value) if t.lower() in ("general", "@") else _literal(t) for t in tokens
        )
    return _fill(value, tokens).strip()


def show_date(value: date | time | timedelta, code: str) -> str:
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}" + f":{seconds:02}" * ("s" in code.lower())
    if isinstance(value, time):
        value = datetime.combine(date(1899, 12, 31), value)
    elif not isinstance(value, datetime):
        value = datetime.combine(value, time())
    if LOCAL_DATES.match(code) or code == "General":
        code = "yyyy-mm-dd" + " hh:mm" * (":mm" in code)
    tokens = _sections(code)[0]
    return "".join(_date_part(value, tokens, at) for at in range(len(tokens))).strip()


@lru_cache(maxsize=256)
def _sections(code: str) -> list[list[str]]:
    sections: list[list[str]] = [[]]
    for token in TOKEN.findall(code[:255]):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _section_for(value: float, sections: list[list[str]]) -> tuple[list[str], float]:
    """Without conditions, they are for positive, negative and zero; the second has its own sign."""
    sections = [one for one in sections[:3] if "@" not in one] or sections
    conditions = [next(filter(None, map(CONDITION.fullmatch, one)), None) for one in sections]
    if any(conditions):
        for section, test in zip(sections, conditions, strict=True):
            if not test or getattr(operator, TESTS[test[1]])(value, float(test[2])):
                return section, value
        return ["General"], value
    if value < 0 and len(sections) > 1:
        return sections[1], -value
    return sections[2 if value == 0 and len(sections) > 2 else 0], value


def _digits(tokens: list[str]) -> str:
    return "".join(token for token in tokens if token in ("0", "#", "?", ",", "."))


def _fill(value: float, tokens: list[str]) -> str:
    """Digits go into the placeholders from the point outwards. The first takes the rest."""
    point = tokens.index(".") if "." in tokens else len(tokens)
    before, after = tokens[:point], tokens[point + 1 :]
    pattern = _digits(tokens)
    thousands = len(pattern) - len(pattern.rstrip(","))
    number = abs(Decimal(plain(value))).scaleb(2 * tokens.count("%") - 3 * thousands)
    places = sum(token in PADDING for token in after)
    whole, _, fraction = f"{number.quantize(Decimal(10) ** -places, context=EXACT):f}".partition(
        "."
    )
    whole = whole.lstrip("0").zfill(before.count("0"))
    grouped = "," in _digits(before).strip(",")
    digits = [
        digit + "," * (grouped and at > 0 and at % 3 == 0) for at, digit in enumerate(whole[::-1])
    ]
    first = next((at for at, token in enumerate(before) if token in PADDING), None)
    left = []
    for at, token in reversed(list(enumerate(before))):
        if token not in PADDING:
            left.append("" if token == "," else _literal(token))
        else:
            left.append(digits.pop(0) if digits else PADDING[token])
            left += digits if at == first else []
    rest = iter(fraction.rstrip("0"))
    right = [next(rest, PADDING[t]) if t in PADDING else _literal(t) for t in after if t != ","]
    if point < len(tokens):
        right.insert(0, whole * (first is None) + ".")
    return "-" * (value < 0) + "".join(left[::-1] + right)


def _date_part(value: datetime, tokens: list[str], at: int) -> str:
    token = tokens[at].lower()
    letter, length = token[0], len(token)
    if token in ("am/pm", "a/p"):
        return token.split("/")[value.hour >= 12].upper()
    if letter == "y":
        return f"{value.year:04}"[-2 if length <= 2 else 0 :]
    if letter == "d" and length > 2:
        return calendar.day_name[value.weekday()][: 3 if length == 3 else None]
    if letter == "m" and length > 2:
        return calendar.month_name[value.month][: {3: 3, 5: 1}.get(length)]
    if letter not in "dmhs":
        return _literal(tokens[at])
    numbers = {"d": value.day, "m": value.month, "h": value.hour, "s": value.second}
    if letter == "h" and any(one.lower() in ("am/pm", "a/p") for one in tokens):
        numbers["h"] = (value.hour - 1) % 12 + 1
    if letter == "m" and (_unit(tokens[:at][::-1]) == "h" or _unit(tokens[at + 1 :]) == "s"):
        numbers["m"] = value.minute
    return f"{numbers[letter]:0{min(length, 2)}}"


def _unit(tokens: list[str]) -> str:
    """The letter of the first part of a date or time among them."""
    return next((one[0].lower() for one in tokens if one[0].lower() in "ymdhs"), "")


def _literal(token: str) -> str:
    if token.startswith("[$"):  # a currency, then a language
        return token[2:-1].partition("-")[0]
    if len(token) == 1:
        return token
    return {'"': token[1:-1], "\\": token[1:], "_": " ", "*": "", "[": ""}.get(token[0], token)
