"""Architectures on a task where memory matters: each value echoes the one a long, fixed lag before it.

python bench/long_lag.py [--lag 50] [--quality standard] [--seeds 2]

The lag is no season, so the smoothers cannot hold it. Errors are over the true process's, so 1 is the best.
"""

import argparse
from statistics import NormalDist

import numpy as np
import pandas as pd
import suite

from tempocast import models

ECHO, SERIES, LENGTH, HORIZON = 0.9, 300, 1000, 2
SHAPES = [
    {"architecture": "tcn"},
    {"architecture": "tcn", "levels": 5},
    {"architecture": "tcn", "levels": 5, "channels": 8},
    {"architecture": "tcn", "kernel_size": 8, "levels": 3},
    {"architecture": "hybrid"},
    {"architecture": "lstm"},
    {"architecture": "lstm", "channels": 128},
]


def echoes(lag: int, seed: int) -> np.ndarray:
    """(series, time), of deviation one."""
    y = np.random.default_rng(seed).normal(size=(SERIES, LENGTH))
    for step in range(lag, LENGTH):
        y[:, step] = ECHO * y[:, step - lag] + (1 - ECHO**2) ** 0.5 * y[:, step]
    return y


def loss(actual: np.ndarray, deciles: np.ndarray) -> float:
    misses = actual.reshape(-1, 1) - deciles
    return float((misses * (suite.DECILES - (misses < 0))).mean())


def run(shape: dict[str, object], lag: int, quality: str, seed: int) -> tuple[float, models.TrainedModel]:
    y, times = echoes(lag, seed), pd.date_range("2020-01-01", periods=LENGTH - HORIZON)
    keys = {"unique_id": np.arange(SERIES).repeat(len(times)), "ds": np.tile(times, SERIES)}
    rows = pd.DataFrame(keys | {"y": y[:, :-HORIZON].ravel()})
    model = models.train(rows, horizon=HORIZON, seasons=[], quality=quality, seed=seed, **shape)
    forecast = model.forecast(rows).astype({"unique_id": int}).sort_values(suite.KEYS)
    noise = [NormalDist(0, (1 - ECHO**2) ** 0.5).inv_cdf(level) for level in suite.DECILES]
    best = ECHO * y[:, -HORIZON - lag : -lag].reshape(-1, 1) + noise
    return loss(y[:, -HORIZON:], forecast[suite.COLUMNS].to_numpy()) / loss(y[:, -HORIZON:], best), model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--lag", type=int, default=50)
    parser.add_argument("--quality", default="standard")
    parser.add_argument("--seeds", type=int, default=2)
    arguments = parser.parse_args()
    print(f"A forecast that ignores the past scores {(1 - ECHO**2) ** -0.5:.2f}.")
    print("| Shape | Receptive field | Network state | Error, by seed |")
    for shape in SHAPES:
        runs = [run(shape, arguments.lag, arguments.quality, seed) for seed in range(arguments.seeds)]
        memory = runs[0][1].memory()
        state = memory.state_parts.convolution + memory.state_parts.recurrent
        errors = ", ".join(f"{error:.2f}" for error, _ in runs)
        print(f"| {shape} | {memory.receptive_field} | {state} | {errors} |", flush=True)


if __name__ == "__main__":
    main()
