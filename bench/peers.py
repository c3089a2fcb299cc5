"""Run one peer on one set, and print a JSON line for each of its cases: peers.py PEER SET FOLDER

Peers keep their defaults, apart from a quantile loss, robust scaling and what they require. neuralforecast needs an
older pandas than Tempocast, so this runs in an environment of its own.
"""

import json
import logging
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from suite import COLUMNS, DECILES, KEYS, Case, gapless, load

Forecaster = Callable[[pd.Timestamp], pd.DataFrame]  # cutoff -> unique_id, ds, then nine quantiles in any order
STATISTICAL = {"seasonal-naive": "SeasonalNaive", "auto-ets": "AutoETS"}


def past_columns(case: Case) -> list[str]:
    return case.rows.select_dtypes("number").columns.drop(["y", *case.known]).tolist()


def statistical(model: str, case: Case) -> Forecaster:
    """Fitted again at each cutoff, on the latest steps."""
    import statsforecast.models

    chosen, fallback = getattr(statsforecast.models, model)(case.season), statsforecast.models.Naive()
    runner = statsforecast.StatsForecast([chosen], pd.infer_freq(case.times), fallback_model=fallback)

    def forecast(cutoff: pd.Timestamp) -> pd.DataFrame:
        recent = gapless(case.history(cutoff), ["y"]).groupby("unique_id").tail(case.recent)
        return runner.forecast(case.horizon, recent, level=[20, 40, 60, 80])

    return forecast


def fit_neural(model: str, case: Case, cutoff: pd.Timestamp | None = None, **overrides: int):
    """Its window is three horizons where the series allow, and it trains on whole windows only: padding hurts it."""
    import neuralforecast.losses.pytorch
    import neuralforecast.models

    training = gapless(case.history(cutoff or case.cutoffs[0]), ["y", *case.known, *past_columns(case)])
    shortest, longest = training.unique_id.value_counts().agg(["min", "max"])
    window = max(min(3 * case.horizon, shortest - 1, longest - case.horizon), case.horizon)
    network = getattr(neuralforecast.models, model)(
        case.horizon,
        window,
        futr_exog_list=case.known or None,
        hist_exog_list=past_columns(case) or None,
        loss=neuralforecast.losses.pytorch.MQLoss(quantiles=DECILES.tolist()),
        scaler_type="robust",
        start_padding_enabled=shortest <= window,
        training_data_availability_threshold=[1.0, 0.0],
        **dict.fromkeys(["logger", "enable_progress_bar", "enable_model_summary"], False),
        **overrides,
    )
    runner = neuralforecast.NeuralForecast([network], pd.infer_freq(case.times))
    runner.fit(training)
    return runner


def neural(model: str, case: Case) -> Forecaster:
    runners = {cutoff: fit_neural(model, case, cutoff) for cutoff in case.training_cutoffs}
    columns = ["y", *case.known, *past_columns(case)]
    return lambda cutoff: runners[max(each for each in runners if each <= cutoff)].predict(
        gapless(case.history(cutoff), columns), futr_df=case.future(cutoff) if case.known else None
    )


def run(peer: str, case: Case) -> dict[str, float]:
    began = time.perf_counter()
    forecast = statistical(STATISTICAL[peer], case) if peer in STATISTICAL else neural(peer[3:].upper(), case)
    trained = time.perf_counter()
    table = pd.concat(map(forecast, case.cutoffs), ignore_index=True)
    seconds = {"training": trained - began, "forecasting": time.perf_counter() - trained}
    quantiles = pd.DataFrame(np.sort(table.drop(columns=KEYS).to_numpy(float)), columns=COLUMNS)
    return case.score(table[KEYS].join(quantiles)) | seconds


def quieten() -> None:
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)


if __name__ == "__main__":
    peer, name, folder = sys.argv[1:]
    quieten()
    __import__("statsforecast" if peer in STATISTICAL else "neuralforecast.models")  # before the clock starts
    for case in load(Path(folder), name):
        print(json.dumps(run(peer, case)), flush=True)
