"""The dates of single holidays: those of a region, or those that are kept in many countries."""

import re
import warnings
from collections.abc import Callable, Collection
from datetime import date, timedelta
from functools import lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from dateutil.easter import EASTER_ORTHODOX, easter
from dateutil.relativedelta import MO, SU, TH, relativedelta, weekday

from tempocast.models.data.calendar import Calendar
from tempocast.models.data.seasonality import DAY, by_blocks, local_times
from tempocast.models.data.series import Floats, Integers
from tempocast.models.errors import ModelError

if TYPE_CHECKING:
    from holidays import HolidayBase

AUTO, NONE = "auto", "none"
EVERY = "every public holiday"  # of a region, as one term
YEARS = range(1900, 2101)

Rule = Callable[[int], list[date]]


class HolidayTerm(NamedTuple):
    """Some days around a holiday, which share one effect."""

    name: str
    first: int = 0  # days after it
    last: int = 0


def _fixed(month: int, day: int) -> Rule:
    return lambda year: [date(year, month, day)]


def _nth(month: int, day: weekday, later: int = 0) -> Rule:
    start = relativedelta(month=month, day=31 if (day.n or 1) < 0 else 1, weekday=day)
    return lambda year: [date(year, 1, 1) + start + timedelta(later)]


def _after_easter(days: int) -> Rule:
    return lambda year: [easter(year) + timedelta(days)]


def _lunar(region: str, name: str) -> Rule:
    def dates(year: int) -> list[date]:
        named = by_name(region, year).items()
        return _first_days({day for each, found in named if each.startswith(name) for day in found}, 20)

    return dates


def _first_days(days: Collection[date], apart: int) -> list[date]:
    """Of a holiday that lasts several. Their number changes from year to year, so terms count from the first."""
    return sorted(day for day in days if not any(timedelta(0) < day - other < timedelta(apart) for other in days))


_DATES = (
    "01-02 01-06 01-26 02-14 03-08 04-25 05-01 05-03 05-05 05-08 05-09 06-24 07-01 07-04 07-14 08-15 "
    "10-01 10-03 10-12 10-31 11-01 11-11 12-08"
)
MOVING: dict[str, Rule] = {
    "Easter": _after_easter(0),
    "Lunar New Year": _lunar("SG", "Chinese New Year"),
    "Eid al-Fitr": _lunar("SG", "Eid al-Fitr"),
    "Eid al-Adha": _lunar("SG", "Eid al-Adha"),
    "Diwali": _lunar("SG", "Diwali"),
}
# These change so much, in so many places, that one year's evidence can be enough.
MAJOR: dict[str, Rule] = {
    "New Year's Day": _fixed(1, 1),
    "Christmas Eve": _fixed(12, 24),
    "Christmas Day": _fixed(12, 25),
    "26 December": _fixed(12, 26),
    "New Year's Eve": _fixed(12, 31),
    "Good Friday": _after_easter(-2),
    "Easter": MOVING["Easter"],
    "Easter Monday": _after_easter(1),
    "the fourth Thursday of November": _nth(11, TH(4)),
    "Black Friday": _nth(11, TH(4), 1),
    "Lunar New Year": MOVING["Lunar New Year"],
}
COMMON: dict[str, Rule] = {
    **MAJOR,
    **MOVING,
    **{
        f"{(day := date.fromisoformat(f'2000-{each}')).day} {day:%B}": _fixed(day.month, day.day)
        for each in _DATES.split()
    },
    "Shrove Tuesday": _after_easter(-47),
    "Ascension Day": _after_easter(39),
    "Whit Monday": _after_easter(50),
    "Corpus Christi": _after_easter(60),
    "Orthodox Easter": lambda year: [easter(year, EASTER_ORTHODOX)],
    "the Mid-Autumn Festival": _lunar("CN", "Mid-Autumn Festival"),
    "the third Monday of January": _nth(1, MO(3)),
    "the third Monday of February": _nth(2, MO(3)),
    "the first Monday of May": _nth(5, MO(1)),
    "the second Sunday of May": _nth(5, SU(2)),
    "the last Monday of May": _nth(5, MO(-1)),
    "the first Monday of August": _nth(8, MO(1)),
    "the last Monday of August": _nth(8, MO(-1)),
    "the first Monday of September": _nth(9, MO(1)),
    "the second Monday of October": _nth(10, MO(2)),
    "Cyber Monday": _nth(11, TH(4), 4),
}


