"""Seasonal naive with normal intervals, which every score is relative to. It gives statsforecast's figures."""

from statistics import NormalDist

import numpy as np
import pandas as pd
from suite import COLUMNS, DECILES, KEYS, Case, gapless

SCORES = np.array([NormalDist().inv_cdf(level) for level in DECILES])


def forecast(case: Case, cutoff: pd.Timestamp) -> pd.DataFrame:
    ids, quantiles, steps = [], [], np.arange(case.horizon)
    for name, rows in gapless(case.history(cutoff), ["y"]).groupby("unique_id").y:
        y = rows.to_numpy()[-case.recent :]
        season = case.season if len(y) > case.season else 1
        variance = np.mean((y[season:] - y[:-season]) ** 2) if len(y) > 1 else 0.0
        deviations = np.sqrt(variance * (steps // season + 1))
        ids.append(name)
        quantiles.append(y[steps % season - season, None] + np.outer(deviations, SCORES))
    index = pd.MultiIndex.from_product([ids, case.times[case.times > cutoff][: case.horizon]], names=KEYS)
    return pd.DataFrame(np.concatenate(quantiles), index, COLUMNS).reset_index()


def score(case: Case) -> dict[str, float]:
    return case.score(pd.concat(forecast(case, cutoff) for cutoff in case.cutoffs))
