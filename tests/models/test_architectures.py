"""What must hold for every architecture."""

import numpy as np
import pytest
import torch
from made_up import ARCHITECTURES, HORIZON, SHOPS, aligned, forecast, settings, train_briefly, trained

from tempocast.models import forecaster
from tempocast.models.artifact import io
from tempocast.models.artifact.formats import read_card
from tempocast.models.data.series import Series
from tempocast.models.nn import streaming
from tempocast.models.sizing import memory


@pytest.fixture(params=ARCHITECTURES)
def model(request):
    return trained(request.param)


def assert_same(first, second):
    np.testing.assert_allclose(first.values, second.values, rtol=1e-4)


def test_the_named_architecture_is_the_one_trained(model, request):
    architecture = request.node.callspec.params["model"]
    layers = {type(module).__name__ for module in model.networks[0].modules()} & {"Convolution", "LSTM", "GRU", "RNN"}
    single = {"tcn": {"Convolution"}, "lstm": {"LSTM"}, "gru": {"GRU"}, "rnn": {"RNN"}}
    assert layers == single.get(architecture, {"Convolution", "LSTM"})


def test_it_beats_seasonal_naive_on_held_out_rows(model):
    assert model.card.scores.relative_sql < 0.6


def test_changing_the_future_changes_no_earlier_output(model):
    series = aligned(model)[0].window(19_000, 19_200)
    changed = Series(series.start, series.y.copy(), series.covariates.copy())
    changed.y[150:] *= -3
    changed.covariates[150:] = 1
    rows, _ = model.pipeline.advance(model.pipeline.empty(2), [series, changed], np.array([200, 200]), training=True)
    backbone = model.networks[0].backbone
    with torch.no_grad():
        outputs, _ = backbone(torch.tensor(rows.features).unflatten(0, (2, 200)), backbone.blank()[1].repeat(2, 1, 1))
    for emitted in (rows.features, rows.summaries, rows.rings, outputs.numpy()):
        before, after = emitted.reshape(2, 200, -1)
        np.testing.assert_array_equal(before[:150], after[:150])
        assert not np.array_equal(before[150:], after[150:], equal_nan=True)


def test_stepping_one_row_at_a_time_equals_the_whole_pass(model):
    series = aligned(model)[7]
    state = model.empty(1)
    for position in range(series.start, series.origin + 1):
        state = model.advance(
            np.frombuffer(state.tobytes(), model.state_dtype), [series.window(position, position + 1)]
        )
    stepped = model.predict(state, np.array([series.origin]), model.signature.future(series, series.origin)[None])
    assert_same(stepped, forecast(model, [series]))


def test_a_forecast_is_the_same_alone_or_in_a_batch(model):
    series = aligned(model)
    together = forecast(model, series).values
    alone = np.concatenate([forecast(model, [one]).values for one in series])
    np.testing.assert_allclose(alone, together, rtol=1e-4)


def test_a_forecast_is_the_same_however_the_work_is_cut(model, monkeypatch):
    whole = forecast(model, aligned(model))
    for name, size in {"BLOCK_SERIES": 3, "BLOCK_ROWS": 100, "BLOCK_STEPS": 16}.items():
        monkeypatch.setattr(streaming, name, size)
    monkeypatch.setattr(forecaster, "REPLAYED_SERIES", 4)
    assert_same(forecast(model, aligned(model)), whole)


def test_a_stored_model_gives_the_same_forecast(model):
    loaded = io.load(io.dump(model), read_card(model.card.model_dump_json()))
    np.testing.assert_array_equal(forecast(loaded, aligned(loaded)).values, forecast(model, aligned(model)).values)


def test_one_seed_gives_one_result(model):
    wanted = settings(architecture=model.config.architecture, known=model.config.known)
    first, second = (train_briefly(SHOPS, wanted) for _ in range(2))
    assert io.dump(first) == io.dump(second)
    assert first.card.scores == second.card.scores


def test_reported_bytes_are_the_bytes_kept(model):
    report = memory.report(model.config, series=3)
    states = model.advance(model.empty(3), aligned(model)[:3])
    assert len(states.tobytes()) == 3 * report.state_bytes == 3 * sum(dict(report.state_parts).values())
    weights = sum(each.nbytes for each in model.networks[0].state_dict().values())
    assert report.weights_bytes == weights + model.effects.coefficients.nbytes
    assert report.total_bytes == report.weights_bytes + states.nbytes + report.peak_bytes


def test_a_known_promotion_lifts_its_own_step(model):
    series = aligned(model)[0]
    state = model.advance(model.empty(1), [series.window(series.start, series.origin + 1)])
    future = np.zeros((2, HORIZON, 2))
    future[1, 3, 0] = 1
    base, promoted = model.predict(state.repeat(2), np.full(2, series.origin), future).mean
    assert promoted / base == pytest.approx([1, 1, 1, 1.5, 1, 1, 1], abs=0.2)
