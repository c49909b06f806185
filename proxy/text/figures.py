"""Patterns for dates, codes and numbers whose form is the same in every language. They match simplified text."""

import re
from functools import cache

from proxy.text import lexicon
from proxy.text.phrases import simplify
from proxy.text.scripts import CASED

_WORD = f"[{CASED}0-9_]"
_DAY = r"(?:3[01]|[12]\d|0?[1-9])"
_MONTH = r"(?:1[0-2]|0?[1-9])"
_YEAR = r"(?:1[3-9]|20)\d\d"
_CLOCK = r"(?:2[0-3]|[01]?\d):[0-5]\d(?::[0-5]\d)?"

ADDRESS = re.compile(
    r"(?<![\w.+/\\~-])(?:(?:[a-z]{2,8}://|www\.)[!#-&(-;=?-~]*[\w/=]"
    r"|[\w.+-]{1,64}+@[\w-]++(?:\.[\w-]++)++"
    r"|[A-Za-z]:\\[\w.\\-]*\w"
    r"|(?:~|\.\.?)?(?:/\.?[\w-]++(?:\.[\w-]++)*+){2,}+|(?:~|\.\.?)/[\w.-]*\w"
    r"|(?:[\w.-]++/)++[\w.-]*\.[A-Za-z]\w{0,4}\b"
    r"|[\w-]{2,}+(?:\.[\w-]+)*?\.(?:py|tsx?|json|toml|ya?ml|md|txt|csv|pdf|docx|xlsx|sql|sh|rs|go|cpp|java|com|org|io)\b"
    r"|\d{1,3}(?:\.\d{1,3}){3}(?::\d{2,5})?(?!\.?\d))",
    re.ASCII,
)
DATE = re.compile(
    rf"(?=\d)(?<!{_WORD})(?<![$€£])(?<!\d[.:/])(?<![A-Z]-)(?:"
    rf"{_YEAR}([-/.]){_MONTH}\1{_DAY}(?:[T ]{_CLOCK}(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)?)?"
    rf"|{_DAY}([-/.]){_DAY}\2{_YEAR}|{_DAY}/{_DAY}/\d\d|[0-3]\d\.[01]\d\.\d\d"
    rf"|{_DAY}\.(?:1[0-2]|0[1-9])\.|0[1-9]/[0-3]\d|[0-3]\d/0[1-9]|{_MONTH}/{_YEAR}"
    rf"|{_MONTH}(?:[:.][0-5]\d)? ?(?i:[ap]m\b|[ap]\.m\.)|{_CLOCK}"
    r")(?!\d)"
)
CODE = re.compile(
    rf"(?<!{_WORD})(?:\+\d{{1,3}}(?:[ .-]?\(?\d{{1,4}}\)?){{2,5}}\d|\(\d{{3}}\) ?\d{{3}}[ -]\d{{4}}"
    r"|0\d{1,4}(?: \d{2,8}){2,4}|#\d{2,}+|#[0-9a-fA-F]{6}\b"
    rf"|(?P<token>{_WORD}++(?:[-.]{_WORD}++)*+))"
)
_HAS_DIGIT = re.compile(r"\d")
_PLAIN_FIGURE = re.compile(
    rf"\d+(?:\.\d+)?(?:[-x]\d{{1,3}}(?:\.\d+)?)?(?:[^\W\d]{{1,7}}|(?:-[^\W\d]+)*)|{_YEAR}-{_YEAR}|\d{{1,3}}(?:\.\d{{3}})+"
    r"|[a-z]+-\d{4}s|\d\d?h\d\d"
)
_SERIAL = re.compile(rf"(?!{_YEAR}$)\d{{4,}}|\d{{1,4}}[A-FH-J]|\d+-[A-Z]+|\d{{3,}}[A-Z]{{2,}}")


def is_code(token: str) -> bool:
    """Whether a `token` match of CODE is a code rather than a word, a year or a quantity."""
    return bool(_HAS_DIGIT.search(token) and (_SERIAL.fullmatch(token) or not _PLAIN_FIGURE.fullmatch(token)))


@cache
def number() -> re.Pattern[str]:
    """A figure. The groups `currency` and `unit` are set if it has them."""
    units = sorted({simplify(unit) for unit in lexicon.words("unit")}, key=lambda unit: (-len(unit), unit))
    spaced = "|".join(re.escape(unit) for unit in units if unit[-1] < "\u0e00")
    dense = "|".join(unit for unit in units if unit[-1] >= "\u0e00") or "(?!)"
    return re.compile(
        r"(?P<currency>[$€£¥₹₽₩₺₴] ?|(?:USD|EUR|GBP|CHF|Rp|R\$) ?)?\d++(?:[.,/-]\d++| 000)*+"
        rf"(?:(?P<unit> ?[%$€£¥₹₽₩₺₴₫]| ?°[CF]?"
        rf"|[ -]?(?:(?:{spaced})(?!{_WORD})|(?:{dense}){{1,2}}))|[{CASED}]{{1,7}}\b)?"
    )
