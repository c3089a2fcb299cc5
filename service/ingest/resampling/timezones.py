"""Localising parsed times to a time zone, which is given, stored, or inferred from their UTC offsets."""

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
from tempocast.service.ingest.context import ReadContext
from tempocast.service.ingest.errors import IngestError
from tempocast.service.ingest.parsing.datetimes import NO_OFFSET, Precision
from tempocast.service.ingest.structure.timed_rows import TimedRows
from tempocast.service.ingest.table.codes import Codes, renumber, sorted_unique

# Many zones share their offsets. These are tried first, so that the answer names a familiar one.
_COMMON_ZONES = [
    *("Europe/Berlin", "Europe/London", "Europe/Helsinki", "America/New_York", "America/Chicago", "America/Denver"),
    *("America/Los_Angeles", "America/Halifax", "Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland"),
]


@dataclass(frozen=True)
class ZonedTimes:
    """Row i is at `times[codes[i]]`. Unlike local times, these tell apart the two 02:30s when clocks go back."""

    times: pd.DatetimeIndex
    codes: Codes
    zone: str | None

    @property
    def local(self) -> Integers:
        return epoch_seconds(self.times.tz_localize(None))


def epoch_seconds(times: pd.DatetimeIndex) -> Integers:
    return (times.tz_convert(None) if times.tz else times).values.astype("datetime64[s]", copy=False).view(np.int64)


def as_times(values: Integers) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(values.view("datetime64[s]"), copy=False)


def parse_zone(name: str) -> str:
    """The canonical spelling of a zone's name or offset. A + in a URL arrives as a space."""
    if match := re.fullmatch(r"(?:UTC|GMT)?([-+ ])(1[0-4]|0?\d)(?::?([0-5]\d))?", name):
        return offset_text((int(match[2]) * 60 + int(match[3] or 0)) * (-60 if match[1] == "-" else 60))
    if zone := _zones().get(name.strip().lower()):
        return zone
    raise IngestError(f"{quoted([name])} is not a time zone like Europe/Berlin or +02:00.", option="timezone")


def localise_times(data: TimedRows, series: Codes, context: ReadContext) -> ZonedTimes:
    parsed, schema = data.parsed, context.append_to
    offset = np.zeros_like(parsed.offset) if parsed.epoch else parsed.offset
    has_offset = offset != NO_OFFSET
    zone = schema.calendar.timezone if schema else _infer_zone(data, context)
    if zone is None:
        return ZonedTimes(as_times(parsed.local), data.codes, None)
    if schema and not schema.calendar.subdaily and zone[0] in "+-" and not schema.options.aggregate:
        has_offset &= (
            parsed.local % DAY != schema.calendar.time_of_day
        )  # a winter's offset must not refuse summer's days
    instants, codes = parsed.local - offset, data.codes
    if not has_offset.all():
        early, late = (_localise(parsed.local, zone, summer) for summer in (True, False))
        skipped = ~has_offset & (parsed.precision == Precision.CLOCK) & (parsed.local % DAY != 0)
        skipped &= epoch_seconds(early.tz_localize(None)) != parsed.local
        if skipped.any() and np.median(np.diff(sorted_unique(parsed.local), append=parsed.local.max() + 1)) < DAY:
            problem = f"does not exist in {zone}, where the clocks skipped it. Give the zone that the times are in."
            raise data.table.cell_error(data.time, data.row_of(skipped), problem, option="timezone")
        instants = np.where(has_offset, instants, epoch_seconds(early))
        if (repeated := np.flatnonzero(~has_offset & (early != late))).size:
            codes, used = renumber(_split_repeated_times(data, series, repeated), len(instants) + len(repeated))
            instants = np.concatenate([instants, epoch_seconds(late)[repeated]])[used]
    return ZonedTimes(as_times(instants).tz_localize("UTC").tz_convert(zone), codes, zone)


def _infer_zone(data: TimedRows, context: ReadContext) -> str | None:
    if name := context.options.timezone or data.table.source.timezone:
        return parse_zone(name)
    parsed = data.parsed
    if parsed.epoch:
        context.notes.append("Times counted from 1970 were read as UTC; timezone gives them a local clock.")
    has_offset = parsed.offset != NO_OFFSET
    if not has_offset.any():
        return None
    if not has_offset.all():
        problem = "has no offset, though other times have one. Add it, or give the timezone."
        raise data.table.cell_error(data.time, data.row_of(~has_offset), problem, option="timezone")
    instants = parsed.local - parsed.offset
    stored = context.previous.calendar.timezone if context.previous else None
    if stored and _fits(stored, instants, parsed.offset):
        return stored
    if np.ptp(parsed.offset) == 0:
        return offset_text(int(parsed.offset[0])) if parsed.offset[0] else "UTC"
    probe = datetime.fromtimestamp(int(instants[0]), UTC)
    for zone in [*_COMMON_ZONES, *_zones().values()]:
        first_fits = probe.astimezone(zoneinfo.ZoneInfo(zone)).replace(tzinfo=UTC).timestamp() == parsed.local[0]
        if first_fits and _fits(zone, instants, parsed.offset):
            context.notes.append(f"The offsets change as they do in {zone}; timezone names another zone.")
            return zone
    context.notes.append("The offsets fit no one zone, so the times were converted to UTC.")
    return "UTC"


def _fits(zone: str, instants: Integers, offsets: Codes) -> bool:
    local = epoch_seconds(as_times(instants).tz_localize("UTC").tz_convert(zone).tz_localize(None))
    return bool((local - instants == offsets).all())


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in sorted(zoneinfo.available_timezones() - {"localtime"})}


def _localise(local: Integers, zone: str, summer: bool) -> pd.DatetimeIndex:
    return as_times(local).tz_localize(zone, ambiguous=np.full(len(local), summer), nonexistent="shift_forward")


def _split_repeated_times(data: TimedRows, series: Codes, repeated: Integers) -> Codes:
    """New codes in which a series' second row at an ambiguous local time gets the later instant."""
    codes, local = data.codes.astype(np.int32), data.parsed.local
    rows = np.flatnonzero(np.isin(codes, repeated))
    newest_first = np.sign(np.diff(local[codes[:100_000]])).sum() < 0
    passes = pd.DataFrame({"series": series[rows], "time": local[codes[rows]]})
    later = rows[passes.duplicated(keep="last" if newest_first else "first").to_numpy()]
    codes[later] = len(local) + np.searchsorted(repeated, codes[later])
    return codes
