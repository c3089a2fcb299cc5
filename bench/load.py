"""One series' stored forecast under wrk, beside an empty FastAPI route in the same run; and appends, many and large.

python bench/load.py [--setup postgresql|embedded] [--seconds 5]
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import backing
import httpx
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from fastapi import FastAPI
from server import serve, train

CONNECTIONS, APPENDERS, APPENDS_EACH, ROUNDS = 16, 50, 20, 3
SERIES, DAYS, HORIZON = 200, 400, 14
FORECAST = "/v1/models/load/forecast?series=s0"
RETAIL_SERIES, RETAIL_DAYS = 30_000, 1900
MILLISECONDS = {"us": 0.001, "ms": 1, "s": 1000}

empty = FastAPI()


@empty.get("/")
async def nothing() -> dict[str, str]:
    return {}


class Load(NamedTuple):
    rate: float
    p99: float  # in milliseconds


def wrk(url: str, seconds: int, *headers: str) -> Load:
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--latency", *(f"-H{each}" for each in headers), url]
    text = subprocess.check_output(command, text=True)
    if "Non-2xx" in text or "Socket errors" in text:
        raise RuntimeError(text)
    p99, unit = re.search(r"99%\s+([\d.]+)(\w+)", text).groups()
    return Load(float(re.search(r"Requests/sec:\s+(\S+)", text)[1]), float(p99) * MILLISECONDS[unit])


@contextmanager
def empty_route() -> Iterator[str]:
    port = backing.free_port()
    options = f"--port {port} --log-level warning --no-access-log --no-proxy-headers".split()
    with subprocess.Popen([sys.executable, "-m", "uvicorn", "load:empty", *options], cwd=Path(__file__).parent) as peer:
        try:
            for _ in range(600):
                with suppress(httpx.TransportError):
                    httpx.get(f"http://127.0.0.1:{port}", trust_env=False)
                    break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/"
        finally:
            peer.terminate()


def prepare(client: httpx.Client) -> None:
    index = pd.MultiIndex.from_product(
        [[f"s{number}" for number in range(SERIES)], pd.date_range("2023-01-01", periods=DAYS)],
        names=["unique_id", "ds"],
    )
    rows = pd.DataFrame({"y": np.random.default_rng(0).gamma(5, size=len(index))}, index)
    client.put("/v1/datasets/load", content=rows.to_csv())
    train(client, "load", horizon=HORIZON, quality="fast")


def rates(client: httpx.Client, peer: str, seconds: int) -> None:
    url, tag = str(client.base_url.join(FORECAST)), client.get(FORECAST).headers["etag"]
    if client.get(FORECAST, headers={"If-None-Match": tag}).status_code != 304:
        raise RuntimeError("the ETag gave no 304")
    targets = {"empty route": [peer], "forecast": [url], "forecast, 304": [url, f"If-None-Match: {tag}"]}
    rounds = [{name: wrk(to, seconds, *headers) for name, (to, *headers) in targets.items()} for _ in range(ROUNDS)]
    for name in targets:
        rate = statistics.median(each[name].rate for each in rounds)
        ratio = statistics.median(each[name].rate / each["empty route"].rate for each in rounds)
        print(f"{name:<28}{rate:>8.0f}/s  {ratio:.2f} of the empty route")


def while_training(client: httpx.Client, seconds: int) -> None:
    slow = {"dataset": "load", "horizon": HORIZON, "quality": "best", "architecture": "lstm", "channels": 256}
    job = f"/v1/jobs/{client.put('/v1/models/slow', json=slow).json()['id']}"
    for _ in range(600):
        if client.get(job, params={"wait": 0.2}).json()["progress"]:
            break
    load = wrk(str(client.base_url.join(FORECAST)), 2 * seconds)
    if client.get(job).json()["status"] != "running":
        raise RuntimeError("the training did not last")
    client.delete("/v1/models/slow")
    print(f"{'forecast, while training':<28}{load.rate:>8.0f}/s  p99 {load.p99:.1f} ms")


def appenders(client: httpx.Client) -> None:
    def append(number: int) -> list[int]:
        with httpx.Client(base_url=client.base_url, timeout=120, trust_env=False) as own:
            rows = ([{"unique_id": f"s{number}", "ds": str(day), "y": 1}] for day in days)
            return [own.post("/v1/datasets/load/observations", json=row).status_code for row in rows]

    days, began = pd.date_range("2023-01-01", periods=DAYS + APPENDS_EACH).date[DAYS:], time.perf_counter()
    with ThreadPoolExecutor(APPENDERS) as pool:
        statuses = Counter(status for some in pool.map(append, range(APPENDERS)) for status in some)
    rate = statuses.total() / (time.perf_counter() - began)
    stored = client.get("/v1/datasets/load").json()["values"] - SERIES * DAYS
    print(f"{f'{APPENDERS} appenders':<28}{rate:>8.0f}/s  statuses {dict(statuses)}, {stored} rows stored")


def a_day_for_many(client: httpx.Client) -> None:
    ids, random = pa.array([f"s{number}" for number in range(RETAIL_SERIES)]), np.random.default_rng(0)

    def seconds(method: str, path: str, days: np.ndarray) -> float:
        series = np.arange(RETAIL_SERIES, dtype=np.int32).repeat(len(days))
        columns = {"unique_id": pa.DictionaryArray.from_arrays(series, ids), "ds": np.tile(days, RETAIL_SERIES)}
        columns |= {name: random.integers(9, size=len(series), dtype=np.int8) for name in ("y", "price")}
        pyarrow.parquet.write_table(pa.table(columns), file := pa.BufferOutputStream())
        return client.request(method, path, content=file.getvalue().to_pybytes()).elapsed.total_seconds()

    days = np.datetime64("2020-01-01") + np.arange(RETAIL_DAYS + ROUNDS)
    upload = seconds("PUT", "/v1/datasets/retail", days[:RETAIL_DAYS])
    append = statistics.median(seconds("POST", "/v1/datasets/retail/observations", day) for day in days[-ROUNDS:, None])
    print(f"{RETAIL_SERIES} series: upload of {RETAIL_DAYS} days {upload:.1f} s, append of one day {append:.1f} s")


def run(setup: str, seconds: int) -> None:
    print(setup)
    with ExitStack() as stack:
        for name in ("TEMPOCAST_DATABASE_URL", "TEMPOCAST_BROKER_URL"):
            os.environ.pop(name, None)
        if setup == "postgresql":
            os.environ["TEMPOCAST_DATABASE_URL"] = stack.enter_context(backing.Postgres()).url()
            os.environ["TEMPOCAST_BROKER_URL"] = stack.enter_context(backing.Redis()).url()
        client, _ = stack.enter_context(serve())
        prepare(client)
        rates(client, stack.enter_context(empty_route()), seconds)
        while_training(client, seconds)
        appenders(client)
        a_day_for_many(client)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--setup", choices=["postgresql", "embedded"], help="the default is both")
    parser.add_argument("--seconds", type=int, default=5, help="of each run of wrk")
    arguments = parser.parse_args()
    for each in [arguments.setup] if arguments.setup else ["embedded", "postgresql"]:
        run(each, arguments.seconds)
