"""Ordinary situations with a known right answer, which the pretrained TCN must meet without training."""

import numpy as np
import pandas as pd
import pytest
from made_up import drifting, instant, means, table

from tempocast import models


@pytest.fixture
def random():
    return np.random.default_rng(0)


def forecast(times, y, horizon, **known):
    """The means for the last `horizon` times, from the values before them."""
    frame = table(times, y, horizon, **known)
    return means(instant(frame, horizon, known=list(known)), frame)


def missed(found, right, wrong):
    """Zero for the right answer, and one for a forecast as far from it as the wrong one."""
    return np.abs(found - right).sum() / np.abs(np.broadcast_to(wrong - right, found.shape)).sum()


def test_compound_growth_goes_on(random):
    truth = np.array([[3.0], [800]]) * np.array([[1.05], [1.07]]) ** np.arange(44)
    found = forecast(pd.date_range("1985", periods=44, freq="YS"), truth * random.lognormal(0, 0.005, (2, 44)), 8)
    assert missed(found / truth[:, -9, None], truth[:, -8:] / truth[:, -9, None], 1) < 0.4


def test_a_year_and_a_half_shows_the_coming_summer(random):
    times = pd.date_range("2023-08-01", "2025-07-20")
    truth = 11 + 10 * np.sin(2 * np.pi * (times.day_of_year.to_numpy() - 105) / 365)
    found = forecast(times, truth + 2.5 * drifting(random, (3, len(times)), 0.7), 170)
    assert missed(found, truth[-170:], truth[-171]) < 0.45


def test_a_shock_does_not_return_a_year_later(random):
    truth = 500 * np.tile(random.uniform(0.85, 1.15, (3, 12)), 15)
    y = truth * random.lognormal(0, 0.02, truth.shape)
    y[:, -22:-19] /= 2
    found = forecast(pd.date_range("2008", periods=180, freq="MS"), y, 12)
    assert missed(found[:, 2:5], truth[:, -10:-7], truth[:, -10:-7] / 2) < 0.25


def test_an_outage_does_not_return_a_day_later(random):
    truth = 60 + 15 * np.cos(2 * np.pi * np.arange(1440) / 24)
    y = truth * random.lognormal(0, 0.02, (2, 1440))
    y[:, -44:-34] *= 0.6
    found = forecast(pd.date_range("2025", periods=1440, freq="h"), y, 24)
    assert missed(found[:, 4:14], truth[-20:-10], 0.6 * truth[-20:-10]) < 0.25


def test_load_keeps_rising_with_heat_beyond_any_seen(random):
    times = pd.date_range("2022-03-01", "2024-07-25")
    heat = 14 + 9 * np.sin(2 * np.pi * (times.day_of_year.to_numpy() - 105) / 365)
    heat += 4 * drifting(random, heat.shape, 0.6)
    heat[-3:] = heat.max() + np.arange(3) - 1
    truth = 200 + 7 * (heat - 21).clip(0) + 3 * (10 - heat).clip(0)
    found = forecast(times, truth + random.normal(0, 4, len(times)), 3, heat=heat)
    assert missed(found, truth[-3:], 200) < 0.2


def test_a_solar_panel_gives_nothing_at_night(random):
    times = pd.date_range("2025-04-01", periods=1200, freq="h")
    sun = (36 - (times.hour.to_numpy() - 12.0) ** 2).clip(0)
    y = sun * (0.6 + 0.25 * drifting(random, (1200,), 0.9)).clip(0.1, 1)
    assert missed(forecast(times, y, 48)[0, sun[-48:] == 0], 0, y.mean()) < 0.02


def test_slow_movers_keep_their_rate(random):
    found = forecast(pd.date_range("2023", periods=700), random.poisson(0.1, (6, 700)), 14)
    assert missed(found, 0.1, 0) < 0.5


@pytest.mark.parametrize("count", [4, 30])
@pytest.mark.parametrize("adds", [False, True])
def test_a_dead_item_sells_nothing_even_on_promotion(random, count, adds):
    promotion = random.random((count, 130)) < 0.25
    promotion[:, -4:] = [False, True, True, False]
    usual = 200 * np.exp(0.5 * adds * drifting(random, (count, 130), 0.98))
    alive = usual + 150 * promotion if adds else usual * (1 + 0.75 * promotion)
    y = alive * random.lognormal(0, 0.03, alive.shape)
    y[0, -34:] = 0
    found = forecast(pd.date_range("2022", periods=130, freq="W"), y, 4, promotion=1.0 * promotion)
    assert missed(found[0], 0, alive[0, -4:]) < 0.1
    assert missed(found[1:, 1] - found[1:, 0], alive[1:, -3] - usual[1:, -3], 0) < 0.5


def test_an_item_that_sells_only_on_promotion_is_not_taken_for_dead(random):
    promotion = np.arange(200) % 19 == 8
    y = promotion * random.normal(50, 2, 200)
    found = forecast(pd.date_range("2021", periods=200, freq="W"), y, 4, promotion=1.0 * promotion)
    assert found[0] == pytest.approx([0, 0, 50, 0], abs=8)


@pytest.mark.parametrize("last", [0, 40, 2000])
def test_one_odd_week_does_not_move_a_steady_series(random, last):
    y = 230 * random.lognormal(0, 0.04, (1, 164))
    y[:, -9] = last
    frame = table(pd.date_range("2022-01-02", periods=164, freq="W"), y, 8)
    assert instant(frame, 8).forecast(frame)["0.5"][2:].between(190, 270).all()


def test_the_mean_of_a_slow_mover_is_its_rate_after_training_too(random):
    frame = table(pd.date_range("2023", periods=744), random.poisson(0.1, (3, 744)).astype(float), 14)
    assert means(models.train(frame, horizon=14), frame).mean() == pytest.approx(0.1, rel=0.25)
