"""`tempocast.models` as its users call it."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tempocast import models
from tempocast.models.artifact.formats import read_card
from tempocast.service import sample

SALES = pd.read_csv(io.StringIO("\n".join(sample.lines())))


@pytest.fixture(scope="module")
def model():
    return models.train(SALES, horizon=8, known=["promo"], quality="fast")


def test_the_manuals_example_runs(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "library.md").read_text()
    monkeypatch.chdir(tmp_path)
    SALES.to_csv("sales.csv", index=False)
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], names := {})
    forecast = names["forecast"].merge(SALES.astype({"ds": "datetime64[s]"}))
    assert forecast.groupby("unique_id").ds.min().tolist() == [pd.Timestamp("2025-12-29")] * 3
    bread = forecast[forecast.unique_id == "bread"]
    assert (bread["mean"] / (1 + 0.4 * bread.promo)).tolist() == pytest.approx([520] * 8, rel=0.1)


def test_a_saved_model_forecasts_as_before_with_its_defaults(tmp_path):
    history = SALES.dropna()
    model = models.train(history, horizon=8, known=["promo"], defaults={"promo": 1}, quality="instant")
    model.save(tmp_path / "model")
    loaded = models.load(tmp_path / "model")
    pd.testing.assert_frame_equal(
        loaded.forecast(history), model.forecast(SALES.assign(promo=SALES.promo | SALES.y.isna()))
    )
    assert (loaded.scores, loaded.notes, loaded.memory(3)) == (model.scores, model.notes, model.memory(3))


def test_the_order_of_rows_does_not_matter_and_an_absent_row_is_a_gap(model):
    gaps = SALES.index % 17 == 3
    blanked = SALES.assign(**{name: SALES[name].mask(gaps & SALES.y.notna()) for name in ("y", "promo")})
    shuffled = blanked.dropna(subset="promo").sample(frac=1, random_state=0)
    forecasts = [
        model.forecast(each).sort_values(["unique_id", "ds"], ignore_index=True) for each in (blanked, shuffled)
    ]
    pd.testing.assert_frame_equal(*forecasts, rtol=1e-4)


def test_hours_keep_their_zone_across_a_clock_change():
    times = pd.date_range(end="2024-03-31 01:00", periods=72, freq="h", tz="Europe/Berlin")
    frame = pd.DataFrame({"unique_id": 7, "ds": times, "y": np.arange(72.0), "sky": ["dry", None, "wet"] * 24})
    forecast = models.train(frame, horizon=1, quality="instant").forecast(frame, [0.5])
    assert (forecast.unique_id[0], forecast.ds[0].isoformat()) == (7, "2024-03-31T03:00:00+02:00")


@pytest.mark.parametrize(
    ("frame", "words"),
    [
        (SALES.dropna(), "'bread' lacks future values of 'promo'"),
        (SALES.drop(columns="promo"), "needs the column 'promo'"),
        (SALES.drop(columns="y"), "lacks y"),
        (SALES[:0], "needs rows"),
        (SALES.assign(y=np.nan), "no value of y"),
        (SALES.assign(y=SALES.y.astype(str)), "must hold numbers"),
        (SALES.assign(promo=np.inf), "infinite"),
        (SALES.assign(ds=SALES.ds.replace("2023-01-09", "2023-01-10")), "2023-01-10 .* does not fit"),
        (SALES.assign(ds=SALES.ds.replace("2023-01-09", "01/09/2023")), "ISO 8601"),
        (SALES.assign(ds=SALES.ds + "T00:00Z"), "have a zone"),
        (pd.concat([SALES, SALES[5:6]]), "'bread' has several rows for 2023-02-06"),
    ],
)
def test_a_frame_that_cannot_be_forecast_is_refused_with_the_cause(model, frame, words):
    with pytest.raises(models.ModelError, match=words):
        model.forecast(frame)


def test_times_with_a_gap_need_a_frequency():
    with pytest.raises(models.ModelError, match="freq="):
        models.train(SALES[SALES.ds != "2023-01-09"], horizon=1)


def test_a_broken_file_and_a_later_format_are_refused(model, tmp_path):
    model.save(path := tmp_path / "model")
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(models.ModelError, match="not whole"):
        models.load(path)
    with pytest.raises(models.ModelError, match="later release"):
        read_card('{"format": 99}')
