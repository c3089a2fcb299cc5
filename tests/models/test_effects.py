"""Which effects a model admits, what they do to its forecasts, and what its notes say of them."""

import numpy as np
import pandas as pd
import pytest
from holidays import list_supported_countries
from made_up import drifting, instant, means, table

from tempocast.models.data import holidays
from tempocast.models.effects import fit

WEEKS = pd.date_range("2021-01-03", periods=160, freq="W")
MONTHS = pd.date_range("2004-01-01", periods=220, freq="MS")


def said(model):
    return " ".join(model.notes)


def rows(model):
    return model.forecaster.effects.coefficients["rows"]


@pytest.mark.parametrize("count", [1, 6, 40])
def test_a_dearer_item_sells_less_by_its_elasticity(count):
    random = np.random.default_rng(count)
    price = random.uniform(2, 9, (count, 1)) * random.uniform(0.7, 1.1, (count, 160))
    price[:, -4:] = price.mean(axis=1, keepdims=True)
    y = random.uniform(1e3, 1e5, (count, 1)) * price**-2 * random.lognormal(0, 0.1, price.shape)
    frame = table(WEEKS, y, 4, price=price)
    model = instant(frame, 4, known=["price"])
    for change in (0.9, 1.1):
        other = frame.assign(price=frame.price.where(frame.y.notna(), frame.price * change))
        elasticity = np.log(means(model, other) / means(model, frame)) / np.log(change)
        assert -2.8 < elasticity.min() <= elasticity.max() < -1.2


def test_added_effects_have_each_series_unit_in_a_large_panel():
    random = np.random.default_rng(0)
    units, heat = 10 ** random.uniform(0, 4, (40, 1)), random.normal(size=(40, 160))
    heat[:, -4:] = 1.5
    frame = table(WEEKS, units * (5 * heat + random.normal(size=heat.shape)), 4, heat=heat)
    forecast = means(instant(frame, 4, known=["heat"]), frame) / units
    assert 6 < forecast.min() <= forecast.max() < 9


@pytest.mark.parametrize("lag", [3, 9])
def test_a_lagged_driver_is_found_and_its_lag_is_noted(lag):
    random = np.random.default_rng(lag)
    permits, other = drifting(random, (2, 3, 220), 0.5)
    truth = 80 - 5 * np.roll(permits, lag, axis=1)
    frame = table(MONTHS, truth + random.normal(size=truth.shape), other=other, permits=permits)
    frame = frame[frame.ds < MONTHS[-3]]
    model = instant(frame, 3)
    assert f"The target follows permits by {lag} months." in model.notes
    assert "left out: other." in said(model)
    assert np.abs(means(model, frame) - truth[:, -3:]).mean() < 1.2


def test_a_covariate_that_is_published_sooner_is_read_past_the_origin():
    random = np.random.default_rng(0)
    survey = random.normal(size=(3, 220))
    frame = table(MONTHS, 30 + 4 * survey + random.normal(size=survey.shape), 2, survey=survey)
    model = instant(frame, 2)
    assert "moves with survey, whose values run 2 months past" in said(model)
    assert np.abs(means(model, frame) - 30 - 4 * survey[:, -2:]).mean() < 1


def with_noise(count):
    random = np.random.default_rng(count)
    y = 100 + 3 * drifting(random, (count, 220), 0.8)
    noise = {f"x{index}": drifting(random, y.shape, each) for index, each in enumerate([0, 0, 0.5, 0.9, 0.99, 0.999])}
    return table(MONTHS, y, 6, **noise), list(noise)


@pytest.mark.parametrize("count", [1, 6, 40])
def test_known_columns_of_noise_barely_move_a_forecast(count):
    frame, noise = with_noise(count)
    bare = frame.drop(columns=noise)
    moved = means(instant(frame, 6, known=noise), frame) - means(instant(bare, 6), bare)
    assert np.abs(moved).mean() < 0.25 * frame.y.std()


@pytest.mark.parametrize(("count", "are_known"), [(1, False), (6, False), (40, False), (40, True)])
def test_columns_of_noise_are_not_admitted(count, are_known):
    frame, noise = with_noise(count)
    model = instant(frame, 6, known=noise if are_known else [])
    assert not rows(model)["values"].any()
    assert not rows(model)["lags"].any()
    bare = frame.drop(columns=noise)
    np.testing.assert_allclose(means(model, frame), means(instant(bare, 6), bare), rtol=1e-4)


