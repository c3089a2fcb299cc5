"""The mix with a foundation model, which is a tiny Chronos-2 with random weights."""

import re
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import tiny_chronos
from made_up import COLUMNS, DAILY, HORIZON, SHOPS, aligned, forecast, plain, settings, shop, trained

from tempocast.models.artifact import io
from tempocast.models.data.calendar import Calendar
from tempocast.models.data.series import Panel
from tempocast.models.data.stats import DatasetStats
from tempocast.models.errors import FoundationError, ModelError
from tempocast.models.evaluation import comparison
from tempocast.models.evaluation.backtest import BacktestForecasts
from tempocast.models.forecast import LEVELS
from tempocast.models.forecaster import interruptible
from tempocast.models.foundation import chronos
from tempocast.models.foundation.forecaster import build
from tempocast.models.settings import ModelSettings
from tempocast.models.sizing import budgets, memory
from tempocast.models.sizing.defaults import plan
from tempocast.models.sizing.foundation import with_changes
from tempocast.models.training import mixing
from tempocast.models.training.profiling import peak_allocation
from tempocast.models.training.train import train
from tempocast.models.training.weighting import choose_weights

MIXED = {"foundation": "chronos-2"}
INSTANT = {"quality": "instant", "channels": None}
KNOWN = ("promotion", "weather")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        folder = tiny_chronos.save(tmp_path_factory.mktemp("chronos"))
        patch.setenv(tiny_chronos.FOLDER, str(folder))
        yield folder


@pytest.fixture(scope="module")
def model(folder):
    return train(SHOPS, settings(known=KNOWN, **MIXED))


def variant(model, weight, interval_scale=1.0, **changes):
    config = with_changes(model.config, weight=weight)
    card = model.card.model_copy(update={"config": config.model_copy(update=changes), "interval_scale": interval_scale})
    return build(card, model.effects, model.networks)


def test_chronos_alone_forecasts_as_its_own_pipeline_does(model):
    from chronos import Chronos2Pipeline

    one = aligned(model)[0]
    one = replace(one, covariates=one.covariates.copy())
    one.covariates[-HORIZON:, 2] = np.nan  # so that `visitors` is a past covariate
    past, future = one.until(one.origin), one.covariates[-HORIZON:]
    names = np.array(COLUMNS[0].categories)
    promotion, weather, visitors = past.covariates.T
    task = {
        "target": past.y,
        "past_covariates": {"promotion": promotion, "weather": names[weather.astype(int)], "visitors": visitors},
        "future_covariates": {"promotion": future[:, 0], "weather": names[future[:, 1].astype(int)]},
    }
    pipeline = Chronos2Pipeline(chronos.load().model)
    (expected,) = pipeline.predict_quantiles([task], prediction_length=HORIZON, quantile_levels=list(LEVELS))[0]
    ours = forecast(variant(model, 1.0, floor="none"), [one]).quantiles(LEVELS)
    np.testing.assert_allclose(ours, np.sort(expected), rtol=1e-3, atol=2e-3 * np.nanstd(one.y))


def test_the_forecast_is_the_weighted_mean_of_its_parts_within_the_bounds(model):
    series = aligned(model)[:1]
    floor, cap = np.nanquantile(series[0].y, [0.3, 0.7])
    ours, theirs, mixed = (
        forecast(variant(model, weight, 1.3, floor=floor, cap=cap), series).values for weight in (0, 1, 0.4)
    )
    assert not np.allclose(ours, theirs, rtol=0.01)
    np.testing.assert_allclose(mixed, 0.6 * ours + 0.4 * theirs)
    assert (theirs.min(), theirs.max()) == pytest.approx((floor, cap))
    assert floor <= mixed.min() <= mixed.max() <= cap
    assert (np.diff(mixed[..., 1:]) >= 0).all()


def test_calibration_widens_the_whole_mix(model):
    narrow, wide = (forecast(variant(model, 0.5, scale, floor="none"), aligned(model)) for scale in (1, 1.5))
    widths = [np.diff(each.quantiles([0.1, 0.9])) for each in (narrow, wide)]
    np.testing.assert_allclose(widths[1], 1.5 * widths[0], rtol=0.02)  # effects that multiply bend it a little


