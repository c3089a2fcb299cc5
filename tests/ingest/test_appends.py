"""More rows for a dataset, aggregated rows, and exports read again."""

import numpy as np
import pandas as pd
import pytest

from tempocast.models.data.calendar import Calendar
from tempocast.models.data.series import Column
from tempocast.service import export
from tempocast.service.ingest.schema import DatasetSchema

SHOP = (
    "Filiale;Datum;Umsatz;Preis;Wetter\nA;13/01/2024;1.200,5;2,5;sun\nA;14/01/2024;900;2,5;rain\nB;14/01/2024;1;2;sun\n"
)


@pytest.fixture
def shop(read):
    return DatasetSchema.model_validate_json(read(SHOP, target="Umsatz").schema.model_dump_json())


@pytest.mark.parametrize(
    "rows",
    [
        "Filiale;Datum;Umsatz\nA;03/02/2024;1.234\n",
        "umsatz,DATUM,filiale\n1234,2024-02-03,A",
        "unique_id,ds,y\nA,2024-02-03,1234.000\n",
        [{"unique_id": "A", "ds": "2024-02-03T00:00:00Z", "y": 1234}],
        {"Filiale": "A", "ds": "2024-02-03", "Umsatz": 1234},
    ],
)
def test_one_row_is_read_with_the_datasets_settings(read, summary, shop, rows):
    upload = read(rows, shop)
    assert summary(upload) == ("D", {"A": ("2024-02-03", [1234])})
    assert upload.schema == shop


def test_a_programs_decimal_point_holds_for_a_dataset_of_decimal_commas(read, shop):
    assert read("unique_id,ds,y\nA,2024-02-03,1.234\n", shop).cells[0, 0] == 1.234


def test_only_null_clears(read, shop):
    rows = [
        {"unique_id": "A", "ds": "2024-01-13", "y": None, "Preis": ""},
        {"unique_id": "A", "ds": "2024-01-14", "Wetter": None},
    ]
    ((_, series, cleared),) = read(rows, shop)
    assert cleared.tolist() == [[True, False, False], [False, False, True]]
    assert np.isnan(series.y).all()


def test_new_categories_come_after_the_old(read, shop):
    upload = read([{"unique_id": "A", "ds": "2024-01-15", "Wetter": "fog"}], shop)
    assert upload.schema.columns[1] == Column("Wetter", ("rain", "sun", "fog"))
    np.testing.assert_array_equal(upload.cells, [[np.nan, np.nan, 2]])


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("ds,y\n2024-01-15,1\n", "which series"),
        ("Filiale,ds,sales\nA,2024-01-15,1\n", "no column 'sales'"),
        ("Filiale,ds,y\nA,2024-01-15 10:00,1\n", "off the D grid"),
        ("Filiale,ds,y\nA,01/15/2024,1\n", "not a time"),
        ("Filiale,ds,y\nA,2024-01-15,1\nC,soon,\n", "not a time"),
        ("Filiale,ds,y\nA,2024-02,1\n", "longer period"),
        ("Filiale,ds,y\n,2024-01-15,1\n", "belongs to no series"),
    ],
)
def test_rows_that_do_not_fit_are_refused(refusal, shop, rows, words):
    assert words in str(refusal(rows, shop))


def test_the_frequency_guessed_from_one_time_must_be_borne_out(read, refusal):
    schema = read("ds,y\n2024-01-01,1\n").schema
    assert refusal("ds,y\n2024-02-01,1\n", schema).facts["option"] == "freq"
    schema = read("ds,y\n2024-01-02,1\n", schema).schema
    assert read("ds,y\n2024-02-01,1\n", schema).report.freq == "D"


def test_a_sentinel_stays_a_missing_value_in_later_rows(read):
    schema = read("date,temp\n2024-01-01,30\n2024-01-02,-99\n2024-01-03,40\n").schema
    assert read("date,temp\n2024-01-04,-99\n", schema).report.values == 0


