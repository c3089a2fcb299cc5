import numpy as np
import pytest


@pytest.fixture
def column():
    def column(cells, separator=","):
        rows = [f'2024-01-{day:02}{separator}"{cell}"\n' for day, cell in enumerate(cells, 1)]
        return f"date{separator}y\n" + "".join(rows)

    return column


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "987", "1,000,000"], [1234.5, 987, 1e6]),
        (["1.234,5", "987", "1.000"], [1234.5, 987, 1000]),
        (["1 234,5", "12\u00a0000", "7,25"], [1234.5, 12000, 7.25]),
        (["1'234.50", "12’000"], [1234.5, 12000]),
        (["12,34,567.5", "1,00,000"], [1234567.5, 100000]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["$1,200", "($300)", "-$5", "$-6", "$ (7.50)"], [1200, -300, -5, -6, -7.5]),
        (["12,50 €", "-3,00 €", "EUR 4,00"], [12.5, -3, 4]),
        (["¥1,200", "300円", "▲40"], [1200, 300, -40]),
        (["5%", "-0.5 %", "+2%"], [5, -0.5, 2]),
        (["−1.5", "2.5-", " 3 "], [-1.5, -2.5, 3]),
        (["1.5E+03", "2e-9", "1e15"], [1500, 2e-9, 1e15]),
        (["1,5E+03", "2,5"], [1500, 2.5]),
        (["101.8 p", "99 be", "5*", "6 (e)", "7r", "8.1 )"], [101.8, 99, 5, 6, 7, 8.1]),
        (["1.5K", "2M", "3.25B"], [1500, 2e6, 3.25e9]),
        (["１２３", "４.５"], [123, 4.5]),
        (["0.30000000000000004", "$0.1"], [0.30000000000000004, 0.1]),
    ],
)
def test_numbers_are_read_as_they_are_written(read, column, cells, expected):
    assert read(column(cells)).cells[:, 0].tolist() == expected


@pytest.mark.parametrize(
    "mark", ["", "NA", "n/a", "NaN", "null", "-", "–", ".", "..", ":", ": c", "#N/A", "#DIV/0!", "x", "ND", "$ -"]
)
def test_a_mark_for_missing_is_a_gap(read, column, mark):
    np.testing.assert_array_equal(read(column(["1", mark, "3"])).cells[:, 0], [1, 0 if mark == "$ -" else np.nan, 3])


def test_other_marks_for_missing_can_be_named(read, column):
    upload = read(column(["1", "-999.0", "broken", "4"]), missing="-999,broken")
    np.testing.assert_array_equal(upload.cells[:, 0], [1, np.nan, np.nan, 4])


@pytest.mark.parametrize(
    "cell", ["inf", "-Infinity", "12 apples", "1.2.3", "1,23,4", "(5", "--5", "<5", "5-7", "12²", "3 m", "0x10"]
)
def test_what_is_not_a_number_is_refused(refusal, column, cell):
    error = refusal(column(["1.5", "2.5", cell, "4.5"]))
    assert error.facts | {"line": 4, "column": "y", "value": cell} == error.facts


def test_two_decimal_marks_in_one_column_are_refused(refusal, column):
    assert refusal(column(["1.5", "2.5", "3,5"])).facts["value"] == "3,5"


@pytest.mark.parametrize(
    ("cells", "separator", "point", "comma"),
    [
        (["1.234", "2.345"], ";", [1.234, 2.345], [1234, 2345]),
        (["1,234", "2,345"], "\t", [1234, 2345], [1.234, 2.345]),
        (["987", "1.023", "1.110", "1.204"], ",", [987, 1.023, 1.11, 1.204], [987, 1023, 1110, 1204]),
    ],
)
def test_three_digits_after_a_mark_need_the_option(read, refusal, column, cells, separator, point, comma):
    assert refusal(column(cells, separator)).facts["option"] == "decimal"
    assert read(column(cells, separator), decimal="point").cells[:, 0].tolist() == point
    assert read(column(cells, separator), decimal="comma").cells[:, 0].tolist() == comma


def test_another_column_settles_the_decimal_mark(read):
    assert read("date;y;price\n2024-01-01;1.234;2,5\n2024-01-02;2.345;2,75\n").cells.tolist() == [
        [1234, 2.5],
        [2345, 2.75],
    ]


def test_a_long_column_is_read_in_blocks_that_keep_their_rows(read, refusal):
    rows = "".join(f"{1704067200 + second};{second},5 €\n" for second in range(70_000))
    assert read(f"time;sales\n{rows}").cells[:, 0].tolist() == [second + 0.5 for second in range(70_000)]
    assert refusal(f"time;sales\n{rows}1704137200;lots\n").facts["line"] == 70_002
