import pandas as pd
import pytest


def table(times):
    return "date;y\n" + "".join(f"{time};{index}\n" for index, time in enumerate(times))


@pytest.mark.parametrize(
    ("times", "freq", "first"),
    [
        ("12/01/2024|13/01/2024", "D", "2024-01-12"),
        ("1/12/24|1/13/24", "D", "2024-01-12"),
        ("01.02.24|02.02.24|03.02.24", "D", "2024-02-01"),
        ("24/01/30|24/01/31|24/02/01|24/02/02", "D", "2024-01-30"),
        ("01/11/2023|01/12/2023|01/01/2024", "MS", "2023-11-01"),
        ("11/01/2023|12/01/2023|01/01/2024", "MS", "2023-11-01"),
        ("2024. 1. 5.|2024. 1. 6.", "D", "2024-01-05"),
        ("5 Jan 2024|6 Jan 2024", "D", "2024-01-05"),
        ("05-JAN-24|06-JAN-24", "D", "2024-01-05"),
        ("05Jan2024|06Jan2024", "D", "2024-01-05"),
        ("Friday, January 5th, 2024|Saturday, January 6th, 2024", "D", "2024-01-05"),
        ("Mo, 04.03.2024|Di, 05.03.2024", "D", "2024-03-04"),
        ("5. März 2024|6. März 2024", "D", "2024-03-05"),
        ("5 de enero de 2024|6 de enero de 2024", "D", "2024-01-05"),
        ("2024年1月5日(金)|2024年1月6日(土)", "D", "2024-01-05"),
        ("平成31年4月30日|令和元年5月1日", "D", "2019-04-30"),
        ("R6.1.5|R6.1.6", "D", "2024-01-05"),
        ("20240105|20240106", "D", "2024-01-05"),
        ("45296|45297", "D", "2024-01-05"),
        ("45296.5|45296.5416666667", "h", "2024-01-05T12:00:00"),
        ("1704412800|1704416400", "h", "2024-01-05T00:00:00"),
        ("1704412800000|1704499200000", "D", "2024-01-05"),
        ("1/15/2024 11:00 PM|1/16/2024 12:00 AM", "h", "2024-01-15T23:00:00"),
        ("2024-01-05 23:00|2024-01-05 24:00", "h", "2024-01-05T23:00:00"),
        ("2024-01-05T10:30:00.000Z|2024-01-05T11:30:00.000Z", "h", "2024-01-05T10:30:00+00:00"),
        ("2024-01-05 10:00:00 +0530|2024-01-05 11:00:00 +0530", "h", "2024-01-05T10:00:00+05:30"),
        ("2024-03-10 01:00 EST|2024-03-10 03:00 EDT", "h", "2024-03-10T01:00:00-05:00"),
        ("Fri, 05 Jan 2024 10:00:00 GMT|Fri, 05 Jan 2024 10:05:00 GMT", "5min", "2024-01-05T10:00:00+00:00"),
        ("05.01.2024 10:00 - 05.01.2024 11:00|05.01.2024 11:00 - 05.01.2024 12:00", "h", "2024-01-05T10:00:00"),
        ("2024-01-01/2024-01-07|2024-01-08/2024-01-14", "W-MON", "2024-01-01"),
        ("20240105T1000|20240105T1010", "10min", "2024-01-05T10:00:00"),
        ("2023-12|2024-01", "MS", "2023-12-01"),
        ("2011-12|2012-01", "MS", "2011-12-01"),
        ("2023M12|2024M01", "MS", "2023-12-01"),
        ("202312|202401", "MS", "2023-12-01"),
        ("2023.11|2023.12|2024.01", "MS", "2023-11-01"),
        ("12/2023|1/2024", "MS", "2023-12-01"),
        ("Dec-49|Jan-50", "MS", "1949-12-01"),
        ("Dec-99|Jan-00", "MS", "1999-12-01"),
        ("déc. 2023|janv. 2024", "MS", "2023-12-01"),
        ("2023Q4|2024Q1", "QS-JAN", "2023-10-01"),
        ("Q4 2023|Q1 2024", "QS-JAN", "2023-10-01"),
        ("4Q23|1Q24", "QS-JAN", "2023-10-01"),
        ("2023:Q4|2024:Q1", "QS-JAN", "2023-10-01"),
        ("2023 4e kwartaal|2024 1e kwartaal*", "QS-JAN", "2023-10-01"),
        ("2023KW04|2024KW01", "QS-JAN", "2023-10-01"),
        ("2023.75|2024|2024.25", "QS-JAN", "2023-10-01"),
        ("2023.917|2024|2024.083", "MS", "2023-12-01"),
        ("2023 Dec|2024 Jan (p)", "MS", "2023-12-01"),
        ("Nov-Jan 2024|Dec-Feb 2024|Jan to Mar 2024", "MS", "2023-11-01"),
        ("Jan 7 2024 - Jan 13 2024|Jan 14 2024 - Jan 20 2024", "W-SUN", "2024-01-07"),
        ("FY23|FY24", "YS-JAN", "2023-01-01"),
        ("|".join(f"2024{week:02}" for week in range(1, 30)), "W-MON", "2024-01-01"),
        ("lundi 1 janvier 2024|mardi 2 janvier 2024", "D", "2024-01-01"),
        ("2024-01-01 Mon|2024-01-02 Tue", "D", "2024-01-01"),
        ("Mon Jan  1 10:00:00 2024|Mon Jan  1 11:00:00 2024", "h", "2024-01-01T10:00:00"),
        ("2023-S2|2024-S1", "2QS-JAN", "2023-07-01"),
        ("2020-W53|2021-W01", "W-MON", "2020-12-28"),
        ("2010/11|2011/12|2012/13", "YS-JAN", "2010-01-01"),
        ("1850|1851", "YS-JAN", "1850-01-01"),
        ("FY2023|FY2024", "YS-JAN", "2023-01-01"),
        ("2000|2005|2010", "5YS-JAN", "2000-01-01"),
        ("2023-03-31|2024-03-31", "YE-MAR", "2023-03-31"),
        ("2023-12-31|2024-03-31|2024-06-30", "QE-DEC", "2023-12-31"),
        ("2024-01-15|2024-02-15|2024-03-15", "MS", "2024-01-15"),
        ("2024-01-31|2024-02-29|2024-03-28|2024-04-30", "ME", "2024-01-31"),
        ("2024-01-02|2024-02-01|2024-03-01|2024-04-02", "MS", "2024-01-01"),
        ("2024-01-01|2024-01-15|2024-02-01|2024-02-15", "SMS", "2024-01-01"),
        ("2024-01-20|2024-02-05|2024-02-20|2024-03-05", "SMS", "2024-01-20"),
        ("2024-01-31|2024-02-15|2024-02-29|2024-03-15", "SME", "2024-01-31"),
        ("2024-01-05|2024-01-19|2024-02-02", "2W-FRI", "2024-01-05"),
        ("2024-01-05|2024-02-02|2024-03-01|2024-03-29", "4W-FRI", "2024-01-05"),
        ("2024-03-08|2024-03-15|2024-03-22|2024-03-28|2024-04-05|2024-04-12", "W-FRI", "2024-03-08"),
        ("2024-01-05 09:00|2024-01-06 09:00", "D", "2024-01-05T09:00:00"),
        ("2024-01-05 09:10|2024-01-06 08:55|2024-01-07 09:30", "D", "2024-01-05"),
        ("2024-01-05 09:59:58|2024-01-05 10:05:01|2024-01-05 10:10:00", "5min", "2024-01-05T10:00:00"),
    ],
)
def test_times_give_their_own_calendar(read, summary, times, freq, first):
    times = times.split("|")
    assert summary(read(table(times))) == (freq, {"y": (first, list(range(len(times))))})