def test_a_weekend_does_not_land_on_friday(read, refusal):
    schema = DatasetSchema(calendar=Calendar("B"), sole_id="x")
    assert "off the B grid" in str(refusal("ds,y\n2024-01-06,1\n", schema))
    assert read("ds,y\n2024-01-05,1\n", schema).ids == ["x"]


def test_rows_of_another_shop_do_not_merge_into_the_first(read, refusal):
    one = read("store,date,y\n1,2024-01-01,1\n1,2024-01-02,2\n").schema
    assert read("store,date,y\n2,2024-01-02,5\n", one).ids == ["2"]
    assert read("date,y\n2024-01-03,5\n", one).ids == ["1"]
    items = read("store,item,date,y\n1,a,2024-01-01,1\n1,a,2024-01-02,2\n1,b,2024-01-01,1\n1,b,2024-01-02,1\n").schema
    assert refusal("store,item,date,y\n2,a,2024-01-02,5\n", items).facts["column"] == "store"
    area = read("Area,date,y\nNorth,2024-01-01,1\nNorth,2024-01-02,2\n").schema
    assert refusal("Area,date,y\nSouth,2024-01-02,5\n", area).facts["value"] == "South"
    assert read("Area,date,y\nNord,2024-01-02,5\n", area, ignore="Area").ids == ["y"]
    none = read("date,y\n2024-01-01,1\n2024-01-02,2\n").schema
    assert refusal("store,date,y\nB,2024-01-02,5\n", none).facts["column"] == "store"


def test_several_measures_come_in_one_stream(read, refusal):
    first = "site,date,temp,rh,wind\nA,2024-01-01,1,50,3\nA,2024-01-02,2,60,4\n"
    schema = read(first, target="temp,rh").schema
    assert read([{"site": "A", "date": "2024-01-03", "temp": 3, "rh": 70}], schema).ids == ["A/temp", "A/rh"]
    assert read([{"site": "A", "date": "2024-01-03", "wind": 3}], schema).ids == ["A/temp", "A/rh"]
    assert read([{"unique_id": "A/rh", "ds": "2024-01-03", "y": 70}], schema).ids == ["A/rh"]
    assert "which of" in str(refusal([{"site": "A", "ds": "2024-01-03", "y": 70}], schema))


def test_a_new_column_of_a_wide_table_is_a_new_series(read):
    schema = read("date,North,South,East\n2024-01-01,1,2,\n2024-01-02,3,4,\n").schema
    assert read("date,North,East,West\n2024-01-03,1,2,3\n", schema).ids == ["North", "East", "West"]


def test_one_more_period_column(read, summary):
    schema = read("geo,2021,2022\nAT,1,2\nBE,3,4\n").schema
    assert summary(read("geo,2023\nAT,5\nBE,6\n", schema))[1] == {"AT": ("2023-01-01", [5]), "BE": ("2023-01-01", [6])}


def test_a_replacement_keeps_the_options_that_apply(read, shop):
    assert read(SHOP.replace("13/01", "01/02").replace("14/01", "02/02"), replacing=shop).report.first == "2024-02-01"
    assert read("unique_id,ds,y\nA,2024-01-01,1\n", replacing=shop).schema.calendar == shop.calendar


ORDERS = "sku,at,qty\nA,2024-01-01 18:00,2\nA,2024-01-01 09:00,1\nB,2024-01-02 18:00,5\nA,2024-01-04 18:00,4\n"


@pytest.mark.parametrize(
    ("aggregate", "a", "b"),
    [
        ("sum", [3, 0, 0, 4], [5, 0, 0]),
        ("count", [2, 0, 0, 1], [1, 0, 0]),
        ("mean", [1.5, None, None, 4], [5]),
        ("first", [1, None, None, 4], [5]),
        ("last", [2, None, None, 4], [5]),
        ("max", [2, None, None, 4], [5]),
    ],
)
def test_order_lines_become_series(read, summary, aggregate, a, b):
    assert summary(read(ORDERS, freq="D", aggregate=aggregate))[1] == {"A": ("2024-01-01", a), "B": ("2024-01-02", b)}