def test_a_forecast_depends_on_neither_the_batch_nor_how_the_rows_arrived(model):
    series = [model.signature.align(shop(seed, length), COLUMNS) for seed, length in enumerate([1500, 1100, 40, 35, 3])]
    for one, together in zip(series, forecast(model, series).values, strict=True):
        state = model.empty(1)
        edges = [one.start, one.start, one.start + 1, one.origin - 1, one.origin, one.origin + 1]
        for start, stop in pairwise(edges):
            state = model.advance(state, [one.window(start, stop)])
        alone = model.predict(state, np.array([one.origin]), model.signature.future(one, one.origin)[None])
        np.testing.assert_allclose(alone.values[0], together, rtol=1e-4, atol=1e-4 * np.nanmax(one.y))


def test_awkward_series_get_sound_forecasts(model):
    alone, one = variant(model, 1.0), aligned(model)[0]
    usual = forecast(alone, [one]).values
    np.testing.assert_allclose(forecast(alone, [replace(one, y=one.y * 1e100)]).values / 1e100, usual, rtol=1e-3)
    shifted = forecast(alone, [replace(one, y=one.y + 1e12)]).quantiles([0.5]) - 1e12
    np.testing.assert_allclose(shifted.clip(0), forecast(alone, [one]).quantiles([0.5]), rtol=1e-3, atol=0.1)
    np.testing.assert_allclose(forecast(alone, [replace(one, y=one.y * 0 + 7)]).values, 7)
    assert np.isfinite(forecast(model, [one.until(one.origin)]).values).all()  # with no future
    late = [one.origin + model.foundation.context]
    np.testing.assert_array_equal(
        model.forecast([one], late).values, model.without_foundation().forecast([one], late).values
    )

    never, first_time = one.covariates.copy(), one.covariates.copy()
    never[:, 0], first_time[:, 0] = 0, np.arange(len(never)) >= len(never) - HORIZON
    np.testing.assert_array_equal(*(forecast(alone, [replace(one, covariates=x)]).values for x in (never, first_time)))


def test_the_report_matches_the_real_tensors(model):
    one, report = model.signature.align(shop(0, 1200), COLUMNS), model.card.memory(1)
    state = model.advance(model.empty(1), [one.until(one.origin)])
    weights = sum(each.nbytes for part in (*model.networks, chronos.load().model) for each in part.parameters())
    assert (report.weights_bytes, report.state_bytes) == (weights + model.effects.coefficients.nbytes, state.nbytes)
    assert report.state_parts.foundation == 1024 * 4 * 8
    future = model.signature.future(one, one.origin)[None]
    peak = peak_allocation(lambda: model.predict(state, np.array([one.origin]), future))
    assert peak <= report.peak_bytes <= 1.3 * peak


def test_scores_and_notes_are_those_of_the_mix(model):
    scores, without = model.card.scores, trained("tcn").card.scores
    assert (scores.windows, scores.seasonal_naive) == (without.windows, without.seasonal_naive)
    assert scores.sql > 1.2 * without.sql  # random weights forecast badly
    assert model.foundation.columns == (*KNOWN, "visitors")  # whose values run on after the target's
    assert 0.25 <= model.foundation.weight < 0.5
    assert any(f"Chronos-2 has a weight of {model.foundation.weight:.0%}" in note.text for note in model.card.notes)


def test_the_gate_sees_the_mix(model):
    earlier = train(replace(SHOPS, series=[one.until(19_230) for one in SHOPS.series]), settings(**INSTANT))
    with pytest.raises(ModelError, match="neither had trained on"):
        train(SHOPS, settings(**INSTANT, **MIXED), incumbent=earlier)


@pytest.mark.parametrize(("windows", "weight"), [(1, 0.51), (40, 0.62), (4000, 0.75)])
def test_the_weight_leaves_a_half_only_on_evidence(windows, weight):
    actual = np.ones((windows, 1, 2))
    right = BacktestForecasts(
        actual, np.ones((*actual.shape, 9)), actual, np.zeros((*actual.shape, 9)), np.ones(windows)
    )
    wrong = replace(right, deciles=right.deciles + 1)
    assert choose_weights([wrong, right]) == pytest.approx([1 - weight, weight], abs=0.01)
    assert choose_weights([right, wrong]) == pytest.approx([weight, 1 - weight], abs=0.01)
    assert choose_weights([right, right]) == [0.5, 0.5]
    assert choose_weights([right] * 4) == [0.25] * 4
    assert np.argmax(choose_weights([wrong, wrong, right, wrong])) == 2


