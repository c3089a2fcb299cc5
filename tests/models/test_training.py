import dataclasses

import numpy as np
import pytest
import torch
from made_up import (
    COLUMNS,
    DAILY,
    HORIZON,
    SHOPS,
    aligned,
    forecast,
    plain,
    settings,
    shop,
    train_briefly,
    trained,
    untrained,
    untuned,
)

from tempocast.models.data.series import Column, Panel, Series
from tempocast.models.errors import DivergedError, ModelError
from tempocast.models.evaluation.backtest import BacktestForecasts, backtest, score
from tempocast.models.evaluation.baseline import seasonal_naive
from tempocast.models.forecast import MEDIAN, NORMAL_SCORES, Forecast
from tempocast.models.sizing.defaults import plan
from tempocast.models.smoothing.state_layout import own_feature_width
from tempocast.models.training import dataset, loop, presets, trainer
from tempocast.models.training.prepare import prepare
from tempocast.models.training.train import train


def test_training_batches_see_what_serving_sees():
    named = [dataclasses.replace(one, name=str(index)) for index, one in enumerate(SHOPS.series)]
    data = prepare(Panel(DAILY, COLUMNS, named), settings(known=("promotion", "weather")))
    model, series = untrained(data.configs[0], data.effects), data.series[:3]
    parts = list(dataset.featurise(model.pipeline, series, 10_000, np.full(3, 10**6)))
    rows = dataset.WindowDataset(model.config, parts, torch.device("cpu"))
    network, steps = model.networks[0], torch.arange(1, HORIZON + 1)[None]
    for age in (4, 10, 40, 200):  # before a first cycle, within the second, within the receptive field, beyond it
        origin = series[1].start + age
        window = torch.tensor([[1, rows.rows_at(origin)[1], rows.last[1]]])
        batch = rows.gather(window, network.backbone.context + 1, torch.zeros(1, dtype=torch.int64), steps)
        with torch.no_grad():
            context, _ = network.backbone.training_forward(batch.features, 4, network.backbone.carried(1))
            features = torch.cat([batch.features[:, -1, : own_feature_width(model.config)], batch.ids], dim=-1)
            medians = network.head(context[:, 0], features, model.encoder(batch.future)).quantiles[0, :, MEDIAN]
        effect = batch.future.known[0, :, 0] * model.effects.coefficients["rows"]["size"][model.effects.row_of("1")]
        location, scale = batch.future.summary[0, :2]
        served = model.forecast([series[1]], [origin]).quantiles([0.5])[0, :, 0]
        np.testing.assert_allclose(
            model.effects.restore((location + scale * medians).numpy(), effect.numpy()), served, rtol=1e-4
        )


def test_intervals_hold_on_series_added_after_training():
    model = trained("tcn")
    added = [model.signature.align(shop(seed, 250), COLUMNS) for seed in range(100, 160)]
    scores = score(backtest(model, added, [19_200, 19_220, 19_240]))
    assert 0.73 < scores.coverage < 0.87
    assert scores.relative_sql < 0.6


def test_too_little_data_gives_null_scores_and_says_why():
    card = train_briefly(Panel(DAILY, (), [plain(np.arange(12))]), settings()).card
    assert card.scores is None
    assert "21 steps" in card.notes[0].text


def test_a_run_that_diverges_is_an_error(monkeypatch):
    monkeypatch.setitem(
        presets.FROM_SCRATCH, "fast", dataclasses.replace(presets.FROM_SCRATCH["fast"], rate=1e30, steps=16)
    )
    with pytest.raises(DivergedError):
        train(SHOPS, settings())


def test_progress_rises_to_one():
    shares = []
    train(SHOPS, settings(architecture="rnn"), shares.append)
    assert shares == sorted(shares)
    assert (shares[0], shares[-1]) == (pytest.approx(0, abs=0.02), 1)


def test_a_training_dataset_too_small_for_the_panel_stays_within_its_bytes(monkeypatch):
    limit, sizes, fit = 1 << 20, [], loop.TrainingLoop.fit
    monkeypatch.setattr(dataset, "DATASET_BYTES", limit)
    monkeypatch.setattr(loop.TrainingLoop, "fit", lambda *each: sizes.append(each[0].dataset.nbytes) or fit(*each))
    monkeypatch.setitem(presets.FROM_SCRATCH, "fast", dataclasses.replace(presets.FROM_SCRATCH["fast"], prior_points=0))
    panel = Panel(DAILY, COLUMNS, [shop(seed, 3000) for seed in range(30)])  # all rows would take 60 MB
    card = train(panel, settings(known=("promotion",), seasons=(7,))).card
    assert 0.8 * limit < sizes[0] <= limit
    assert card.scores.relative_sql < 0.6


