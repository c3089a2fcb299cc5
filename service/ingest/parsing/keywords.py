"""Keywords that reveal the role of a column or a row, in the languages that downloads most often come in."""

import re
import unicodedata
from functools import lru_cache

_MONTH_NAMES = [
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février fevrier febrero febbraio fevereiro februari",
    "march märz maerz mrz mars marzo março maart mrt marts",
    "april avril abril aprile",
    "may mai mayo maggio maio mei maj",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août aout agosto augustus augusti",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre decembre diciembre dicembre dezembro desember",
]
# Any start of a name of three letters or more. French "jui" fits two months, and nobody writes it.
MONTHS = {
    name[:length]: number
    for number, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in range(3, len(name) + 1)
    if name[:length] != "jui"
}


WEEKDAY = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}|mo|di|mi|do|fr|sa|so|(?:diens|donners|frei|sams|sonn)tag|mittwoch"
    r"|(?:lun|mar|mercre|jeu|vendre|same)di|dimanche|lunes|martes|miércoles|jueves|viernes|sábado|domingo"
    r"|[月火水木金土日](?:曜日?)?)"
)


def _set(*lines: str) -> set[str]:
    return {word.replace("_", " ") for line in lines for word in line.split()}


TIME_PARTS = {
    "year": _set("year yr yyyy yy jahr annee ano anno jaar ar rok vuosi 年"),
    "quarter": _set("quarter qtr quartal trimestre kwartaal kvartal 四半期"),
    "month": _set("month mon mo mm monat mois mes mese maand manad maned period 月"),
    "week": _set("week wk isoweek kw woche semaine semana 週"),
    "day": _set("day dy dd tag jour dia giorno dag 日"),
    "day of year": _set("doy day_of_year dayofyear yday"),
    "hour": _set("hour hr hh stunde heure hora 時"),
    "minute": _set("minute min mn 分"),
}
TIME_WORDS = _set(
    "ds dt t date time datetime timestamp ts epoch unix datum zeit uhrzeit periode periodo fecha data dato zeitraum",
    "yearweek yyyymm yyyymmdd 日付 年月日 年月 日時 年月日時 年度 時点 時刻",
).union(*(TIME_PARTS[part] - {"mm", "mo", "kw"} for part in ("year", "quarter", "month", "week", "day")))

ID_WORDS = _set(
    "id sku store shop item product article dept department station stations site series ticker symbol country region",
    "stn city geo location sensor meter device branch filiale artikel produkt land magasin produit tienda",
    "店舗 商品 地点",
)
GROUP_WORDS = _set("region country dept department")  # ids that may come to hold several of another id
ID_SUFFIXES = _set("code no nr nbr number key name")
TRANSACTION_WORDS = _set("order invoice transaction receipt row line record")
CUSTOMER_WORDS = _set("customer client user member card billing shipping payment")  # of an order, not of a series
ROW_NUMBER_WORDS = _set("id no nr row rownames unnamed index index_level")
TARGET_WORDS = _set("y target value values obs_value observation_value data_value wert valeur valor 値")
COVARIATE_WORDS = _set(
    "price preis prix precio promo promotion onpromotion discount holiday deal open high low close volume"
)
ANNOTATION_WORDS = _set("flag flags quality status attributes footnote footnotes note notes comment comments cd")
METADATA_WORDS = _set(
    "latitude longitude lat lon long lng elevation altitude alt alti timezone coordinate",
    "decimal decimals unit_mult base_per fips zip postcode",
)
CALENDAR_WORDS = _set("year yr month mnth week weekday day_of_week dayofweek quarter period decimal_date jahr monat")
_NOTE_WORDS = _set(
    "source sources quelle note notes copyright stand exported generated printed updated page version unit units base",
    "count rows records min max minimum maximum median avg std ytd latitude longitude lat lon elevation weight id code",
    "factor factors transform multiplier scale",
)

FOOTNOTE = r"[*†‡#]+|[¹²³⁴⁵]\)|\s\(?\d\)|\s?\([A-Za-z]{1,2}\)|\s?\[(?:[A-Za-z]{1,2}|(?:note )?\d\d?)\]|\s?[pPrReE]"
NOTE_MARK = re.compile(r"^[#*©†(\[※]|:(\s|$)|：|^\d\d?\)")
TOTAL = re.compile(
    r"\b(((grand|sub)[ -]?)?totals?|sum|summe|gesamt\w*|insgesamt|totale?|totaal|average|mean|annual"
    r"|合計|総計|小計|計|平均)\b",
    re.IGNORECASE,
)


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """The words of a column's name, without case, accents, digits or a unit in brackets."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"(?<=.)[(\[（].*", "", name[:200]))
    plain = "".join(char for char in unicodedata.normalize("NFKD", name) if not unicodedata.combining(char))
    return tuple(re.findall(r"[^\W\d_]+", plain.casefold()))


def normalised_name(name: str) -> str:
    """A column's name as its `words`, joined by spaces."""
    return " ".join(words(name))


def is_note(text: str) -> bool:
    """Whether a row that begins with this text is a note about the table."""
    return bool(NOTE_MARK.search(text)) or len(words(text)) > 3 or not _NOTE_WORDS.isdisjoint(words(text))


def is_time_name(name: str) -> bool:
    return not TIME_WORDS.isdisjoint(words(name))


def is_id_name(name: str) -> bool:
    """Such as "Store", "item_nbr" or "Lineitem sku", but not "Order id" or "Store sales"."""
    said = words(name)
    stem = said[:-1] if len(said) > 1 and said[-1] in ID_SUFFIXES else said
    return bool(stem) and stem[-1] in ID_WORDS and (TRANSACTION_WORDS | CUSTOMER_WORDS).isdisjoint(said)
