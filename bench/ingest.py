"""Reading a million rows, as a ratio to pandas.read_csv with date parsing in the same run.

python bench/ingest.py [--url http://127.0.0.1:8000]    with a server, also from request to committed
"""

import argparse
import io
import time
import urllib.request
import uuid
from collections.abc import Callable

import numpy as np
import pandas as pd

from tempocast.service.ingest.options import Limits, ReadOptions
from tempocast.service.ingest.pipeline import read

REPEATS = 5


def frame(series: int, periods: int, freq: str) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "unique_id": np.repeat([f"item_{index}" for index in range(series)], periods),
            "ds": np.tile(pd.date_range("2020-01-01", periods=periods, freq=freq), series),
            "y": np.random.default_rng(0).gamma(2, 1000, series * periods).round(2),
        }
    )


def messy(rows: pd.DataFrame) -> bytes:
    """Shuffled, in cp1252, with a title, a total, day-first dates, decimal commas, thousands and a currency."""
    rows = rows.sample(frac=1, random_state=0)
    amounts = rows["y"].map("{:,.2f} €".format).str.translate(str.maketrans(",.", ".,"))
    table = pd.DataFrame({"Artikel": rows["unique_id"], "Datum": rows["ds"], "Umsatz": amounts})
    text = table.to_csv(sep=";", index=False, date_format="%d.%m.%Y %H:%M", lineterminator="\r\n")
    return f"Umsätze\r\n\r\n{text}Summe;;1,00 €\r\n".encode("cp1252")


def timed(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def with_pandas(content: bytes) -> None:
    pd.read_csv(io.BytesIO(content), parse_dates=["ds"])


def upload_seconds(url: str, content: bytes) -> float:
    address = f"{url}/v1/datasets/bench-{uuid.uuid4().hex}"
    request = urllib.request.Request(address, content, {"Content-Type": "text/csv"}, method="PUT")
    seconds = timed(lambda: urllib.request.urlopen(request).read())
    urllib.request.urlopen(urllib.request.Request(address, method="DELETE")).read()
    return seconds


def compare(url: str | None) -> None:
    print(f"{'file':32}{'pandas':>8}{'read':>8}{'ratio':>7}" + (f"{'upload':>8}{'ratio':>7}" if url else ""))
    for name, rows in (("1,000 daily series", frame(1000, 1000, "D")), ("one series", frame(1, 10**6, "min"))):
        clean = rows.to_csv(index=False).encode()
        for kind, content in (("clean", clean), ("messy", messy(rows))):
            runs = [
                [timed(with_pandas, clean), timed(read, content, ReadOptions(), Limits())]
                + ([upload_seconds(url, content)] if url else [])
                for _ in range(REPEATS)
            ]
            peer, *ours = np.min(runs, axis=0)
            print(f"{name + ', ' + kind:32}{peer:8.2f}" + "".join(f"{own:8.2f}{own / peer:7.2f}" for own in ours))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--url")
    compare(parser.parse_args().url)