def test_a_date_that_nothing_settles_is_refused_with_the_choices(read, refusal):
    text = table(["03/04/2024", "04/04/2024", "05/04/2024"])
    assert refusal(text).facts["choices"] == ["dmy", "mdy"]
    assert [read(text, date_order=order).report.freq for order in ("dmy", "mdy")] == ["D", "MS"]


def test_one_mistyped_date_does_not_flip_the_order(refusal):
    times = [f"{month:02}/01/{year}" for year in (2021, 2022) for month in range(1, 13)]
    times[5] = "16/01/2021"
    assert refusal(table(times)).facts["value"] == "16/01/2021"


def test_days_without_a_year_are_not_taken_for_months(refusal):
    assert "without its year" in str(refusal(table(pd.date_range("2024-01-20", periods=20).strftime("%b-%d"))))


def test_a_shop_closed_on_sundays_has_six_day_weeks(read):
    days = pd.bdate_range("2024-01-01", periods=40, freq="C", weekmask="1111110")
    upload = read(table(days.date))
    assert (upload.schema.calendar.workdays, upload.report.gaps) == ("1111110", 0)


@pytest.mark.parametrize("step", [1, -1])
def test_the_repeated_autumn_hour_follows_the_order_of_the_rows(read, step):
    times = pd.date_range("2024-10-27 01:00", periods=8, freq="30min", tz="Europe/Berlin").strftime("%Y-%m-%d %H:%M")
    rows = [f"{name},{time},{index}\n" for index, time in enumerate(times) for name in "AB"]
    upload = read("id,ds,y\n" + "".join(rows[::step]), timezone="europe/berlin")
    assert [series.y.tolist() for _, series, _ in upload] == [list(range(8))] * 2


