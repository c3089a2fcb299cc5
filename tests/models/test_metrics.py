import numpy as np
import pytest

from tempocast.models.evaluation import backtest, baseline, metrics


@pytest.fixture
def test():
    random = np.random.default_rng(0)
    actual = np.where(random.random((6, 3, 4)) < 0.2, np.nan, random.normal(5, 4, (6, 3, 4)))
    deciles, naive = np.sort(random.normal(5, 4, (2, *actual.shape, 9)))
    return backtest.BacktestForecasts(actual, deciles, deciles.mean(axis=-1), naive, random.random(6) + 0.5)


def overall(sums):
    return dict(metrics.overall(sums))


def by_plain_loops(actual, deciles, mean, scales):
    cells = [cell for cell in np.ndindex(actual.shape) if not np.isnan(actual[cell])]

    def pinball(cell):
        errors = zip(np.arange(1, 10) / 10, actual[cell] - deciles[cell], strict=True)
        return np.mean([2 * max(level * error, (level - 1) * error) for level, error in errors])

    def absolute(cell):
        return abs(actual[cell] - deciles[cell][4])

    def scaled(loss):
        return np.mean([np.mean([loss(c) for c in cells if c[0] == i]) / scale for i, scale in enumerate(scales)])

    size = sum(abs(actual[cell]) for cell in cells)
    return {
        "mase": scaled(absolute),
        "sql": scaled(pinball),
        "wape": sum(map(absolute, cells)) / size,
        "bias": sum(mean[cell] - actual[cell] for cell in cells) / size,
        "coverage": np.mean([deciles[cell][0] <= actual[cell] <= deciles[cell][-1] for cell in cells]),
    }


def test_the_metrics_equal_those_of_plain_loops(test):
    sums, scores = test.error_sums(), backtest.score(test)
    ours = by_plain_loops(test.actual, test.deciles, test.mean, test.scales)
    naive = by_plain_loops(test.actual, test.naive, test.naive[..., 4], test.scales)
    assert {name: overall(sums)[name] for name in ours} == pytest.approx(ours)
    assert {name: overall(sums)[f"naive_{name}"] for name in ours} == pytest.approx(naive)
    assert (scores.sql, scores.seasonal_naive.mase) == pytest.approx((ours["sql"], naive["mase"]))
    last = by_plain_loops(*(each[:, :, 3:] for each in (test.actual, test.deciles, test.mean)), test.scales)
    assert {name: metrics.rows(sums.by_step)[3][name] for name in last} == pytest.approx(last)


def test_a_series_without_a_metric_is_not_averaged_in(test):
    test.scales[0], test.actual[1] = 0, np.nan
    sums = metrics.error_sums(test.actual, test.scales, test.mean, test.deciles)
    unscaled, unjudged, *others = metrics.rows(sums.by_series)
    assert (unscaled["mase"], unjudged["wape"], unscaled["naive_wape"]) == (None, None, None)
    assert unscaled["wape"] > 0
    assert overall(sums)["mase"] == pytest.approx(np.mean([each["mase"] for each in others]))


@pytest.mark.parametrize("seed", range(20))
def test_rolling_naive_equals_seasonal_naive_on_the_rows_up_to_each_origin(seed, monkeypatch):
    monkeypatch.setattr(baseline, "LONGEST_PAST", 40)
    monkeypatch.setattr(baseline, "LATEST_CYCLES", 2)
    random = np.random.default_rng(seed)
    length, period = random.choice([1, 5, 30, 120]), random.choice([1, 3, 7])
    y = np.where(random.random(length) < random.choice([0, 0.4, 0.9]), np.nan, random.normal(50, 20, length))
    for origin, found in enumerate(baseline.RollingNaive(y, period).deciles(np.arange(length), 9)):
        past = y[max(origin - 40, 0) : origin + 1]
        expected = np.nan if np.isnan(past).all() else baseline.seasonal_naive(past, period, 9)
        np.testing.assert_allclose(found, expected, rtol=1e-6)
