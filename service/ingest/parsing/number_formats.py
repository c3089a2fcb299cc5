"""The accepted number formats and missing-value marks, as regular expressions over digit patterns."""

import re
from dataclasses import dataclass
from functools import lru_cache

from tempocast.service.ingest.options import DecimalMark
from tempocast.service.ingest.parsing.keywords import FOOTNOTE

_MISSING = re.compile(
    r"[-–—−.…:*/?_×#]*|n[./]?[ad]\.?|#?n/a|n/e|<na>|nan|nat|null|none|nil|\\n|\(na\)|k\.? ?a\.?"
    r"|missing|no data|not available|unavailable|unknown|suppressed"
    r"|[xmf]|\[[a-z]\]|\([a-z]\)|: ?[a-z@]{1,3}|#[a-z/9]+[!?]|#nv",
    re.IGNORECASE,
)
_WORDED = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0, "wahr": 1.0, "falsch": 0.0, "<9": 0.5}

_CURRENCY = (
    r"(?:[A-Z]{0,2}\$|[€£¥￥₹₩₽₺₪฿₫₴円元\\]|USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|INR|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR"
    r"|kr\.?|zł|Kč|Ft|Fr\.|Rs\.?)"
)
_ACCOUNTING_ZERO = re.compile(rf"{_CURRENCY}\s*-|-\s*{_CURRENCY}")
_UNIT = r"[%‰]|°[CF]?|℃|kg|lbs?|mm|cm|km(?:/h)?|m/s|mph|m³|hPa|[kMG]Wh?|[KMGT]i?B| (?:ms|pcs|W)"
_MINUS = "-−–▲△"
_SPACERS = " '’\u00a0\u202f\u2009"
_FLAG = rf"{FOOTNOTE}|\s[bcdefnprsuz]{{1,3}}|\s[A-F]|\s[)\]*]"
_NUMBER = re.compile(
    rf"\s*(?P<before>[{_MINUS}+(]?\s*(?:{_CURRENCY}\s*)?[{_MINUS}+(]?)\s*"
    rf"(?P<digits>(?:9{{1,3}}(?:[{_SPACERS}]999)+(?:[.,]9+)?|[.,]?9[9.,]*))(?P<exponent>[eE][-+]?9{{1,3}})?"
    rf"(?P<scale>[kKMB](?![A-Za-z]))?(?:[.,][-–])?"
    rf"(?P<after>\)?(?:\s*(?:{_CURRENCY}|{_UNIT}))?[-)]?)(?P<flag>{_FLAG})?\s*"
)
_VALID: dict[DecimalMark, re.Pattern[str]] = {
    "point": re.compile(r"(?:9*|9{1,3}(?:,999)+|9{1,2}(?:,99)+,999)(?:\.9*)?"),
    "comma": re.compile(r"(?:9*|9{1,3}(?:\.999)+)(?:,9+)?"),
}


@dataclass(frozen=True)
class NumberFormat:
    """How to read the numbers that share one digit pattern."""

    span: tuple[int, int]  # of the digits with their marks and exponent
    factor: float  # from the sign and a suffix such as K
    marks: frozenset[DecimalMark]  # the decimal marks under which the digits make sense
    digits: str
    flagged: bool  # whether a flag or footnote mark follows


def is_missing(pattern: str) -> bool:
    return bool(_MISSING.fullmatch(pattern.strip()))


def keyword_value(pattern: str) -> float | None:
    """A value without a number: true, no, the accountant's zero "$ -", or an index that rounds to "<1"."""
    return 0.0 if _ACCOUNTING_ZERO.fullmatch(pattern.strip()) else _WORDED.get(pattern.strip().lower())


@lru_cache(maxsize=4096)
def number_format(pattern: str) -> NumberFormat | None:
    match = _NUMBER.fullmatch(pattern) if len(pattern) < 400 and "     " not in pattern.strip() else None
    if not match:
        return None
    signs = match["before"] + match["after"]
    negations = sum(signs.count(sign) for sign in _MINUS + "(")
    digits = re.sub(f"[{_SPACERS}]", "", match["digits"])
    marks = frozenset(mark for mark, valid in _VALID.items() if valid.fullmatch(digits))
    if not marks or negations > 1 or signs.count("(") != signs.count(")"):
        return None
    factor = {"K": 1e3, "M": 1e6, "B": 1e9}.get((match["scale"] or "").upper(), 1.0) * (-1) ** negations
    span = match.start("digits"), max(match.end("digits"), match.end("exponent"))
    return NumberFormat(span, factor, marks, match["digits"], bool(match["flag"]))
