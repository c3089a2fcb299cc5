from datetime import date

import numpy as np
import pytest
from made_up import DAILY, forecast, plain, settings, untuned

from tempocast.models.data import events, holidays
from tempocast.models.data.calendar import Calendar
from tempocast.models.data.holidays import HolidayTerm
from tempocast.models.data.series import Column, Panel, Series
from tempocast.models.errors import ModelError
from tempocast.models.sizing.defaults import plan
from tempocast.models.training.train import train


def at(calendar, *times):
    return calendar.positions(list(times))


def test_an_event_marks_its_day_and_those_around_it():
    on, ahead, past = events.inputs(DAILY, (("2024-07-04",),), at(DAILY, "2024-07-01") + np.arange(7)).T.tolist()
    assert (on, ahead, past) == ([0, 0, 0, 1, 0, 0, 0], [0, 0.5, 1, 0, 0, 0, 0], [0, 0, 0, 0, 1, 0.5, 0])


def test_a_holiday_marks_its_day_or_one_beside_it():
    terms = tuple(HolidayTerm("Independence Day", day, day) for day in (0, -1, 2))
    marks = holidays.inputs(DAILY, "US", terms, at(DAILY, "2024-07-01") + np.arange(7))
    assert marks.T.tolist() == np.eye(7)[[3, 2, 5]].tolist()


def test_hours_follow_the_local_date_and_months_count_days():
    tokyo = Calendar("h", "Asia/Tokyo")
    midnight = at(tokyo, "2023-12-31 23:00", "2024-01-01 00:00")
    assert holidays.inputs(tokyo, "JP", (HolidayTerm(holidays.EVERY),), midnight)[:, 0].tolist() == [0, 1]
    assert events.inputs(tokyo, (("2024-01-01",),), midnight)[:, 0].tolist() == [0, 1]
    months = Calendar("ME")
    spring = at(months, "2024-03-31", "2024-04-30")
    assert events.inputs(months, (("2024-03-30/2024-04-03",),), spring).tolist() == [[2, 3, 0], [3, 0, 2]]
    assert holidays.inputs(months, "auto", (HolidayTerm("Easter", -1, 2),), spring).tolist() == [[0.5], [0.5]]


def test_a_model_learns_the_dip_of_a_holiday():
    positions = np.arange(at(DAILY, "2021-01-01")[0], at(DAILY, "2024-07-01")[0])
    closed = np.isin(positions, at(DAILY, *map(date.isoformat, holidays.region_calendar("US", range(2021, 2025)))))
    shop = plain(np.random.default_rng(0).normal(100, 3, len(positions)) - 60 * closed, start=int(positions[0]))
    means = forecast(train(Panel(DAILY, (), [shop]), untuned(holidays="US", seasons=(7,))), [shop]).mean[0]
    assert means == pytest.approx([100, 100, 100, 40, 100, 100, 100], abs=15)


@pytest.mark.parametrize("flag", [Column("out"), Column("out", ("no", "yes"))])
def test_excluded_values_are_gaps(flag):
    y, out = np.random.default_rng(0).normal(100, 3, 90), np.arange(90) % 10 == 9
    shop = Series(int(at(DAILY, "2024-01-01")[0]), np.where(out, 0, y), out[:, None] * 1.0)
    shop.y[31:60] = 500
    model = train(Panel(DAILY, (flag,), [shop]), untuned(exclude=("out", "2024-02-01/2024-02-29")))
    aligned = model.signature.align(shop, (flag,))
    assert np.isnan(aligned.y).tolist() == (shop.y != y).tolist()
    assert model.forecast([aligned], [shop.origin]).mean[0] == pytest.approx([100] * 7, abs=4)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"holidays": "Atlantis"}, "ISO 3166"),
        ({"holidays": "MON"}, "ISO 3166"),
        ({"exclude": ["spring"]}, "`exclude` names"),
        ({"exclude": ["2020-05-01/2020-03-01"]}, "range of dates"),
        ({"events": {"fair": ["2020-02-30"]}}, "day"),
        ({"defaults": {"price": 1}}, "not in `known`"),
    ],
)
def test_bad_settings_name_their_cause(changes, words):
    with pytest.raises((ModelError, ValueError), match=words):
        plan(settings(**changes), DAILY)