def region_calendar(region: str, years: range) -> "HolidayBase":
    import holidays  # slow to import

    country, _, subdivision = region.partition("-")
    try:
        empty = holidays.country_holidays(country.upper())
        spellings = {name.upper(): name for name in (*empty.subdivisions_aliases, *empty.subdivisions)}
        language = "en_US" if "en_US" in empty.supported_languages else None  # or the names would follow the locale
        subdiv = spellings.get(subdivision.upper(), subdivision) or None
        return holidays.country_holidays(country.upper(), subdiv=subdiv, years=years, language=language)
    except (NotImplementedError, TypeError):  # the second for names of the package's own constants, such as MON
        raise ModelError(f'`holidays`: {region!r} is no known ISO 3166 code, such as "JP" or "US-CA".') from None


@lru_cache(maxsize=2048)
def by_name(region: str, year: int) -> dict[str, list[date]]:
    """Empty for a year that the `holidays` package does not cover in full, which it says by a warning."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        found = region_calendar(region, range(year, year + 1))
    named: dict[str, list[date]] = {}
    for day in found if not any(each.category is UserWarning for each in caught) else ():
        for name in [*found.get_list(day), EVERY]:
            named.setdefault(re.sub(r" \((estimated|substituted from [^)]*)\)", "", name), []).append(day)
    return named


def dates_of(source: str, name: str, year: int) -> list[date]:
    """`source` is AUTO or a region."""
    if year not in YEARS:
        return []
    if source == AUTO:
        return COMMON[name](year)
    days = by_name(source, year).get(name, [])
    return days if name == EVERY else _first_days(days, 2)


def years_of(calendar: Calendar, first: int, last: int) -> range:
    early, late = local_times(calendar, np.array([first, last])).astype("datetime64[Y]").astype(int) + 1970
    return range(early, late + 1)


def inputs(calendar: Calendar, source: str, terms: tuple[HolidayTerm, ...], positions: Integers) -> Floats:
    """(position, term), from a cache."""
    return by_blocks(partial(_block, calendar, source, terms), positions, len(terms))


@lru_cache(maxsize=256)
def _block(calendar: Calendar, source: str, terms: tuple[HolidayTerm, ...], first: int, stop: int) -> Floats:
    return shares(calendar, source, terms, np.arange(first, stop))


def shares(calendar: Calendar, source: str, terms: tuple[HolidayTerm, ...], positions: Integers) -> Floats:
    """The indicators, with a day shared among its most specific terms: a shop closes once, whatever coincides."""
    found = indicators(calendar, source, terms, positions)
    if calendar.step_seconds < 2 * DAY:
        ranks = found * [3 if term.name != EVERY else 1 if term.first else 2 for term in terms]
        found *= ranks == ranks.max(axis=1, keepdims=True)
        found /= found.sum(axis=1, keepdims=True).clip(1)
    return found


def indicators(calendar: Calendar, source: str, terms: tuple[HolidayTerm, ...], positions: Integers) -> Floats:
    """(position, term) for rising positions: one on the term's days or, in longer periods, the share of them."""
    years = years_of(calendar, int(positions[0]), int(positions[-1]))
    days = local_times(calendar, positions).astype("datetime64[D]")
    columns = np.zeros((len(positions), len(terms)))
    for column, (name, first, last) in zip(columns.T, terms, strict=True):
        found = [day for year in range(years[0] - 1, years[-1] + 2) for day in dates_of(source, name, year)]
        dates = np.add.outer(np.array(found, "datetime64[D]"), np.arange(first, last + 1)).ravel()
        if calendar.step_seconds < 2 * DAY:
            column[:] = np.isin(days, dates)
        elif found:
            periods = np.sort(calendar.positions(dates.astype("datetime64[s]")))
            counts = np.searchsorted(periods, positions, "right") - np.searchsorted(periods, positions)
            column[:] = counts / (last - first + 1)
    return columns
