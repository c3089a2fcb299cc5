"""Random datasets, written in random dialects and read back."""

import csv
import gzip
import io
import random

import numpy as np
import pandas as pd
import pytest

from tempocast.service.ingest.errors import IngestError

DAYS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y", "%Y%m%d", "%d-%b-%y"]
TIME_FORMATS = {
    "15min": ["%Y-%m-%dT%H:%M:%S", "%d.%m.%Y %H:%M", "%b %d, %Y %I:%M %p"],
    "h": ["%Y-%m-%d %H:%M", "%Y%m%d%H"],
    "D": DAYS,
    "B": DAYS,
    "W-MON": [*DAYS, "%G-W%V"],
    "MS": [*DAYS, "%Y-%m", "%b-%y", "%B %Y", "%YM%m", "%m/%Y"],
    "ME": DAYS,
    "SMS": DAYS,
    "SME": DAYS,
    "QS": DAYS,
    "YS": ["%Y", "%Y-%m-%d"],
}
NAMES = {
    "utf-8": ["Köln", "表", "a;b"],
    "utf-16": ["Köln", "表"],
    "cp1252": ["Köln", "Orléans"],
    "cp932": ["札幌商店", "東京商店"],
}


def write_number(value, style, missing):
    if np.isnan(value):
        return missing
    text = f"{abs(value):,.2f}" if style["grouped"] else f"{abs(value):.2f}"
    text = style["dress"].format(text.translate(str.maketrans(",.", style["marks"])))
    return style["negative"].format(text) if value < 0 else text


def write_file(rng, times, values, encoding, time_format):
    style = {
        "grouped": rng.random() < 0.5,
        "marks": rng.choice([",.", ".,", " ,", "'."]),
        "dress": rng.choice(["{}", "{}", "${}", "{} EUR", "{}%", "{} p"]),
    }
    style["negative"] = "-{}" if style["dress"] == "{} p" else rng.choice(["-{}", "({})"])
    missing, stamps = rng.choice(["", "NA", ".", ":", "n/a", "-"]), list(times.strftime(time_format))
    cells = {name: [write_number(value, style, missing) for value in column] for name, column in values.items()}
    shape = rng.choice(["long", "long", "series", "periods"])
    if shape == "long":
        order = rng.sample(range(3), 3)
        rows = [[name, *pair] for name in cells for pair in zip(stamps, cells[name], strict=True)]
        header = [rng.choice(["sku", "Area"]), rng.choice(["date", "Period"]), rng.choice(["y", "Amount"])]
        header, *rows = ([row[index] for index in order] for row in [header, *rows])
    elif shape == "series":
        header, rows = ["Date", *cells], list(zip(stamps, *cells.values(), strict=True))
    else:
        header, rows = ["Area", *stamps], [[name, *column] for name, column in cells.items()]
    rows = rng.choice([rows, rows[::-1], rng.sample(rows, len(rows))])
    above = rng.choice([[], [["Sales, all areas"], []], [["Exported", "2024-05-30"], ["By", "the till"], []]])
    below = rng.choice([[], [[], ["Source: the till, 2024"]], [[""] * len(header)] * 2])
    dialect = {"delimiter": rng.choice(",;\t|"), "lineterminator": rng.choice(["\n", "\r\n", "\r"])}
    writer = csv.writer(text := io.StringIO(), quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), **dialect)
    writer.writerows([*above, header, *rows, *below])
    content = text.getvalue().encode(encoding)
    return gzip.compress(content) if rng.random() < 0.1 else content


@pytest.mark.parametrize("seed", range(300))
def test_a_random_dialect_gives_back_the_dataset(read, seed):
    rng, noise = random.Random(seed), np.random.default_rng(seed)
    freq, encoding = rng.choice(list(TIME_FORMATS)), rng.choice(list(NAMES))
    start = pd.Timestamp("1995-01-01") + pd.Timedelta(days=rng.randrange(9000))
    times = pd.date_range(start, periods=rng.randint(14, 60), freq=freq)
    values = {}
    for name in rng.sample([*NAMES[encoding], "007", "7", "NA", "North, upper"], rng.randint(2, 4)):
        values[name] = (noise.normal(1, 1, len(times)) * 10 ** rng.randint(0, 6)).round(2)
        values[name][1:-1][noise.random(len(times) - 2) < 0.1] = np.nan
    content = write_file(rng, times, values, encoding, rng.choice(TIME_FORMATS[freq]))

    upload = read(content)

    assert sorted(upload.ids) == sorted(values)
    for name, series, _ in upload:
        np.testing.assert_array_equal(series.y, values[name])
        assert upload.schema.calendar.times(range(series.start, series.stop)).equals(times.as_unit("s"))


@pytest.mark.parametrize("seed", range(300))
def test_a_damaged_file_is_read_or_refused_but_never_crashes(read, seed):
    rng = random.Random(seed)
    freq = rng.choice(list(TIME_FORMATS))
    times = pd.date_range("2024-01-01", periods=rng.randint(1, 6), freq=freq)
    values = {"A": np.arange(len(times)) * 1000.5, "B": np.ones(len(times))}
    content = bytearray(write_file(rng, times, values, "utf-8", rng.choice(TIME_FORMATS[freq])))
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(content) + 1)
        content[at : at + rng.choice([0, 1, 10, 1000])] = rng.choices(b'0129,;\t\n"-./: a\xff\0', k=rng.randint(0, 3))
    options = rng.choice([{}, {}, {"freq": "D", "aggregate": "sum"}, {"timezone": "America/Havana"}, {"freq": "W"}])
    try:
        upload = read(bytes(content), limits={"max_cells": 100_000}, **options)
    except IngestError:
        return
    assert upload.report.values == np.isfinite(upload.cells[:, 0]).sum() > 0
    assert upload.report.series == len(set(upload.ids))
