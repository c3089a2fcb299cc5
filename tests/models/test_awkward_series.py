import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from made_up import DAILY, forecast, plain, settings, untuned

from tempocast.models.data.calendar import Calendar
from tempocast.models.data.series import Panel
from tempocast.models.effects.apply import Effects
from tempocast.models.pipeline import Pipeline
from tempocast.models.sizing.defaults import plan
from tempocast.models.training.train import train

NOISY = 100 + np.random.default_rng(0).normal(0, 5, 120)


def with_value(index, value):
    y = NOISY.copy()
    y[index] = value
    return y


# The values, and the range in which the whole 80% interval must lie.
CASES = {
    "constant": (np.full(120, 42.0), 41.9, 42.1),
    "all zero": (np.zeros(120), 0, 0),
    "one point": ([5.0], 0, 15),
    "three points": ([10.0, 12.0, 11.0], 3, 20),
    "discontinued": (np.r_[NOISY, np.full(200, np.nan)], 80, 120),
    "fallen to zero": (np.r_[NOISY, np.zeros(60)], 0, 15),
    "tiny": (NOISY * 1e-11, 80e-11, 120e-11),
    "huge": (NOISY * 1e13, 80e13, 120e13),
    "small changes at a huge level": (NOISY + 1e15, 1e15 + 80, 1e15 + 120),
    "negative": (-NOISY, -120, -80),
    "outlier early": (with_value(2, 1e9), 80, 120),
    "outlier midway": (with_value(90, 1e9), 80, 120),
    "outlier last": (with_value(-1, 1e9), 75, 125),
    "jump in level": (np.r_[NOISY, NOISY[:30] + 900], 700, 1300),
    "long gap": (np.r_[NOISY, np.full(500, np.nan), NOISY[:20]], 75, 125),
    "intermittent": (np.random.default_rng(0).poisson(0.3, 120), 0, 2.5),
}


@pytest.fixture(scope="module")
def shared():
    return train(Panel(DAILY, (), [plain(y) for y, _, _ in CASES.values()]), settings())


def assert_sensible(model, name):
    y, low, high = CASES[name]
    result = forecast(model, [plain(y)])
    quantiles = result.quantiles([0.01, 0.025, 0.1, 0.33, 0.5, 0.9, 0.99])
    assert np.isfinite(result.values).all()
    assert (np.diff(quantiles) >= 0).all()
    assert low <= quantiles[..., 2].min() <= quantiles[..., 5].max() <= high
    assert low <= result.mean.min() <= result.mean.max() <= high
    assert np.nanmin(y) < 0 or result.values.min() >= 0


@pytest.mark.parametrize("name", CASES)
def test_an_awkward_series_among_others_gets_a_sensible_forecast(shared, name):
    assert_sensible(shared, name)


@pytest.mark.parametrize("name", ["constant", "all zero", "one point", "three points", "tiny", "outlier last"])
@pytest.mark.parametrize("channels", [None, 8], ids=["tuned", "from scratch"])
def test_an_awkward_series_trained_alone_gets_a_sensible_forecast(name, channels):
    assert_sensible(train(Panel(DAILY, (), [plain(CASES[name][0])]), settings(channels=channels)), name)


@pytest.mark.parametrize("unit", [1e-60, 1e-9, 1e15, 1e60])
def test_a_change_of_unit_changes_only_the_unit(shared, unit):
    np.testing.assert_allclose(
        forecast(shared, [plain(NOISY * unit)]).values / unit, forecast(shared, [plain(NOISY)]).values, rtol=1e-4
    )


@hypothesis_settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.floats(-1e100, 1e100) | st.sampled_from([0.0, 1.0, np.nan]), max_size=40), st.floats(-1e100, 1e100))
def test_any_values_give_finite_ordered_quantiles(shared, values, last):
    result = forecast(shared, [plain([*values, last])])
    assert np.isfinite(result.values).all()
    assert (np.diff(result.values[..., 1:]) >= 0).all()


@pytest.mark.parametrize(("freq", "period"), [("15min", 96), ("h", 24), ("B", 5), ("W", 52), ("QS", 4), ("YS", None)])
def test_each_frequency_finds_its_season(freq, period):
    steps = np.arange(6 * (period or 5) + 3)
    y = 50 + 10 * np.sin(2 * np.pi * steps / period) if period else 50.0 + steps
    model = train(Panel(Calendar(freq), (), [plain(y[:-3], start=10)]), untuned(horizon=3))
    assert model.config.seasons[:1] == ((period,) if period else ())
    assert forecast(model, [plain(y[:-3], start=10)]).mean[0] == pytest.approx(y[-3:], abs=1.5)


def test_floor_and_cap_bound_every_quantile():
    model = train(Panel(DAILY, (), [plain(NOISY)]), untuned(floor=97, cap=103))
    values = forecast(model, [plain(NOISY)]).values
    assert (values.min(), values.max()) == (97, 103)


def test_without_a_floor_a_falling_series_may_pass_zero():
    falling = plain(np.linspace(60, 0.5, 60))
    assert forecast(train(Panel(DAILY, (), [falling]), untuned(floor="none")), [falling]).mean.min() < -2


def test_small_counts_whose_errors_tie_at_zero_give_finite_features():
    config = plan(settings(), DAILY)
    pipeline = Pipeline(config, [], Effects.none(config))
    counts = [plain(np.random.default_rng(seed).poisson(seed % 9, 30)) for seed in range(2000)]
    rows, _ = pipeline.advance(pipeline.empty(2000), counts, np.full(2000, 30))
    assert np.isfinite(rows.features).all()
