"""Written times -> instants, in a zone that is given, stored, or told by the offsets."""

import re
import zoneinfo
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache

import numpy as np
import pandas as pd

from tempocast.models.data.calendar import DAY, offset_text
from tempocast.models.data.series import Integers
from tempocast.service.errors import quoted
from tempocast.service.ingest.context import Context
from tempocast.service.ingest.errors import IngestError
from tempocast.service.ingest.parsing.datetimes import NO_OFFSET, Precision
from tempocast.service.ingest.structure.timed_rows import Body
from tempocast.service.ingest.table.codes import Codes, ascending, renumbered

# Many zones share their offsets. These are tried first, so that the answer names a familiar one.
_FAMILIAR = [
    *("Europe/Berlin", "Europe/London", "Europe/Helsinki", "America/New_York", "America/Chicago", "America/Denver"),
    *("America/Los_Angeles", "America/Halifax", "Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland"),
]


@dataclass(frozen=True)
class Timeline:
    """Row i is at `times[codes[i]]`. Unlike the stamps, these tell the two 02:30s of an autumn night apart."""

    times: pd.DatetimeIndex
    codes: Codes
    zone: str | None

    @property
    def wall(self) -> Integers:
        return seconds(self.times.tz_localize(None))


def seconds(times: pd.DatetimeIndex) -> Integers:
    return (times.tz_convert(None) if times.tz else times).values.astype("datetime64[s]", copy=False).view(np.int64)


def as_times(values: Integers) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(values.view("datetime64[s]"), copy=False)


def known_zone(name: str) -> str:
    """The zone's proper spelling. A + in a URL arrives as a space."""
    if match := re.fullmatch(r"(?:UTC|GMT)?([-+ ])(1[0-4]|0?\d)(?::?([0-5]\d))?", name):
        return offset_text((int(match[2]) * 60 + int(match[3] or 0)) * (-60 if match[1] == "-" else 60))
    if zone := _zones().get(name.strip().lower()):
        return zone
    raise IngestError(f"{quoted([name])} is not a time zone like Europe/Berlin or +02:00.", option="timezone")


def place_in_time(body: Body, series: Codes, context: Context) -> Timeline:
    stamps, schema = body.stamps, context.extended
    offset = np.zeros_like(stamps.offset) if stamps.epoch else stamps.offset
    written = offset != NO_OFFSET
    zone = schema.calendar.timezone if schema else _zone(body, context)
    if zone is None:
        return Timeline(as_times(stamps.wall), body.codes, None)
    if schema and not schema.calendar.subdaily and zone[0] in "+-" and not schema.options.aggregate:
        written &= stamps.wall % DAY != schema.calendar.time_of_day  # a winter's offset must not refuse summer's days
    instants, codes = stamps.wall - offset, body.codes
    if not written.all():
        early, late = (_localized(stamps.wall, zone, summer) for summer in (True, False))
        skipped = ~written & (stamps.precision == Precision.CLOCK) & (stamps.wall % DAY != 0)
        skipped &= seconds(early.tz_localize(None)) != stamps.wall
        if skipped.any() and np.median(np.diff(ascending(stamps.wall), append=stamps.wall.max() + 1)) < DAY:
            problem = f"does not exist in {zone}, where the clocks skipped it. Give the zone that the times are in."
            raise body.table.bad_cell(body.time, body.row_of(skipped), problem, option="timezone")
        instants = np.where(written, instants, seconds(early))
        if (repeated := np.flatnonzero(~written & (early != late))).size:
            codes, used = renumbered(_second_passes(body, series, repeated), len(instants) + len(repeated))
            instants = np.concatenate([instants, seconds(late)[repeated]])[used]
    return Timeline(as_times(instants).tz_localize("UTC").tz_convert(zone), codes, zone)


def _zone(body: Body, context: Context) -> str | None:
    if name := context.options.timezone or body.table.origin.timezone:
        return known_zone(name)
    stamps = body.stamps
    if stamps.epoch:
        context.notes.append("Times counted from 1970 were read as UTC; timezone gives them a local clock.")
    written = stamps.offset != NO_OFFSET
    if not written.any():
        return None
    if not written.all():
        problem = "has no offset, though other times have one. Add it, or give the timezone."
        raise body.table.bad_cell(body.time, body.row_of(~written), problem, option="timezone")
    instants = stamps.wall - stamps.offset
    stored = context.earlier.calendar.timezone if context.earlier else None
    if stored and _fits(stored, instants, stamps.offset):
        return stored
    if np.ptp(stamps.offset) == 0:
        return offset_text(int(stamps.offset[0])) if stamps.offset[0] else "UTC"
    probe = datetime.fromtimestamp(int(instants[0]), UTC)
    for zone in [*_FAMILIAR, *_zones().values()]:
        first_fits = probe.astimezone(zoneinfo.ZoneInfo(zone)).replace(tzinfo=UTC).timestamp() == stamps.wall[0]
        if first_fits and _fits(zone, instants, stamps.offset):
            context.notes.append(f"The offsets change as they do in {zone}; timezone names another zone.")
            return zone
    context.notes.append("The offsets fit no one zone, so the times were converted to UTC.")
    return "UTC"


def _fits(zone: str, instants: Integers, offsets: Codes) -> bool:
    wall = seconds(as_times(instants).tz_localize("UTC").tz_convert(zone).tz_localize(None))
    return bool((wall - instants == offsets).all())


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in sorted(zoneinfo.available_timezones() - {"localtime"})}


def _localized(wall: Integers, zone: str, summer: bool) -> pd.DatetimeIndex:
    return as_times(wall).tz_localize(zone, ambiguous=np.full(len(wall), summer), nonexistent="shift_forward")


def _second_passes(body: Body, series: Codes, repeated: Integers) -> Codes:
    """Codes in which a series' later row at a repeated time has a time of its own."""
    codes, wall = body.codes.astype(np.int32), body.stamps.wall
    rows = np.flatnonzero(np.isin(codes, repeated))
    newest_first = np.sign(np.diff(wall[codes[:100_000]])).sum() < 0
    passes = pd.DataFrame({"series": series[rows], "time": wall[codes[rows]]})
    later = rows[passes.duplicated(keep="last" if newest_first else "first").to_numpy()]
    codes[later] = len(wall) + np.searchsorted(repeated, codes[later])
    return codes