def shops(last, days=(), first="2019-01-01", seed=0):
    """Three shops with a weekly pattern, which sell 40% of it on some days, and what they would sell on any other."""
    random, times = np.random.default_rng(seed), pd.date_range(first, last)
    usual = random.uniform(20, 900, (3, 1)) * random.uniform(0.7, 1.3, (3, 7))[:, times.day_of_week]
    y = usual * np.where(times.strftime("%m-%d").isin(days), 0.4, 1) * random.lognormal(0, 0.04, usual.shape)
    return table(times, y, 7), usual[:, -7:]


def holidays_of(model):
    return {term.name for term in model.forecaster.card.holiday_terms}


@pytest.mark.parametrize("source", ["auto", "DE"])
def test_one_holiday_of_many_gets_its_own_effect(source):
    frame, usual = shops("2024-12-28", ["12-25"])
    model = instant(frame, 7, holidays=source)
    assert "Christmas Day" in said(model)
    np.testing.assert_allclose(means(model, frame) / usual, [[1, 1, 1, 0.4, 1, 1, 1]] * 3, atol=0.1)


@pytest.mark.parametrize("seed", range(4))
def test_auto_finds_no_holiday_where_there_is_none(seed):
    assert not holidays_of(instant(shops("2024-12-28", first=f"{2023 - 2 * seed}-06-01", seed=seed)[0], 7))


@pytest.mark.parametrize("source", ["none", None])
def test_holidays_can_be_turned_off(source):
    frame, _ = shops("2024-12-28", ["12-25"])
    model = instant(frame, 7, holidays=source)
    assert not holidays_of(model)
    assert "holiday" not in said(model)
    assert not rows(model)["holidays"].size


@pytest.mark.parametrize("region", ["ES-Barcelona", "es-barcelona", "ES-BARCELONA"])
def test_a_region_is_known_in_any_case(region):
    mercy = pd.Timestamp("2024-09-24").date()
    assert mercy in holidays.dates_of(region, holidays.EVERY, 2024)
    assert mercy not in holidays.dates_of("ES", holidays.EVERY, 2024)


def test_every_subdivision_can_be_named():
    for country, subdivisions in list_supported_countries(include_aliases=False).items():
        for name in (each for each in subdivisions if each != each.upper()):
            assert holidays.region_calendar(f"{country}-{name}".lower(), range(0)).subdiv == name


def test_years_that_a_calendar_does_not_cover_are_noted():
    early, covered = (
        instant(shops(f"{year + 1}-12-28", first=f"{year}-01-01")[0], 7, holidays="DE") for year in (1980, 2020)
    )
    assert "The holidays of DE are not known for 1980, 1981," in said(early)
    assert "not known" not in said(covered)


def gauges(seed, lags):
    """A river's level at gauges that see it so many hours later. One with no lag is on another river."""
    random, times = np.random.default_rng(seed), pd.date_range("2024-01-01", periods=1500, freq="h")
    rivers = drifting(random, (len(lags), 1500), 0.85)
    truth = 10 + np.stack(
        [own if lag is None else np.roll(rivers[0], lag) for own, lag in zip(rivers, lags, strict=True)]
    )
    return table(times, truth + random.normal(0, 0.1, truth.shape), 4), truth[:, -4:]


def test_a_leading_series_is_found_and_used():
    frame, truth = gauges(0, [0, 5, None, None])
    model = instant(frame, 4)
    assert "Some series are forecast from others: s1 follows s0 by 5 hours." in model.notes
    assert np.abs(means(model, frame) - truth)[1].max() < 0.4


@pytest.mark.parametrize("lags", [[None] * 12, [0] * 4], ids=["independent", "simultaneous"])
def test_series_that_do_not_lead_are_not_followed(lags):
    model = instant(gauges(1, lags)[0], 4)
    assert not model.forecaster.config.leaders
    assert not rows(model)["lags"].any()


def promoted(count):
    """Shops that sell 100, and 150 on promotion, which is on for the third step ahead."""
    random = np.random.default_rng(count)
    promotion = random.random((count, 160)) < 0.2
    promotion[:, -4:] = [0, 0, 1, 0]
    return (100 + 50 * promotion) * random.lognormal(0, 0.03, promotion.shape), 1.0 * promotion