def test_a_large_panel_is_validated_on_a_sample(folder, monkeypatch):
    counts, run = [], chronos.Chronos.quantiles
    monkeypatch.setattr(chronos.Chronos, "quantiles", lambda self, some: counts.append(len(some)) or run(self, some))
    monkeypatch.setattr(mixing, "VALIDATED_TOKENS", 100)
    panel = Panel(DAILY, (), [plain(y) for y in np.random.default_rng(0).normal(size=(200, 60))])
    scores = train(panel, settings(**INSTANT, **MIXED)).card.scores
    assert counts == [20, 200] == [20, scores.windows]  # a window has five tokens


def test_series_too_short_to_validate_get_equal_weights(folder):
    model = train(Panel(DAILY, (), [plain([1, 2, 4])]), settings(**INSTANT, **MIXED))
    assert (model.foundation.weight, model.card.scores) == (0.5, None)
    assert np.isfinite(forecast(model, [plain([1, 2, 4])]).values).all()


def test_a_slow_forecast_can_be_interrupted(model):
    def stop():
        raise InterruptedError

    with interruptible(stop), pytest.raises(InterruptedError):
        forecast(model, aligned(model))


def test_a_saved_model_shares_the_weights_and_refuses_others(model, folder, tmp_path, monkeypatch):
    io.save(model, file := tmp_path / "model")
    assert len(io.dump(model)) == len(io.dump(trained("tcn")))
    assert io.read(file).chronos is model.chronos
    monkeypatch.setenv(tiny_chronos.FOLDER, str(shutil.copytree(folder, tmp_path / "moved")))
    np.testing.assert_array_equal(*(forecast(each, aligned(model)).values for each in (model, io.read(file))))
    monkeypatch.setenv(tiny_chronos.FOLDER, str(tiny_chronos.save(tmp_path / "other", seed=1)))
    with pytest.raises(FoundationError, match=r"other weights.*Train it again"):
        io.read(file)


@pytest.mark.parametrize("fault", ["absent", "cut", "no config", "other model", "too few layers", "no package"])
def test_what_is_missing_is_named_before_the_training(fault, folder, tmp_path, monkeypatch):
    broken = shutil.copytree(folder, tmp_path / "broken")
    config, weights = (broken / name for name in chronos.FILES)
    {
        "absent": lambda: shutil.rmtree(broken),
        "cut": lambda: weights.write_bytes(weights.read_bytes()[:5000]),
        "no config": lambda: config.write_text("{"),
        "other model": lambda: config.write_text('{"model_type": "t5"}'),
        "too few layers": lambda: config.write_text(config.read_text().replace('"num_layers": 2', '"num_layers": 3')),
        "no package": lambda: monkeypatch.setitem(sys.modules, "chronos", None),
    }[fault]()
    monkeypatch.setenv(tiny_chronos.FOLDER, str(broken))
    remedy = 'pip install ".[foundation]"' if fault == "no package" else f"Set {tiny_chronos.FOLDER} to a folder"
    with pytest.raises(FoundationError, match=re.escape(remedy)):
        train(SHOPS, settings(**MIXED), progress=lambda _: pytest.fail("it began to train"))


def test_a_plan_counts_the_published_weights_without_torch():
    code = (
        "import sys; from tempocast.service.cli import app\n"
        "app('plan --freq D --horizon 7 --foundation chronos-2'.split(), standalone_mode=False)\n"
        "assert not {'torch', 'chronos', 'huggingface_hub'} & set(sys.modules)"
    )
    answer = subprocess.check_output([sys.executable, "-c", code], text=True)
    without = memory.weights_bytes(plan(ModelSettings(horizon=7), DAILY, (), DatasetStats(1)))
    assert f'"weights_bytes": {without + 477_910_656},' in answer


def test_budgets_shorten_the_context_and_refuse_what_cannot_hold_it():
    def planned(**changes):
        return plan(ModelSettings(**{"horizon": 24} | MIXED | changes), Calendar("h"))

    whole = planned()
    shorter = planned(state_budget=budgets.state_bytes(whole) - 1)
    assert (whole.foundation.context, shorter.foundation.context, shorter.is_pretrained) == (2048, 1024, True)
    with pytest.raises(ModelError, match=r"`memory_budget` is 478\d{6} bytes.*leave `foundation` out"):
        planned(memory_budget="400MB")
    with pytest.raises(ModelError, match="at most 1024 steps"):
        planned(horizon=1025)


def test_a_comparison_gains_one_entry():
    def entries(**changes):
        return comparison.entries(
            settings(channels=None, **changes), ["gru", "tcn"], "memory", [], DAILY, (), DatasetStats()
        )

    *others, last = entries(**MIXED)
    assert others == entries()
    assert (last.architecture, last.settings.foundation, last.used // 10**7) == ("gru", "chronos-2", 48)
