"""Time and peak memory of an upload, a training and a forecast over HTTP, at a tenth of the size and in full.

python bench/scale.py [retail] [long] [uneven]
"""

import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from server import serve, train

RANDOM = np.random.default_rng(0)


def table(ids: range, length: int, freq: str, ahead: int = 0) -> pa.Table:
    """Sales with a season and price cuts; `ahead` more rows hold only prices."""
    shape, period = (len(ids), length + ahead), {"D": 7, "min": 60}[freq]
    price = np.where(RANDOM.random(shape) < 0.1, 2.49, 2.99)
    season = 1 + 0.3 * np.sin(2 * np.pi * np.arange(shape[1]) / period)
    y = RANDOM.poisson(RANDOM.lognormal(1, 1, (len(ids), 1)) * season * (3 / price) ** 2)
    times = pd.date_range(end="2025-12-31", periods=shape[1], freq=freq).to_numpy()
    return pa.table(
        {
            "unique_id": np.repeat([f"item{each}" for each in ids], shape[1]),
            "ds": np.tile(times.astype("datetime64[D]" if freq == "D" else "datetime64[s]"), len(ids)),
            "y": pa.array(y.ravel(), mask=np.tile(np.arange(shape[1]) >= length, len(ids))),
            "price": price.ravel(),
        }
    )


def retail(share: float) -> Iterator[pa.Table]:
    """30,000 daily series by 1,900 days."""
    return (table(range(first, first + 1000), 1900, "D", 28) for first in range(0, round(30_000 * share), 1000))


def long(share: float) -> Iterator[pa.Table]:
    """One series of five million minutes."""
    yield table(range(1), round(5e6 * share), "min", 28)


def uneven(share: float) -> Iterator[pa.Table]:
    """A million minutes of one series, among 10,000 series of 100."""
    yield table(range(1), round(1e6 * share), "min", 28)
    yield table(range(1, 1 + round(10_000 * share)), 100, "min", 28)


def peak_gigabytes(pid: int) -> list[float]:
    """Of a process and its children, from Linux's records."""
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e9
    children = " ".join(each.read_text() for each in Path(f"/proc/{pid}/task").glob("*/children")).split()
    return [peak, *(size for child in children for size in peak_gigabytes(int(child)))]


def run(make: Callable[[float], Iterator[pa.Table]], share: float) -> None:
    with tempfile.TemporaryFile() as file, serve() as (client, pid):
        for index, part in enumerate(make(share)):
            pyarrow.csv.write_csv(part, file, pyarrow.csv.WriteOptions(include_header=not index))
        size, clock = file.tell(), [time.perf_counter()]
        file.seek(0)
        client.put("/v1/datasets/large", content=file)
        clock.append(time.perf_counter())
        train(client, "large", horizon=28, known=["price"])
        clock.append(time.perf_counter())
        rows = client.get("/v1/models/large/forecast", params={"format": "csv"}).content.count(b"\n") - 1
        seconds = " | ".join(f"{each:.1f}" for each in np.diff([*clock, time.perf_counter()]))
        api, *workers = peak_gigabytes(pid)
        print(
            f"| {make.__name__} | {size / 1e6:.0f} | {rows} | {seconds} | {api:.2f} | {max(workers):.2f} |", flush=True
        )


if __name__ == "__main__":
    print("| Data | CSV, MB | Forecast rows | Upload, s | Training, s | Forecast, s | API, GB | Worker, GB |")
    for make in (retail, long, uneven):
        for share in (0.1, 1) if make.__name__ in sys.argv[1:] or len(sys.argv) == 1 else ():
            run(make, share)
