"""Small files that would expand to gigabytes are refused by a limit, and real ones that compress well are read."""

import gzip
import io
import json
import os
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from tempocast.service.errors import ServiceError
from tempocast.service.ingest.options import Limits, ReadOptions
from tempocast.service.ingest.pipeline import read_json
from tempocast.service.ingest.result import NEVER, count_values

DAYS = pd.date_range("2000-01-01", periods=9000).strftime("%Y-%m-%d").tolist()
TOP = "unique_id,ds,y\n" + "".join(f"a,{day},1\n" for day in DAYS[:400])


def gzipped(start, repeated="", megabytes=0, end=""):
    """Gzip files may be joined, so a megabyte is compressed once."""
    megabyte = gzip.compress((repeated * (10**6 // max(len(repeated), 1))).encode())
    return gzip.compress(start.encode()) + megabyte * megabytes + gzip.compress(end.encode())


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def workbook(rows, strings=(), declared="", dimension="A1"):
    """A workbook from the XML of its rows."""
    openpyxl.Workbook().save(file := io.BytesIO())
    with zipfile.ZipFile(file) as empty:
        files = {name: empty.read(name) for name in empty.namelist()}
    space = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    sheet = f'<worksheet {space}><dimension ref="{dimension}"/><sheetData>{rows}</sheetData></worksheet>'
    shared = f"<sst {space} {declared}>{''.join(f'<si><t>{text}</t></si>' for text in strings)}</sst>"
    return zipped(files | {"xl/worksheets/sheet1.xml": sheet, "xl/sharedStrings.xml": shared})


def sheet_rows(count, note=""):
    return "".join(
        f'<row r="{row}"><c r="A{row}" t="str"><v>{DAYS[row % 9000]}</v></c><c r="B{row}"><v>{row}</v></c>'
        + (f'<c r="C{row}" t="s"><v>{note}</v></c></row>' if note else "</row>")
        for row in range(1, count + 1)
    )


def parquet(columns, groups=1, **options):
    table = pa.table(columns)
    with pyarrow.parquet.ParquetWriter(file := io.BytesIO(), table.schema, compression="zstd", **options) as writer:
        for _ in range(groups):
            writer.write_table(table)
    return file.getvalue()


def repeated_text(length, rows):
    return pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), ["x" * length])


def spread_rows(series):
    times = ("2024-01-01 00:00", "2024-01-01 00:01", "2024-12-01 00:00")
    return [{"unique_id": f"s{number}", "ds": time, "y": 1} for number in range(series) for time in times]


def as_csv(rows):
    return pd.DataFrame(rows).to_csv(index=False).encode()


def as_json(document):
    return json.dumps(document).encode()


def key_each(count):
    return [{"ds": DAYS[row], "y": row, f"k{row}": "a"} for row in range(count)]


EXPANDING = {
    "gzipped blank lines": lambda: gzipped("ds,y\n2024-01-01,1\n", "\n", 100),
    "lines that end in returns": lambda: gzipped(TOP, "\r", 300),
    "zipped lines of separators": lambda: zipped({"a.csv": TOP + ",,\n" * 3_000_000}),
    "lines of spaces": lambda: gzipped(TOP, " \n", 2),
    "blank lines below many columns": lambda: ((",1" * 999 + "\n") * 300 + "\n" * 500_000).encode(),
    "one long line between spaces": lambda: gzipped("ds y\n" + "2024-01-01 1\n" * 400, "1 ", 50),
    "a workbook that repeats a text": lambda: workbook(sheet_rows(9000, "0"), ["x" * 300_000]),
    "the same with unusual markup": lambda: workbook(sheet_rows(9000, "&#49;"), ["a", "x" * 300_000]),
    "a far cell": lambda: workbook(sheet_rows(9) + '<row r="1000000"><c r="AD1000000"><v>1</v></c></row>'),
    "cells without addresses": lambda: workbook(
        f"<row>{'<c><v>1</v></c>' * 2000}</row>{'<row/>' * 15_000}<row><c><v>1</v></c></row>"
    ),
    "declared strings": lambda: workbook(sheet_rows(9), ["a"], 'uniqueCount="4000000000"'),
    "Parquet that repeats a text": lambda: parquet({"note": repeated_text(100_000, 100_000)}, store_schema=False),
    "the same as a category": lambda: parquet({"note": repeated_text(100_000, 100_000)}),
    "the same by shared prefixes": lambda: parquet(
        {"note": ["x" * 200_000] * 50}, 200, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY"
    ),
    "Parquet of nulls": lambda: parquet({"ds": pa.nulls(10**6, pa.int8()), "y": pa.nulls(10**6, pa.int8())}, 20),
    "JSON of empty rows": lambda: gzipped("[", "{},", 20, "{}]"),
    "JSON Lines of blank lines": lambda: gzipped("{}\n{}", "\n", 20),
    "JSON rows with a key each": lambda: as_json(key_each(7000)),
    "JSON columns with a key each": lambda: as_json({f"k{n}": {day: 1} for n, day in enumerate(DAYS[:7000])}),
    "JSON rows that share a text": lambda: as_json([{"note": "x" * 50_000, "rows": [{"y": 1}] * 5000}]),
}
REFUSED = {name: (build, "max_expansion") for name, build in EXPANDING.items()} | {
    "three rows a series": (lambda: as_csv(spread_rows(500)), "max_sparsity"),
    "the same among repeats": (
        lambda: gzipped(as_csv(spread_rows(100)).decode(), "s0,2024-01-01 00:00,1\n", 3),
        "max_sparsity",
    ),
    "plain blank lines": (lambda: (TOP + "\n" * 6_000_000).encode(), "max_sparsity"),
    "a wide table of blanks": (
        lambda: gzipped(f"id,{','.join(DAYS[:2000])}\n" + "".join(f"s{n},1{',' * 1999}1\n" for n in range(3000))),
        "max_sparsity",
    ),
    "fewer JSON rows with a key each": (lambda: as_json(key_each(1000)), "max_covariates"),
    "endless notes": (lambda: gzipped(TOP, "a note,,\n", 5), "max_skipped_rows"),
}

READ = {
    "a constant text in JSON": (lambda: as_json({"ds": DAYS, "y": list(range(9000)), "note": "x" * 10**7}), 9000),
    "a million blank lines": (lambda: gzipped(TOP, "\n", 1), 400),
    "a sheet that declares every cell": (
        lambda: workbook(sheet_rows(9) + '<row r="1048576"><c r="Z1048576" s="0"/></row>', dimension="A1:XFD1048576"),
        9,
    ),
    "a long text that one cell uses": (lambda: workbook(sheet_rows(5000, "0"), ["a", "x" * 300_000]), 5000),
    "Parquet with a text and lists": (
        lambda: parquet({"ds": DAYS, "y": range(9000), "note": ["x" * 2000] * 9000, "tags": [[1]] * 9000}),
        9000,
    ),
}
CAPPED_READER = """
import resource, sys
from pathlib import Path
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
from tempocast.service.errors import ServiceError
from tempocast.service.ingest.options import Limits, ReadOptions
from tempocast.service.ingest.pipeline import read
for path in map(Path, sys.argv[1:]):
    try:
        outcome = f"{read(path, ReadOptions(), Limits()).report.values} values"
    except ServiceError as error:
        outcome = str(error)
    path.with_suffix(".txt").write_text(outcome)
"""


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """What became of each file in a process that has 1 GiB. Thread stacks and reserved pools would count too."""
    folder, cases = tmp_path_factory.mktemp("limits"), REFUSED | READ
    paths = [folder / name for name in cases]
    for path in paths:
        path.write_bytes(cases[path.name][0]())
    lean = {"ARROW_DEFAULT_MEMORY_POOL": "system", "OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-c", CAPPED_READER, *paths], env=os.environ | lean, check=True, timeout=300)
    return {path.name: path.with_suffix(".txt").read_text() for path in paths}


