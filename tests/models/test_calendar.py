from dataclasses import make_dataclass

import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter

from tempocast.models.data.calendar import Calendar

FREQUENCIES = ["10s", "15min", "h", "D", "3D", "B", "W-MON", "W-SUN", "2W-FRI", "MS", "ME", "6MS", "QS", "QS-FEB", "QE"]
FREQUENCIES += ["YS", "YS-APR", "YE", "YE-MAR", "5YS", "SMS", "SME"]


@pytest.mark.parametrize("freq", FREQUENCIES)
@pytest.mark.parametrize("timezone", [None, "Europe/Berlin", "Asia/Kolkata"])
@pytest.mark.parametrize("start", ["1969-11-20", "2024-03-30 09:30"])
def test_a_grid_is_the_one_that_pandas_steps_through(freq, timezone, start):
    expected = pd.date_range(start, periods=30, freq=freq, tz=timezone, unit="s")
    calendar = Calendar(freq, timezone).through(expected[7])
    positions = calendar.positions(expected)
    assert np.diff(positions).tolist() == [1] * 29
    assert calendar.times(positions).equals(expected)
    assert calendar.on_grid(expected).all()
    assert not calendar.on_grid(expected + pd.Timedelta(seconds=1)).any()
    assert calendar == Calendar(freq, timezone).through(expected[20])


@pytest.mark.parametrize(
    ("freq", "time", "label"),
    [
        ("h", "2024-05-15 10:59", "2024-05-15T10:00:00"),
        ("B", "2024-05-19", "2024-05-17"),
        ("B", "1950-05-21", "1950-05-19"),
        ("W", "2024-05-13 08:00", "2024-05-19"),
        ("W-MON", "2024-05-19 23:00", "2024-05-13"),
        ("ME", "2024-02-01", "2024-02-29"),
        ("QS", "2024-06-30", "2024-04-01"),
        ("YE-MAR", "2024-04-01", "2025-03-31"),
        ("YS", "1209-07-01", "1209-01-01"),
    ],
)
def test_a_time_belongs_to_the_period_that_holds_it(freq, time, label):
    calendar = Calendar(freq)
    assert calendar.labels(calendar.positions([time])) == [label]


def test_labels_tell_the_repeated_autumn_hours_apart():
    calendar = Calendar("h", "Europe/Berlin")
    start = calendar.positions(["2024-10-27 01:00"])[0]
    assert calendar.labels(range(start + 1, start + 3)) == ["2024-10-27T02:00:00+02:00", "2024-10-27T02:00:00+01:00"]


def test_a_late_day_of_the_month_falls_back_in_february():
    calendar = Calendar("MS").through(pd.Timestamp("2023-01-30"))
    start = calendar.positions(["2023-01-30"])[0]
    assert calendar.labels(range(start, start + 3)) == ["2023-01-30", "2023-02-28", "2023-03-30"]


def test_a_six_day_week_skips_sundays():
    calendar = Calendar("B", workdays="1111110")
    assert calendar.labels(calendar.positions(["2024-05-18"]) + 1) == ["2024-05-20"]
    assert calendar.step_seconds == 86_400 * 7 / 6


@pytest.mark.parametrize(
    ("typed", "alias"),
    [("H", "h"), ("60T", "h"), ("15m", "15min"), ("3M", "3MS"), ("monthly", "MS"), ("W", "W-SUN"), ("A", "YS-JAN")],
)
def test_frequencies_are_taken_as_people_type_them(typed, alias):
    assert Calendar(typed) == Calendar(alias)
    assert Calendar(typed).freq == alias


@pytest.mark.parametrize("typed", ["", "0D", "-1h", "fortnite", "D-MON", "W-JAN"])
def test_an_unknown_frequency_is_refused_with_the_choices(typed):
    with pytest.raises(ValueError, match="not a frequency"):
        Calendar(typed)


@pytest.mark.parametrize(
    ("freq", "words"),
    [("MS", "63 months"), ("h", "2 days 15 hours"), ("B", "63 business days"), ("2W", "126 weeks"), ("YE", "63 years")],
)
def test_a_span_is_told_in_calendar_time(freq, words):
    assert Calendar(freq).span(63) == words


def test_a_calendar_survives_json():
    calendar = Calendar("2W", "Asia/Tokyo").through(pd.Timestamp("2024-05-15 09:00"))
    adapter = TypeAdapter(Calendar)
    assert {adapter.validate_json(adapter.dump_json(calendar))} == {calendar}


def test_the_stored_key_holds_only_what_differs_from_the_defaults():
    assert Calendar("daily").key == '{"freq":"D"}'
    assert Calendar("B", "Asia/Tokyo", 1, 2, 3, "1111110", 16).key == (
        '{"day":3,"freq":"B","phase":1,"second_day":16,"time_of_day":2,"timezone":"Asia/Tokyo","workdays":"1111110"}'
    )
    later = make_dataclass("Later", [("fiscal", bool, False)], bases=(Calendar,), frozen=True)
    assert later("D").key == Calendar("D").key != later("D", fiscal=True).key
