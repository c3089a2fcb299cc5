"""A schedule's settings, and the next time that its cron expression fires."""

from datetime import UTC, datetime
from functools import cache
from typing import Self
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

_zones = cache(available_timezones)


class ScheduleSpec(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={"examples": [{"cron": "0 3 * * *", "timezone": "Europe/Berlin"}, {"after_rows": 500}]},
    )

    cron: str | None = Field(
        None, max_length=200, description="Minute, hour, day, month and weekday; a sixth, first, is seconds."
    )
    timezone: str = Field("UTC", description="Of `cron`.")
    after_rows: int | None = Field(None, ge=1, lt=2**53, description="Instead of `cron`: so many new values of y.")
    paused: bool = False

    @field_validator("cron")
    @classmethod
    def _is_cron(cls, cron: str | None) -> str | None:
        try:
            if cron is not None and next(CronSim(cron, datetime.now(UTC)), None) is None:
                raise ValueError(f"{cron!r} never fires. Check its day and month")
        except CronSimError as error:
            raise ValueError(f"{error}. Write minute, hour, day, month and weekday, such as '0 3 * * MON'") from None
        return cron

    @field_validator("timezone")
    @classmethod
    def _is_zone(cls, timezone: str) -> str:
        if timezone not in _zones():
            raise ValueError("not a time zone. Write one such as 'Europe/Berlin' or 'UTC'")
        return timezone

    @model_validator(mode="after")
    def _has_one_trigger(self) -> Self:
        if (self.cron is None) == (self.after_rows is None):
            raise ValueError("give either `cron` or `after_rows`")
        return self


def next_run(cron: str, timezone: str, after: float) -> float | None:
    # cronsim minds clock changes only with five fields, so it finds the minute and the seconds are added here.
    start = datetime.fromtimestamp(after - 60, ZoneInfo(timezone))
    minutes, seconds = CronSim(" ".join(cron.split()[-5:]), start), sorted(CronSim(cron, start).seconds)
    # In the hour that autumn repeats, it can give an instant that has passed.
    instants = (minute.timestamp() + second for minute in minutes for second in seconds)
    return next((instant for instant in instants if instant > after), None)
