"""Reading a million rows, as a ratio to pandas.read_csv with date parsing in the same run.

python bench/ingest.py [--url http://127.0.0.1:8000]    with a server, also from request to committed
"""

import argparse
import io
import urllib.request
import uuid
from functools import partial

import numpy as np
import pandas as pd
from timing import Timer, Trial, trial

from tempocast.service.ingest.options import Limits, ReadOptions
from tempocast.service.ingest.pipeline import read

TIMER = Timer(repeats=5, warm_up=0, statistic=min)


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


def with_pandas(content: bytes) -> None:
    pd.read_csv(io.BytesIO(content), parse_dates=["ds"])


def upload(url: str, content: bytes) -> Trial:
    address = f"{url}/v1/datasets/bench-{uuid.uuid4().hex}"
    request = urllib.request.Request(address, content, {"Content-Type": "text/csv"}, method="PUT")
    delete = urllib.request.Request(address, method="DELETE")
    return trial(lambda: urllib.request.urlopen(request).read(), after=lambda: urllib.request.urlopen(delete).read())


def compare(url: str | None) -> None:
    print(f"{'file':32}{'pandas':>8}{'read':>8}{'ratio':>7}" + (f"{'upload':>8}{'ratio':>7}" if url else ""))
    for name, rows in (("1,000 daily series", frame(1000, 1000, "D")), ("one series", frame(1, 10**6, "min"))):
        clean = rows.to_csv(index=False).encode()
        for kind, content in (("clean", clean), ("messy", messy(rows))):
            trials = [trial(partial(with_pandas, clean)), trial(partial(read, content, ReadOptions(), Limits()))]
            peer, *ours = TIMER.interleaved(*trials, *([upload(url, content)] if url else []))
            print(f"{name + ', ' + kind:32}{peer:8.2f}" + "".join(f"{own:8.2f}{own / peer:7.2f}" for own in ours))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--url")
    compare(parser.parse_args().url)