def test_a_repeated_hour_without_a_zone_asks_for_one(refusal):
    assert "timezone" in str(refusal(table([f"2024-10-27 0{hour}:00" for hour in (1, 2, 2, 3)])))


def test_a_time_that_the_clocks_skipped_is_refused(refusal):
    error = refusal(table([f"2024-03-31 0{hour}:00" for hour in (1, 2, 3)]), timezone="Europe/Berlin")
    assert error.facts["value"] == "2024-03-31 02:00"


def test_instants_are_given_a_local_clock(read):
    upload = read(table(["2024-03-30T23:00Z", "2024-03-31T22:00Z", "2024-04-01T22:00Z"]), timezone="Europe/Paris")
    assert (upload.report.freq, upload.report.last) == ("D", "2024-04-02T00:00:00+02:00")


def test_a_stray_time_is_named(refusal):
    times = [f"2024-01-05 {hour}:00" for hour in range(10, 20)] + ["2024-01-05 19:20"]
    assert refusal(table(times)).facts["value"] == "2024-01-05 19:20"


@pytest.mark.parametrize(
    ("times", "words"),
    [
        ([f"2024-0{month}-{day:02}" for month in (1, 2, 3) for day in (1, 11, 21)], "no regular step"),
        ([*pd.date_range("2024-01-01", periods=9, freq="W-MON").date, "2024-02-28"], "'2024-02-28' is off the W-MON"),
        (["2024-01-01", "2024-01-02", "2024-01-03", "2024-02"], "'2024-02' names a longer period"),
    ],
)
def test_times_that_fit_no_calendar_do_not_become_days_with_gaps(refusal, times, words):
    assert words in str(refusal(table(times)))


@pytest.mark.parametrize("written", ["%Y-%m-%d %H:%M", "%d.%m.%Y %H:%M"])
def test_a_long_series_keeps_both_passes_of_an_autumn_hour(read, written):
    times = pd.date_range("2024-09-01", periods=100_000, freq="min", tz="Europe/Berlin")
    upload = read(table(times.tz_localize(None).strftime(written)), timezone="Europe/Berlin")
    assert upload.cells[:, 0].tolist() == list(range(100_000))


def test_irregular_times_ask_for_a_frequency(refusal):
    error = refusal(table(["2024-01-05 10:03", "2024-01-05 10:41", "2024-01-05 13:17", "2024-01-05 13:29"]))
    assert "aggregate" in str(error)


@pytest.mark.parametrize(("freq", "first"), [("monthly", "2024-01-31"), ("MS", "2024-01-01")])
def test_only_an_exact_frequency_moves_the_day(read, freq, first):
    assert read(table(["2024-01-31", "2024-02-29"]), freq=freq).report.first == first


@pytest.mark.parametrize("option", [{"freq": "often"}, {"timezone": "../etc"}, {"time": "when"}, {"encoding": "zip"}])
def test_a_bad_option_is_named(refusal, option):
    assert refusal("daté,y\n2024-01-01,1\n2024-01-02,2\n", **option).facts["option"] == next(iter(option))
