"""Tempocast over HTTP beside its peers: scaled quantile loss relative to seasonal naive, coverage and time.

python bench/accuracy.py tcn lstm:fast [--folder FOLDER] [--sets a,b] [--seeds 3]
python bench/accuracy.py tcn nf-tcn auto-ets --peer-python PEERS/bin/python

A runner is ARCHITECTURE[:QUALITY][+chronos-2], or a peer: nf-tcn, nf-lstm, auto-ets.
The sets `alone` and `alone48` train single series.
"""

import argparse
import json
import os
import subprocess
import sys
import time
import uuid
from pathlib import Path

import httpx
import naive
import numpy as np
import pandas as pd
import suite
from server import finished, serve, train

BASELINE = "seasonal-naive"


def run_tempocast(client: httpx.Client, case: suite.Case, runner: str, seed: int) -> dict[str, float]:
    """The clock runs from the upload on. Test rows are appended only once they have been forecast."""
    network, _, foundation = runner.partition("+")
    architecture, _, quality = network.partition(":")
    name, cutoffs, forecasts = uuid.uuid4().hex, case.cutoffs, []
    ends = [pd.Timestamp.min, *cutoffs]
    files = [
        pd.concat([case.rows[case.rows.ds.between(start, end, "right")], case.future(end)[: None if case.known else 0]])
        .to_csv(index=False)
        .encode()
        for start, end in zip(ends, cutoffs, strict=False)
    ]
    began = time.perf_counter()
    client.put(f"/v1/datasets/{name}", content=files[0])
    settings = {"architecture": architecture, "quality": quality or "standard", "seed": seed}
    settings["defaults"] = dict.fromkeys(case.known, "last")  # some sets have blanks in their known columns
    train(client, name, horizon=case.horizon, known=case.known, foundation=foundation or None, **settings)
    training, query = time.perf_counter() - began, {"format": "csv", "origin": "common"}
    for window, file in enumerate(files):
        if window:
            client.post(f"/v1/datasets/{name}/observations", content=file)
        if cutoffs[window] in case.training_cutoffs[1:]:
            asked = time.perf_counter()
            query["version"] = finished(client, "jobs", client.post(f"/v1/models/{name}/train"))["version"]
            training += time.perf_counter() - asked
        forecasts.append(client.get(f"/v1/models/{name}/forecast", params=query).content)
    seconds = {"training": training, "forecasting": time.perf_counter() - began - training}
    client.delete(f"/v1/datasets/{name}", params={"force": True})
    return case.score(pd.concat(map(suite.read, forecasts))) | seconds


def is_peer(runner: str) -> bool:
    return "-" in runner.partition("+")[0] and not runner.startswith("lstm-tcn")


def run_peer(python: str, peer: str, name: str, folder: Path) -> list[dict[str, float]]:
    command = [python, Path(__file__).with_name("peers.py"), peer, name, folder]
    lines = subprocess.check_output(command, env=os.environ | {"OMP_NUM_THREADS": "1"}, text=True).splitlines()
    return [json.loads(line) for line in lines if line.startswith("{")]


def geometric_mean(values: pd.Series) -> float:
    return float(np.exp(np.log(values).mean()))


def report(results: pd.DataFrame) -> None:
    cases = results.groupby(["runner", "set", "case"], sort=False).mean()
    cases["sql"] /= cases.sql[BASELINE].reindex(cases.index.droplevel("runner")).to_numpy()
    cases["seconds"] = cases.training + cases.forecasting
    ways = {
        "sql": geometric_mean,
        "coverage": "mean",
        "training": geometric_mean,
        "seconds": geometric_mean,
        "total": "mean",
    }
    sets = cases.drop(BASELINE, level="runner").groupby(["set", "runner"], sort=False).agg(ways)
    titles = {
        "sql": "SQL relative to seasonal naive",
        "coverage": "Coverage of the 80% interval",
        "training": "Seconds to train",
        "seconds": "Seconds to train and forecast",
        "total": "Sum of the means over the actual total",
    }
    for measure, title in titles.items():
        table = sets[measure].unstack(sort=False)
        table.loc["all"] = table.agg(ways[measure])
        print(f"\n{title}\n{table.round(3).to_string()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("runners", nargs="+")
    parser.add_argument("--peer-python", help="one with statsforecast and neuralforecast")
    parser.add_argument("--folder", type=Path, default=suite.FOLDER)
    parser.add_argument("--sets")
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args()
    if not arguments.peer_python and any(map(is_peer, arguments.runners)):
        parser.error("a peer needs --peer-python")
    results = []
    with serve(threads=1) as (client, _):
        # Imports and compilation are paid once by a worker, as the peers' imports are left out of their times.
        client.put("/v1/datasets/warm", content="ds,y\n2024-01-01,1\n2024-01-02,2\n2024-01-03,4\n")
        train(client, "warm", horizon=1, quality="fast")
        client.get("/v1/models/warm/forecast", params={"origin": "common"})
        for name in arguments.sets.split(",") if arguments.sets else suite.names(arguments.folder):
            cases = suite.load(arguments.folder, name)
            for runner in [BASELINE, *arguments.runners]:
                if runner == BASELINE and not arguments.peer_python:
                    runs = [[naive.score(case) for case in cases]]
                elif is_peer(runner):
                    runs = [run_peer(arguments.peer_python, runner, name, arguments.folder)]
                else:
                    runs = [
                        [run_tempocast(client, case, runner, seed) for case in cases] for seed in range(arguments.seeds)
                    ]
                for run in runs:
                    for case, figures in enumerate(run):
                        results.append({"runner": runner, "set": name, "case": case} | figures)
                        print(json.dumps(results[-1]), file=sys.stderr, flush=True)
    report(pd.DataFrame(results))


if __name__ == "__main__":
    main()
