"""Forecasts from a stored model over HTTP, beside neuralforecast's `predict` in process; and start-up times.

python bench/serving.py --peer-python PEERS/bin/python
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from itertools import count

import numpy as np
import pandas as pd
import suite
from timing import Timer, Work, trial

SERIES, DAYS, HORIZON = 10_000, 120, 14


def sales() -> pd.DataFrame:
    random = np.random.default_rng(0)
    y = random.poisson(random.lognormal(3, 1, (SERIES, 1)) * (1 + 0.3 * np.sin(2 * np.pi * np.arange(DAYS) / 7)))
    ids, days = [f"s{each}" for each in range(SERIES)], pd.date_range("2024-01-01", periods=DAYS)
    return pd.DataFrame({"y": y.ravel() * 1.0}, pd.MultiIndex.from_product([ids, days], names=suite.KEYS)).reset_index()


def median_seconds(work: Work, repeats: int, before: Work = lambda: None) -> float:
    return Timer(repeats=repeats, warm_up=1, statistic=statistics.median).seconds(trial(work, before))


def peer() -> dict[str, float]:
    import peers

    peers.quieten()
    rows = sales()
    # How long it has trained does not change how long it takes to predict.
    runner = peers.fit_neural("TCN", suite.Case(rows, 7, HORIZON, 1, []), max_steps=2)
    one = rows[rows.unique_id == "s0"]
    return {"one": median_seconds(lambda: runner.predict(one), 50), "all": median_seconds(runner.predict, 3)}


def tempocast() -> dict[str, float]:
    from server import COMMAND, serve, train

    def append(ids: list[str]) -> None:
        day = (pd.Timestamp("2024-01-01") + pd.Timedelta(days=next(days))).date()
        client.post(
            f"{dataset}/observations", content="unique_id,ds,y\n" + "".join(f"{each},{day},20\n" for each in ids)
        )

    def append_and_fetch() -> None:
        append(["s0"])
        client.get(forecast, params={"series": "s0"})

    days, rows = count(DAYS), sales()
    dataset, forecast, ids = "/v1/datasets/sales", "/v1/models/sales/forecast", list(rows.unique_id.unique())
    with serve(threads=1) as (client, _):
        client.put(dataset, content=rows.to_csv(index=False))
        train(client, "sales", horizon=HORIZON, quality="fast")
        # Each write makes the answer in the API's cache stale, so that it is built again.
        seconds = {
            "all": median_seconds(lambda: client.get(forecast), 3, before=lambda: append(["s1"])),
            "all, after a new row for each": median_seconds(lambda: client.get(forecast), 3, lambda: append(ids)),
        }
        time.sleep(10)  # for the worker, which keeps these forecasts as issued
        seconds["one"] = median_seconds(append_and_fetch, 200)
    began = time.perf_counter()
    with serve() as (client, _):
        client.get("/health")
        healthy = time.perf_counter() - began
    usage = median_seconds(lambda: subprocess.check_output([COMMAND, "--help"]), 5)
    return seconds | {"tempocast --help": usage, "serve until healthy": healthy}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", required=True, help="one with neuralforecast")
    command = [parser.parse_args().peer_python, __file__, "peer"]
    output = subprocess.check_output(command, env=os.environ | {"OMP_NUM_THREADS": "1"}, text=True)
    theirs = json.loads(output.splitlines()[-1])
    for work, seconds in tempocast().items():
        other = theirs.get(work.partition(",")[0])
        beside = f", neuralforecast {1000 * other:.1f} ms: {other / seconds:.1f} times as fast" if other else ""
        print(f"{work}: {1000 * seconds:.1f} ms{beside}")


if __name__ == "__main__":
    print(json.dumps(peer())) if sys.argv[1:] == ["peer"] else main()
