import numpy as np
import pytest

from tempocast.models.evaluation import backtest, metrics


@pytest.fixture
def test():
    random = np.random.default_rng(0)
    actual = np.where(random.random((6, 3, 4)) < 0.2, np.nan, random.normal(5, 4, (6, 3, 4)))
    deciles, naive = np.sort(random.normal(5, 4, (2, *actual.shape, 9)))
    return backtest.BacktestForecasts(actual, deciles, deciles.mean(axis=-1), naive, random.random(6) + 0.5)


def overall(tallies):
    return metrics.rows(tallies.by_series.sum(axis=0)[None])[0]


def test_the_measures_agree_with_a_versions_scores_and_with_plain_sums(test):
    tallies = metrics.error_sums(test.actual, test.units, test.mean, test.deciles, test.naive)
    found, scores = overall(tallies), backtest.score(test)
    for name in ("mase", "sql", "coverage"):
        assert found[name] == pytest.approx(getattr(scores, name))
        assert found[f"naive_{name}"] == pytest.approx(getattr(scores.seasonal_naive, name))
    size = np.nansum(np.abs(test.actual))
    assert found["wape"] == pytest.approx(np.nansum(np.abs(test.actual - test.deciles[..., 4])) / size)
    assert found["bias"] == pytest.approx(np.nansum(test.mean - test.actual) / size)
    last = [each[:, :, 3:] for each in (test.actual, test.mean, test.deciles, test.naive)]
    assert metrics.rows(tallies.by_step)[3] == pytest.approx(
        overall(metrics.error_sums(last[0], test.units, *last[1:]))
    )


def test_a_series_without_a_measure_is_not_averaged_in(test):
    test.units[0], test.actual[1] = 0, np.nan
    tallies = metrics.error_sums(test.actual, test.units, test.mean, test.deciles)
    unscaled, unjudged, *others = metrics.rows(tallies.by_series)
    assert (unscaled["mase"], unjudged["wape"], unscaled["naive_wape"]) == (None, None, None)
    assert unscaled["wape"] > 0
    assert overall(tallies)["mase"] == pytest.approx(np.mean([each["mase"] for each in others]))