@pytest.mark.parametrize("name", REFUSED)
def test_a_small_file_that_expands_is_refused_by_a_named_limit(outcomes, name):
    assert f"TEMPOCAST_LIMITS__{REFUSED[name][1].upper()}" in outcomes[name]


@pytest.mark.parametrize("name", READ)
def test_a_small_job_is_read_in_little_memory(outcomes, name):
    assert outcomes[name] == f"{READ[name][1]} values"


@pytest.mark.parametrize("options", [{"fill": "zero"}, {"aggregate": "sum", "freq": "min"}])
def test_zeros_count_as_empty_cells(refusal, options):
    assert "max_sparsity" in str(refusal(as_csv(spread_rows(20)), **options))


def test_the_rows_of_a_request_have_the_same_limits(read):
    schema = read(as_csv(spread_rows(1))).schema
    with pytest.raises(ServiceError, match="max_sparsity"):
        read_json(spread_rows(20), ReadOptions(), Limits(), schema)
    with pytest.raises(ServiceError, match="max_expansion"):
        read_json(key_each(7000), ReadOptions(), Limits(), schema)


def test_raising_a_limit_lets_the_file_in(read, refusal):
    blanks = gzipped(TOP, "\n", 1)
    for limit in ("max_expansion", "max_sparsity"):
        assert limit in str(refusal(blanks, limits={limit: 50}))
    assert len(read(as_csv(spread_rows(12)), limits={"max_sparsity": 1200}).cells) == 12 * (335 * 1440 + 1)


def test_parquet_with_shared_prefixes_is_read_whole(read):
    times = pd.date_range("2020-01-01", periods=200_000, freq="min").astype(str)
    columns = {"ds": times, "y": np.arange(len(times)), "shop": repeated_text(1, len(times))}
    content = parquet(columns, use_dictionary=["shop"], column_encoding={"ds": "DELTA_BYTE_ARRAY"})
    assert (read(content).cells[:, 0] == columns["y"]).all()


def test_sparse_order_lines_are_summed_into_zeros(read):
    random = np.random.default_rng(0)
    orders = {"sku": random.integers(6000, size=25_000), "date": random.choice(DAYS[:1900], 25_000), "units": 2}
    upload = read(gzip.compress(as_csv(orders)), freq="D", aggregate="sum")
    assert len(upload.cells) > 8_000_000
    assert upload.cells.sum() == 50_000


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.9, 1])
def test_values_are_counted_alike_among_few_gaps_and_many(share):
    random = np.random.default_rng(1)
    bounds, starts = np.append(0, random.integers(0, 9, 200).cumsum()), random.integers(-5, 5, 200)
    y = np.where(random.random(bounds[-1]) < share, np.nan, 1)
    places = [
        start + np.flatnonzero(~np.isnan(part)) for start, part in zip(starts, np.split(y, bounds[1:-1]), strict=True)
    ]
    early = [own[own < 4] for own in places]
    expected = [(len(a), *(b[[0, -1]] if len(b) else (NEVER, NEVER))) for a, b in zip(places, early, strict=True)]
    assert list(zip(*count_values(y, starts, bounds, before=4), strict=True)) == expected