def assert_promotion_is_seen(frame, known=("promotion",)):
    found = means(instant(frame, 4, known=known), frame)
    assert np.isfinite(found).all()
    assert found[-1] == pytest.approx([100, 100, 150, 100], rel=0.1)


@pytest.mark.parametrize("count", [3, 30])
@pytest.mark.parametrize(
    "values", [0, 7, [7] * 60 + [7.1] * 100, [np.nan] * 154 + [7] * 6], ids=["zero", "constant", "one step", "new"]
)
def test_a_series_that_says_nothing_does_not_spoil_the_effects_of_others(count, values):
    y, promotion = promoted(count)
    y[0] = values
    assert_promotion_is_seen(table(WEEKS, y, 4, promotion=promotion))


@pytest.mark.parametrize("values", [0, "same", np.where(np.arange(160) % 3, 0.3, 0.1 + 0.2), 1e15 + np.arange(160) % 5])
def test_a_column_that_all_but_never_varies_does_not_spoil_the_others(values):
    y, promotion = promoted(3)
    assert_promotion_is_seen(table(WEEKS, y, 4, promotion=promotion, other=values), ["promotion", "other"])


def test_chance_admits_few_known_columns_to_a_short_seasonal_series():
    y, promotion = promoted(1)
    admitted = 0
    for seed in range(5):
        noise = {f"x{index}": x for index, x in enumerate(np.random.default_rng(100 + seed).normal(size=(8, 160)))}
        model = instant(table(WEEKS, y, 4, **noise, promotion=promotion), 4, known=[*noise, "promotion"])
        admitted += rows(model)["values"].reshape(9, -1)[:8].any(axis=1).sum()
    assert admitted <= 8  # of 40


@pytest.mark.parametrize("count", [1, 24])
def test_one_useful_column_is_found_after_many_useless_ones(count):
    y, promotion = promoted(count)
    noise = {f"x{index}": np.random.default_rng(100 + index).normal(size=y.shape) for index in range(32)}
    assert_promotion_is_seen(table(WEEKS, y, 4, **noise, promotion=promotion), [*noise, "promotion"])


@pytest.mark.parametrize("count", [1, 3])
def test_one_mistyped_value_does_not_hide_an_effect(count):
    y, promotion = promoted(count)
    y[-1, 60] = 1e9
    assert_promotion_is_seen(table(WEEKS, y, 4, promotion=promotion))


def test_effects_are_fitted_on_the_living_series_of_a_large_panel(monkeypatch):
    monkeypatch.setattr(fit, "CELLS", 400)
    y, promotion = promoted(30)
    frame = table(pd.date_range("2020", periods=160), y, 4, promotion=promotion)
    ended = (frame.unique_id != "s29") & (frame.ds >= "2020-01-25")
    frame.loc[ended, "y"] = np.nan
    model = instant(frame, 1, known=["promotion"])
    assert np.ptp(rows(model)["values"]) == pytest.approx(np.log(1.5), abs=0.1)


@pytest.mark.parametrize("region", ["CN", "auto"])
def test_holidays_that_coincide_close_a_shop_once(region):
    times = pd.date_range("2021-01-01", "2025-02-17")
    truth = np.full(len(times), 100.0)
    for day in pd.to_datetime(["2021-02-12", "2022-02-01", "2023-01-22", "2024-02-10", "2025-01-29"]):
        truth[times.get_loc(day) - 1 : times.get_loc(day) + 6] = 30
    frame = table(times, truth + np.random.default_rng(0).normal(0, 3, (1, len(times))), 28)
    assert means(instant(frame, 28, holidays=region), frame)[0] == pytest.approx(truth[-28:], abs=8)


def test_new_series_get_the_intervals_that_their_panel_needs():
    random = np.random.default_rng(0)
    y = 10 ** random.uniform(1, 3, (300, 1)) * random.lognormal(0, 0.6, (300, 160))
    y[::3, :-5] = np.nan
    frame = table(WEEKS, y, 4)
    forecast = instant(frame, 4).forecast(frame)
    lower, upper = (forecast[level].to_numpy().reshape(300, 4) for level in ("0.1", "0.9"))
    assert 0.68 < ((lower <= y[:, -4:]) & (y[:, -4:] <= upper))[::3].mean() < 0.92
