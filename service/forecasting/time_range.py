"""The `from` and `to` parameters, as ISO 8601 or epoch milliseconds."""

import re
from datetime import UTC, datetime, time, timedelta
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from tempocast.models.data.calendar import Calendar
from tempocast.service.errors import ServiceError

OPEN = 2**62
_MILLISECONDS = re.compile(r"0|-?\d{11,14}")  # fewer digits would be seconds, or a date
_BARE_DATE = re.compile(r"\d{4}-?\d\d-?\d\d")


def _instant(text: str) -> datetime:
    try:
        if _MILLISECONDS.fullmatch(text):
            found = datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=int(text))
        else:
            found = datetime.fromisoformat(re.sub(r"(:\d\d(?:\.\d+)?) (?=\d)", r"\1+", text))  # a URL turns + to space
        if 1 < found.year < 9999 and not (text.isdigit() and len(text) in (9, 10)):
            return found
    except (ValueError, OverflowError):
        pass
    raise ValueError("not a time. Write 2026-03-01, 2026-03-01T06:00:00Z, or milliseconds (not seconds) since 1970")


def _last_instant(text: str) -> datetime:
    """A date stands for all of its day."""
    return datetime.combine(_instant(text), time(23, 59, 59)) if _BARE_DATE.fullmatch(text) else _instant(text)


def _checked(text: str) -> str:
    _instant(text)
    return text


def _as_text(value: object) -> object:
    return str(value) if isinstance(value, int) else value  # in JSON, milliseconds are a number


Time = Annotated[str, Field(max_length=40), BeforeValidator(_as_text), AfterValidator(_checked)]


class TimeRange(BaseModel):
    start: Time | None = Field(None, alias="from", description="The first time: ISO 8601, or epoch milliseconds.")
    end: Time | None = Field(None, alias="to", description="The last time. A date stands for all of its day.")

    def positions(self, calendar: Calendar) -> range:
        """The periods that the range touches."""
        first, last = -OPEN, OPEN
        if self.start:
            first = int(calendar.positions([_instant(self.start)])[0])
        if self.end:
            last = int(calendar.positions([_last_instant(self.end)])[0])
        if first > last:
            raise ServiceError(f"`from` ({self.start}) is after `to` ({self.end}).")
        return range(first, last + 1)

    def rows(self, calendar: Calendar) -> range:
        """The periods whose own times, as an export shows them, lie within the range."""
        touched = self.positions(calendar)
        first, last = touched[0], touched[-1]
        if self.start:
            first += _seconds_after(calendar, first, _instant(self.start)) < 0
        if self.end:
            last -= _seconds_after(calendar, last, _last_instant(self.end)) > 0
        return range(first, last + 1)


def _seconds_after(calendar: Calendar, position: int, instant: datetime) -> float:
    """From an instant to a period's time. One without a zone is read on the calendar's clock."""
    label = datetime.fromisoformat(calendar.labels([position])[0])
    if label.tzinfo is None or instant.tzinfo is None:
        label, instant = label.replace(tzinfo=None), instant.replace(tzinfo=None)
    return (label - instant).total_seconds()
