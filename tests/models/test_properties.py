"""What must hold for a model in which every kind of effect is at work."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from made_up import DAILY, HORIZON, drifting, instant, means, settings, table, train_briefly

from tempocast import models
from tempocast.models.artifact import io
from tempocast.models.config import PRETRAINED
from tempocast.models.data.frames import to_panel
from tempocast.models.evaluation.backtest import backtest
from tempocast.models.nn import pretrained
from tempocast.models.training import train as training
from tempocast.models.training.prepare import prepare
from tempocast.models.training.trainer import Trainer

LEAD = 3
FAIRS = ["2022-06-11", "2022-10-20", "2023-03-05", "2023-09-14", "2024-02-06", "2024-08-17", "2024-12-28"]
SETTINGS = {"known": ("price", "sky"), "events": {"fair": FAIRS}}


def market():
    """Four shops up to Christmas week. Orders are published LEAD days early, and two shops follow the first."""
    random, times = np.random.default_rng(0), pd.date_range("2022-03-01", "2024-12-29")
    shape = 4, len(times)
    price, is_wet, orders = random.uniform(2, 3, shape), random.random(shape) < 0.3, random.normal(size=shape)
    mood = random.normal(size=len(times))
    moods = np.stack([mood, np.roll(mood, 7), np.roll(mood, 8), 0 * mood])
    logs = 0.17 * np.roll(orders, 4, axis=1) + 0.25 * moods + 0.02 * drifting(random, shape, 0.5)
    logs += 0.2 * (times.day_of_week > 4) + 0.7 * times.isin(pd.to_datetime(FAIRS)) - 0.15 * is_wet
    y = np.array([[900], [300], [40], [7000]]) * price**-1 * np.exp(logs - (times.strftime("%m-%d") == "12-25"))
    for values in (y, price, orders):
        values[:, 1:-20][random.random((4, len(times) - 21)) < 0.02] = np.nan
    y[3, 500:540] = orders[:, LEAD - HORIZON :] = np.nan
    return table(times, y, HORIZON, price=price, sky=np.where(is_wet, "wet", "dry"), orders=orders)


MARKET = market()
PANEL = to_panel(MARKET, DAILY)[1]
END = PANEL.series[0].origin


@cache
def trained(architecture="tcn"):
    """Tuned, where the pretrained TCN would give no weight to covariates and ids."""
    quality = "instant" if architecture == "tcn" else "fast"
    return models.train(MARKET, horizon=HORIZON, architecture=architecture, quality=quality, device="cpu", **SETTINGS)


@pytest.fixture(scope="module", params=["tcn", "hybrid"])
def model(request):
    return trained(request.param)


def aligned(forecaster, series=PANEL.series):
    return forecaster.signature.align_all(series, PANEL.columns)


def test_every_kind_of_effect_is_at_work(model):
    notes = " ".join(model.notes)
    for words in ("forecast: price, sky.", "follows orders by 4 days", "run 3 days past", "Christmas Day"):
        assert words in notes
    assert "s1 follows s0 by 7 days, s2 follows s0 by 8 days." in notes
    assert model.forecaster.effects.coefficients["rows"]["events"].any()


@hypothesis_settings(derandomize=True, deadline=None, max_examples=10)
@given(st.integers(0, 2**32))
def test_streaming_in_any_chunks_equals_one_pass(model, seed):
    forecaster, random = model.forecaster, np.random.default_rng(seed)
    series = aligned(forecaster)
    origins = END - random.integers(0, 600, len(series))
    # Each series has its own cuts, most of them near its origin, and some chunks are empty.
    back = -np.sort(-random.geometric([0.005, 0.02, 0.1, 0.3, 0.6], (len(series), 5)).clip(max=400))
    edges = np.column_stack([[one.start for one in series], origins[:, None] + 2 - back, origins + 1])
    states = forecaster.empty(len(series))
    for starts, stops in zip(edges.T[:-1], edges.T[1:], strict=True):
        rows = [one.window(start, stop) for one, start, stop in zip(series, starts, stops, strict=True)]
        states = forecaster.advance(np.frombuffer(states.tobytes(), forecaster.state_dtype), rows)
    future = np.stack([forecaster.signature.future(*pair) for pair in zip(series, origins, strict=True)])
    streamed = forecaster.predict(states, origins, future)
    np.testing.assert_allclose(streamed.values, forecaster.forecast(series, origins).values, rtol=1e-4)


def test_a_saved_model_gives_the_same_forecast(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = models.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.forecast(MARKET), model.forecast(MARKET), check_exact=True)


def test_the_report_counts_every_byte_of_state_and_of_stored_weights(model):
    forecaster, report = model.forecaster, model.memory(4)
    states = forecaster.advance(forecaster.empty(4), aligned(forecaster))
    assert len(states.tobytes()) == 4 * report.state_bytes == 4 * sum(dict(report.state_parts).values())
    assert report.weights_bytes == sum(each.nbytes for each in safetensors.torch.load(io.dump(forecaster)).values())


def changed_after(position, *, covariates_too=True):
    """All that is not known at a position is different: targets, and orders beyond their lead."""

    def changed(one):
        steps = np.arange(one.start, one.stop) - position
        covariates = one.covariates.copy()
        if covariates_too:
            covariates[steps > LEAD, 2] += 3
            covariates[steps > HORIZON, 0] *= 2
        return replace(one, y=np.where(steps > 0, -5 * one.y, one.y), covariates=covariates)

    return [changed(one) for one in PANEL.series]


@pytest.mark.parametrize("back", [9, 200, 950])
def test_no_later_value_changes_the_forecast_from_an_origin(model, back):
    origins = [END - back - 30, END - back, END - back + 1]
    before, after = (
        backtest(model.forecaster, aligned(model.forecaster, series), origins).deciles
        for series in (PANEL.series, changed_after(END - back))
    )
    np.testing.assert_array_equal(before[:, :2], after[:, :2])
    assert (before[:, 2] != after[:, 2]).any(axis=(1, 2)).all()


def test_held_out_rows_reach_neither_the_effects_nor_their_selection():
    wanted = settings(**SETTINGS)
    first = prepare(PANEL, wanted)
    second = prepare(replace(PANEL, series=changed_after(first.cutoff)), wanted)
    assert first.cutoff < END - 2 * HORIZON
    assert first.effects.coefficients.tobytes() == second.effects.coefficients.tobytes()
    assert (first.configs, first.effects.holiday_terms) == (second.configs, second.effects.holiday_terms)


@pytest.mark.parametrize("channels", [None, 8], ids=["tuned", "from scratch"])
def test_the_scored_rows_reach_neither_the_scored_model_nor_its_calibration(monkeypatch, channels):
    tested = []
    monkeypatch.setattr(training, "backtest", lambda *each: tested.append(io.dump(each[0])) or backtest(*each))
    wanted = settings(**SETTINGS, channels=channels)
    holdout = prepare(PANEL, wanted).holdout
    first, second = (
        train_briefly(replace(PANEL, series=series), wanted).card
        for series in (PANEL.series, changed_after(holdout.cutoff + holdout.span, covariates_too=False))
    )
    assert len(tested) == 4
    assert len(set(tested)) == 1
    assert first.interval_scale == second.interval_scale
    assert second.scores.sql > 2 * first.scores.sql


def assert_same_means(frame, unit=1.0):
    found = dict(zip(frame.unique_id.unique(), means(instant(frame, HORIZON, **SETTINGS), frame) / unit, strict=True))
    np.testing.assert_allclose([found[name] for name in sorted(found)], means(trained(), MARKET), rtol=1e-3)


@pytest.mark.parametrize("unit", [1e-40, 1e40])
def test_forecasts_scale_with_the_unit_of_the_target(unit):
    assert_same_means(MARKET.assign(y=MARKET.y * unit), unit)


@pytest.mark.parametrize("unit", [1e-40, 1e40])
def test_the_unit_of_a_covariate_does_not_matter(unit):
    assert_same_means(MARKET.assign(price=MARKET.price * unit, orders=(5 - MARKET.orders) / unit))


def test_the_order_of_series_and_columns_does_not_matter():
    assert_same_means(MARKET.iloc[::-1, ::-1])


@pytest.mark.parametrize("architecture", PRETRAINED)
def test_a_shipped_network_is_small_and_instant_takes_no_step(architecture, monkeypatch):
    monkeypatch.delattr(Trainer, "_step")
    forecaster = instant(MARKET[-200:], HORIZON, architecture=architecture).forecaster
    assert pretrained.path(architecture).stat().st_size < 2_000_000
    assert forecaster.card.training.steps == 0
    weights = forecaster.networks[0].state_dict()
    for name, shipped in safetensors.torch.load_file(pretrained.path(architecture)).items():
        assert weights[name][..., : shipped.shape[-1]].equal(shipped.float())