def test_scores_take_their_baseline_from_the_data_whatever_the_seasons():
    with_season, without = (train(SHOPS, untuned(seasons=each)).card.scores for each in (None, ()))
    assert without.seasonal_naive == with_season.seasonal_naive
    assert without.sql > with_season.sql


@pytest.mark.parametrize(
    ("panel", "changes", "words"),
    [
        (Panel(DAILY, (), [plain([np.nan])]), {}, "no values"),
        (SHOPS, {"known": ("price",)}, "price.*promotion"),
        (SHOPS, {"levels": 12, "kernel_size": 16}, "Lower `levels`"),
    ],
)
def test_impossible_training_names_the_cause(panel, changes, words):
    with pytest.raises(ModelError, match=words):
        train(panel, settings(**changes))


@pytest.mark.parametrize(
    "shape", [{"kernel_size": 16, "levels": 12, "channels": 4}, {"kernel_size": 8, "levels": 10, "channels": 512}]
)
def test_the_plan_refuses_a_shape_whose_training_would_not_fit(shape):
    with pytest.raises(ModelError, match="each window in training"):
        plan(settings(**shape), DAILY)


@pytest.mark.parametrize(
    "changes",
    [
        {"kernel_size": 16, "levels": 6, "channels": 4},
        {"architecture": "hybrid", "kernel_size": 4, "levels": 6, "channels": 32},
        {"architecture": "lstm-tcn", "kernel_size": 4, "levels": 6, "channels": 16},
        {"seasons": (19_997, 19_998, 19_999, 20_000)},
    ],
)
def test_a_large_shape_trains_within_the_bytes_of_a_batch(monkeypatch, changes):
    limit = 16 << 20
    monkeypatch.setattr(trainer, "BATCH_BYTES", limit)
    monkeypatch.setitem(presets.FROM_SCRATCH, "fast", presets.TrainingConfig(steps=8, prior_points=0))
    stats = train(Panel(DAILY, (), [plain(np.arange(100) % 7)]), settings(**changes)).card.training
    assert limit / 8 < stats.peak_bytes < limit


def test_columns_and_categories_are_matched_by_name():
    model, series = trained("tcn"), SHOPS.series[0]
    reordered = (Column("visitors"), Column("weather", ("fog", "snow", "wet", "dry")), Column("promotion"))
    weather, promotion, visitors = series.covariates.T
    other = Series(series.start, series.y, np.stack([visitors, 3 - weather, promotion], axis=1))
    expected = forecast(model, aligned(model)[:1]).values
    np.testing.assert_array_equal(forecast(model, [model.signature.align(other, reordered)]).values, expected)


def test_a_column_that_never_varied_has_no_effect():
    series = Series(0, np.r_[np.arange(60) % 7, [np.nan] * 7], np.r_[np.zeros(60), np.ones(7)][:, None])
    model = train_briefly(Panel(DAILY, (Column("strike"),), [series]), settings(known=("strike",)))
    calm = Series(0, series.y, np.zeros((67, 1)))
    np.testing.assert_array_equal(forecast(model, [series]).values, forecast(model, [calm]).values)
    assert any("strike" in note.text for note in model.card.notes)


def test_mean_and_in_between_quantiles_follow_the_distribution():
    lognormal = Forecast.from_quantiles(np.exp(0.5 * NORMAL_SCORES)[None, None])
    assert lognormal.mean.item() == pytest.approx(np.exp(0.125), rel=0.01)
    assert Forecast.from_quantiles(NORMAL_SCORES[None, None]).quantiles([0.975]).item() == pytest.approx(1.96, abs=1e-3)


def test_scores_of_a_worked_example():
    deciles = np.broadcast_to(np.arange(1.0, 10), (1, 1, 3, 9))
    scores = score(BacktestForecasts(np.array([[[5, 10, np.nan]]]), deciles, deciles[..., 4], deciles, np.array([2.0])))
    assert (scores.mase, scores.coverage, scores.sql) == pytest.approx((1.25, 0.5, (4 + 16.5) / 18))


def test_seasonal_naive_repeats_the_last_value_of_each_phase():
    assert seasonal_naive(np.array([1, 2, 3, 4, np.nan, 6, 7]), 3, 4)[:, 4].tolist() == [2, 6, 7, 2]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
@pytest.mark.parametrize("architecture", ["tcn", "lstm", "hybrid"])
def test_a_cuda_graph_learns_as_the_cpu_does(architecture):
    card = train(SHOPS, settings(architecture=architecture, known=("promotion", "weather"), device="cuda")).card
    assert card.training.device == "cuda"
    assert card.scores.sql == pytest.approx(trained(architecture).card.scores.sql, rel=0.15)
