import datetime
import gzip
import io
import json
import zipfile

import openpyxl
import pandas as pd
import pytest

FRAME = pd.DataFrame({"shop": ["Köln", "Köln", "007"], "day": pd.to_datetime(["2024-01-01", "2024-01-02"] * 2)[:3]})
FRAME["units"] = [1.5, 2.0, 1.234]
EXPECTED = ("D", {"Köln": ("2024-01-01", [1.5, 2]), "007": ("2024-01-01", [1.234])})
CSV = FRAME.to_csv(index=False)
ROWS = json.loads(FRAME.to_json(orient="records", date_format="iso"))


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def archive(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as zipped:
        for name, content in files.items():
            zipped.writestr(name, content)
    return file.getvalue()


CELLS = [list(FRAME), *FRAME.to_numpy().tolist()]
FILES = {
    **{name: CSV.encode(name) for name in ("utf-8", "utf-8-sig", "utf-16", "cp1252")},
    "big-endian": f"\ufeff{CSV}".encode("utf-16-be"),
    "old Mac line ends": CSV.replace("\n", "\r").encode(),
    "pipes": CSV.replace(",", "|").encode(),
    "gzip": gzip.compress(CSV.encode("utf-16")),
    "zip with notes": archive({"Metadata.csv": "a,b\n" * 99, "data.csv": CSV}),
    "workbook": workbook(About=[["Made by the till"]], Data=[["Units"], [], *([None, *row] for row in CELLS)]),
    "parquet": FRAME.to_parquet(),
    "parquet with categories and an index": FRAME.astype({"shop": "category"}).set_index("day").to_parquet(),
    "rows": ROWS,
    "rows in an envelope": {"count": 3, "result": {"data": ROWS}},
    "rows after their description": [{"page": 1}, ROWS],
    "columns": {name: [row[name] for row in ROWS] for name in FRAME},
    "lists": [list(FRAME), *(list(row.values()) for row in ROWS)],
    "lines": "".join(json.dumps(row) + "\r\n" for row in ROWS).encode(),
    **{
        f"pandas {orient}": FRAME.to_json(orient=orient, date_format="iso").encode()
        for orient in ("columns", "split", "index", "table")
    },
}


@pytest.mark.parametrize("kind", FILES)
def test_every_format_gives_the_same_series(read, summary, kind):
    assert summary(read(FILES[kind])) == EXPECTED


@pytest.mark.parametrize(
    "document",
    [
        {"2024-01-01": 1, "2024-01-02": 2},
        {"Meta": {"symbol": "X"}, "Daily": {"2024-01-02": {"close": "2"}, "2024-01-01": {"close": "1"}}},
        {"latitude": 48.2, "units": {"rain": "mm"}, "daily": {"time": ["2024-01-01", "2024-01-02"], "rain": [1, 2]}},
        {"North": {"1704067200000": 1, "1704153600000": 2}},
        [{"id": "A", "data": [{"d": "2024-01-01", "v": 1}, {"d": "2024-01-02", "v": 2}]}],
        {"prices": [[1704067200000, 1], [1704153600000, 2]]},
        {"result": [{"metric": {"job": "a"}, "values": [[1704067200, "1"], [1704153600, "2"]]}]},
        {
            "point": {"at": [1, 2]},
            "rain": {"20240101": 1, "20240102": 2} | {f"202402{day}": None for day in range(10, 20)},
        },
        {
            "id": ["geo", "time"],
            "size": [1, 2],
            "dimension": {
                "geo": {"category": {"label": {"AT": "Austria"}}},
                "time": {"category": {"index": {"2024-01-02": 1, "2024-01-01": 0}}},
            },
            "value": {"0": 1, "1": 2},
        },
        [{"d": "2024-01-01", "rate": {"v": "1"}}, {"d": "2024-01-02", "rate": {"v": "2"}}],
    ],
)
def test_json_as_apis_send_it(read, summary, document):
    assert list(summary(read(document))[1].values()) == [("2024-01-01", [1, 2])]


def test_json_with_a_list_of_rows_for_each_series(read):
    rows = [{"date": "2024-01-01", "sales": 1}, {"date": "2024-01-02", "sales": 2}]
    assert read({"north": rows, "south": rows}).ids == ["north", "south"]


def test_one_accent_far_down_is_decoded(read):
    rows = "".join(f"s{index},2024-01-0{day},1\n" for index in range(40_000) for day in (1, 2))
    assert read(f"id,ds,y\n{rows}Café,2024-01-01,1\n".encode("cp1252")).ids[-1] == "Café"


@pytest.mark.parametrize(
    ("name", "encoding"),
    [*((name, "cp1252") for name in ("£", "°C", "März", "Île", "l’élève", "“a”", "Orléans")), ("売上", "cp932")],
)
def test_one_word_is_enough_to_tell_the_encoding(read, name, encoding):
    assert read(CSV.replace("Köln", name).encode(encoding)).ids[0] == name


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("sign", "£€")
def test_a_column_of_currency_signs_is_decoded(read, sign, encoding):
    rows = "".join(f"2024-01-{day:02},{sign}{day}\n" for day in range(1, 29))
    assert read(f"ds,y\n{rows}".encode(encoding)).cells[:, 0].tolist() == list(range(1, 29))


def test_more_rows_come_in_the_datasets_encoding(read):
    schema = read(CSV.replace("Köln", "札幌").replace("units", "売上").encode("cp932")).schema
    assert read("unique_id,ds,y\n札幌,2024-01-03,1\n".encode("cp932"), schema).ids == ["札幌"]


def test_another_encoding_can_be_named(read):
    assert read(CSV.replace("Köln", "Москва").encode("cp1251"), encoding="cp1251").ids[0] == "Москва"
    assert read(CSV.replace("Köln", "Ulm").encode("utf-16-le"), encoding="utf-16-le").ids[0] == "Ulm"


def test_parquet_keeps_its_zone(read):
    upload = read(FRAME.assign(day=FRAME["day"].dt.tz_localize("Asia/Tokyo")).to_parquet())
    assert (upload.report.timezone, upload.report.first) == ("Asia/Tokyo", "2024-01-01T00:00:00+09:00")


def test_of_two_sheets_with_data_one_must_be_chosen(read, refusal):
    content = workbook(North=CELLS, South=[["day", "y"], *([datetime.date(2024, 1, day), day] for day in (1, 2, 3))])
    assert refusal(content).facts == {"option": "sheet", "choices": ["North", "South"]}
    assert read(content, sheet="south").ids == read(content, sheet="2").ids == ["y"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf\r\n", "empty"),
        (b"date,sales\n", "no rows"),
        (b"[]", "no rows"),
        (b"<!DOCTYPE html><p>Not found", "web page"),
        (b'[{"ds": "2024-01-01", "y": 1}', "not valid"),
        (b'{"ds": "2024-01-01", "y": 1}\n{"ds": oops}\n', "Line 2"),
        (b'{"ds": ["2024-01-01"], "y": [1, 2]}', "same number"),
        (b'[{"ds": "2024-01-01", "y": 1}, 5]', "Row 2"),
        (b'[{"ds": "2024-01-01", "y": 1}, {"ds": "2024-01-02", "y": [2]}]', "not a number"),
        (b'[{"ds": "2024-01-01", "y": 1}, {"ds": "2024-01-02", "y": Infinity}]', "Row 2, column 'y'"),
        (b"[" * 10_000, "not valid"),
        (b"ds,y\n1,5\n2,6\n3,7\n", "not a time"),
        (b"name,y\nab,5\ncd,6\n", "holds times"),
        (gzip.compress(CSV.encode())[:-12], "cut short"),
        (FRAME.to_parquet()[:-20], "Parquet"),
        (archive({"a.csv": CSV, "b.csv": CSV}), "'a.csv', 'b.csv'"),
        (archive({"xl/workbook.xml": "nonsense"}), "workbook"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_is_refused_by_its_cause(refusal, content, words):
    assert words in str(refusal(content))


@pytest.mark.parametrize(
    ("content", "limit", "most", "status"),
    [
        (CSV.encode(), "max_upload_bytes", 10, 413),
        (gzip.compress(b"0" * 10**7), "max_expanded_bytes", 10**6, 413),
        (archive({"a.csv": "0" * 10**7}), "max_expanded_bytes", 10**6, 413),
        (FILES["workbook"], "max_document_bytes", 1000, 413),
        (ROWS, "max_document_bytes", 10, 413),
        (FILES["parquet"], "max_expanded_bytes", 10, 413),
        (CSV, "max_series", 1, 422),
        (CSV, "max_columns", 2, 422),
        (CSV, "max_periods", 1, 422),
        (CSV, "max_cells", 2, 422),
        ("ds,y,price\n2024-01-01,1,1\n2024-01-02,1,2\n", "max_covariates", 0, 422),
    ],
    ids=lambda value: value if isinstance(value, str) and value.startswith("max") else "",
)
def test_past_a_limit_the_refusal_names_it(refusal, content, limit, most, status):
    error = refusal(content, limits={limit: most})
    assert (limit in str(error), error.status) == (True, status)


def test_a_stray_cell_in_a_sheets_far_corner_is_not_allocated(refusal):
    book = openpyxl.load_workbook(io.BytesIO(workbook(Data=CELLS)))
    book["Data"]["XFD1048576"] = "oops"
    book.save(file := io.BytesIO())
    assert "1,048,576 rows and 16,384 columns" in str(refusal(file.getvalue()))


def test_centuries_of_seconds_are_not_allocated(refusal):
    assert "max_periods" in str(refusal("ds,y\n1024-01-01 00:00:00,1\n2024-01-01 00:00:01,2\n", freq="s"))
