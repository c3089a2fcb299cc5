"""The accepted date and time formats, as regular expressions over digit patterns such as "99.99.9999"."""

import re
from functools import lru_cache

from tempocast.service.ingest.parsing.keywords import FOOTNOTE, MONTHS, WEEKDAY

ERAS = {"令和": 2018, "平成": 1988, "昭和": 1925, "大正": 1911, "明治": 1867, "R": 2018, "H": 1988, "S": 1925}
ZONE_HOURS = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2}
ZONE_HOURS |= {"EET": 2, "EEST": 3, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "EST": -5, "EDT": -4}
ZONE_HOURS |= {"CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}

_PIECES = {
    "Y": "(?P<year>9999)",
    "YY": "'?(?P<year>9999|99)",
    "M": "(?P<month>99?)",
    "D": r"(?P<day>99?)(?:st|nd|rd|th|er)?",
    "NAME": r"(?P<name>[^\W\d_]{3,10})\.?",
    "ERA": f"(?P<era>{'|'.join(ERAS)}) ?(?P<year>99?|元)",
    "Q": r"(?:Q|T|K|Qtr|Quarter|Trim) ?9?(?P<quarter>9)",
    "NTH_Q": r"(?P<quarter>9)(?:Q|T|(?:\.|st|nd|rd|th|er?|º) ?(?:quarter|qtr|quartal|kwartaal|kvartal|trimestre))",
    "/": r"(?:[-/._]|\. )",
    "_": r"(?:[-/., ]{0,3}| de )",
}
_DAYS = [
    r"{Y}{/}{M}{/}{D}\.?",
    r"(?P<first>99?){/}(?P<second>99?){/}(?P<last>9999|99)\.?",
    "{Y}(?P<month>99)(?P<day>99)(?=[T :_]9)",
    "{Y} ?[年년] ?{M} ?[月월] ?{D} ?[日일]",
    "{ERA}[年./]{M}[月./]{D}日?",
    "{Y}M{M}D{D}",
    "{D}{_}{NAME}{_}{YY}",
    "{NAME}{_}{D}[-/., ]+{YY}",
    "{Y}{_}{NAME}{_}{D}",
    "{Y}-?W(?P<week>99)-?(?P<weekday>9)",
]
_PERIODS = [
    "{Y}(?:[-/._:]| ?-?MM?| ){M}",
    "{M}[-/.]{Y}",
    "{Y} ?[年년] ?{M} ?[月월][度分]?",
    "{ERA}[年.]{M}月?",
    "{NAME}{_}{YY}",
    "{YY}{_}{NAME}",
    r"{NAME}(?: ?[-–] ?| to )(?P<until>[^\W\d_]{{3,10}}) {Y}",
    "(?:FY ?)?{Y}:?{_}{Q}",
    r"{Q}(?: \([a-z -]+\))?[-/., ]{{1,2}}(?:FY)?{YY}",
    "Q(?P<quarter>9)(?:FY)?{Y}",
    "{NTH_Q}{_}{YY}",
    "{Y}{_}{NTH_Q}",
    "{Y}年第?(?P<quarter>9)四半期",
    "{Y}年 ?{M}[-~〜]99?月期?",
    "{Y}{_}[HS]9?(?P<half>9)",
    "[HS](?P<half>9)[-/ ]{Y}",
    "{Y}{_}(?:W|KW|Week ?)(?P<week>99?)",
    "(?:W|KW|Week) ?(?P<week>99?)[-/., ]+{Y}",
    r"(?:FY ?|YR|CY)?{Y}(?:年度?|년| \[YR9999\]|JJ99)?",
    "FY ?{YY}",
    "{Y}[-/–]9999",
    "{ERA}年度?",
]
_BEFORE_DAY = rf"(?:(?:{WEEKDAY}|w/[ec]|week (?:of|ending))\.?,? +)?"
_CLOCK = (
    r"(?P<hour>99?)(?:[:時h.]?(?P<minute>99)分?(?:[:.]?(?P<seconds>99)秒?(?:[.,]9+)?)?|時)?"
    r"(?:\s?(?P<noon>[ap])\.?m\.?| Uhr)?"
)
_ZONE = (
    rf" ?(?P<zone>{'|'.join(ZONE_HOURS)})? ?(?:(?P<sign>[-+])(?P<zone_hour>99?)(?::?(?P<zone_minute>99))?)?"
    r"(?: ?\[[\w/+-]+\]| \([\w ]+\)| UTC)?"
)
_AFTER_DAY = rf"(?:,? ?\(?{WEEKDAY}\)?)?(?:(?:[T_:]|,?\s+(?:at )?|(?<=日)){_CLOCK}{_ZONE}|Z)?"
_UNTIL = r"(?: (?:[-–]|to|bis) .{4,}9|/9999-99-99)?"  # an interval is known by its start
_FORMATS = [
    *(_BEFORE_DAY + day.format(**_PIECES) + _AFTER_DAY + _UNTIL for day in _DAYS),
    *(period.format(**_PIECES) for period in _PERIODS),
    _BEFORE_DAY + "{NAME} +{D} ".format(**_PIECES) + _CLOCK + _ZONE + " " + _PIECES["Y"],  # as `date` prints it
]
_REGEXES = [re.compile(f"{time_regex}(?:{FOOTNOTE})?", re.IGNORECASE) for time_regex in _FORMATS]


@lru_cache(maxsize=4096)
def time_format(pattern: str) -> re.Match[str] | None:
    """The match of the first format that fits a digit pattern. Its named groups locate the year, month and so on."""
    if "9" not in pattern or len(pattern) > 80:
        return None
    for regex in _REGEXES:
        match = regex.fullmatch(pattern)
        if match and all(match[part].lower() in MONTHS for part in regex.groupindex.keys() & {"name", "until"}):
            return match
    return None