def test_an_export_of_counts_is_not_counted_again(read, summary):
    first = read(ORDERS, freq="D", aggregate="count")
    tables = export.observations(first.schema.calendar, first.schema.columns, [item[:2] for item in first])
    content = b"".join(export.csv_chunks(tables))
    assert summary(read(content, replacing=first.schema)) == summary(read(content, first.schema)) == summary(first)


def test_a_dataset_replaced_by_its_export_still_takes_its_own_rows(read, shop):
    restored = read("unique_id,ds,y\nA,2024-01-13,1200.5\nA,2024-01-14,900\n", replacing=shop).schema
    upload = read("Filiale;Datum;Umsatz\nA;03/02/2024;1.234\n", restored)
    assert (upload.ids, upload.report.first, upload.cells[0, 0]) == (["A"], "2024-02-03", 1234)


def test_gaps_are_zeros_only_when_asked(read, summary):
    text = "ds,y\n2024-01-01,1\n2024-01-02,2\n2024-01-04,4\n"
    assert [summary(read(text, fill=fill))[1]["y"][1][2] for fill in (None, "zero")] == [None, 0]


def test_corrections_put_no_zeros_between_them(read, summary):
    schema = read(ORDERS, freq="D", aggregate="sum").schema
    upload = read("sku,at,qty\nA,2024-01-01 10:00,7\nA,2024-01-06 18:00,8\n", schema)
    assert summary(upload)[1]["A"][1] == [7, None, None, None, 0, 8]


def test_half_a_month_is_unfinished_until_its_rest_arrives(read):
    def days(first, last):
        return "day,units\n" + "".join(f"{day},1\n" for day in pd.date_range(first, last).date)

    assert read(days("2024-01-01", "2024-03-31"), freq="MS", aggregate="sum").schema.unfinished is None
    schema = read(days("2024-01-01", "2024-03-15"), freq="MS", aggregate="sum").schema
    march = schema.unfinished
    assert schema.calendar.labels([march]) == ["2024-03-01"]
    schema = read("unique_id,ds,y\nunits,2024-02-01,29\nunits,2024-03-01,15\n", replacing=schema).schema  # its export
    assert schema.unfinished == schema.covered == march
    schema = read(days("2024-03-16", "2024-03-30"), schema).schema
    assert schema.unfinished == march
    schema = read(days("2024-03-31", "2024-03-31"), schema).schema
    assert schema.unfinished is None
    assert read(days("2024-03-02", "2024-03-02"), schema).schema.unfinished is None
    assert read(days("2024-04-01", "2024-04-01"), schema).schema.unfinished == march + 1


@pytest.mark.parametrize("write", [export.csv_chunks, export.json_chunks])
def test_an_export_read_again_is_the_same_dataset(read, write):
    names = ["=1+1", "'=x", "-5", "@a", 'say "hi", twice', "two\nlines", "007", "7", "NA", "Total", "表"]
    times = pd.date_range("2024-10-27", periods=5, freq="h", tz="Europe/Berlin")
    rows = [
        {
            "unique_id": name,
            "ds": time.isoformat(),
            "y": [0.1 + 0.2, None, -1e-9, 1e15, None][hour],
            "=p": 1.234,
            "kind": ["+a", "b"][hour % 2],
        }
        for name in names
        for hour, time in enumerate(times)
    ]
    first = read(rows)
    tables = export.observations(first.schema.calendar, first.schema.columns, [item[:2] for item in first])
    second = read(b"".join(write(tables)))
    assert (second.ids, second.schema.calendar, second.schema.columns) == (
        names,
        first.schema.calendar,
        first.schema.columns,
    )
    np.testing.assert_array_equal(second.cells, first.cells)


def test_a_spreadsheet_gets_formulas_as_text_and_negative_numbers_as_numbers():
    table = export.table(
        Calendar("D"), ["=cmd()", "ok"], np.array([0, 1]), np.array([1, 1]), {"@y": np.array([-1.5, np.nan])}
    )
    assert b"".join(export.csv_chunks([table])) == b"unique_id,ds,'@y\n'=cmd(),1970-01-01,-1.5\nok,1970-01-02,\n"
