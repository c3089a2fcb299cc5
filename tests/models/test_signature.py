import numpy as np
import pytest
from made_up import DAILY

from tempocast.models.data.categories import recode
from tempocast.models.data.series import Column, Series
from tempocast.models.signature import Signature

_ = np.nan


def prices(*values):
    return Series(0, np.full(len(values), _), np.array(values, float)[:, None])


def future(series, default=None, column=None, **others):
    """The three steps after position 1."""
    columns, defaults = (column or Column("price"),), {} if default is None else {"price": default}
    signature = Signature(calendar=DAILY, horizon=3, columns=columns, known=("price",), defaults=defaults, exclude=())
    return signature.future(series, 1, **others)[:, 0].tolist()


def test_given_values_come_first_then_the_series_then_stored_ones():
    given, stored = prices(_, _, 1), prices(_, _, 3, 3, 3)
    assert future(prices(0, 0, 2, 2), default=4, given=given, stored=stored) == [1, 2, 3]


@pytest.mark.parametrize(
    ("series", "default", "expected"),
    [
        (prices(1, 2, _, 5), None, [_, 5, _]),
        (prices(1, 2, _, 5), 0, [0, 5, 0]),
        (prices(1, 2, _, 5), "last", [2, 5, 5]),
        (prices(1, _), "last", [1, 1, 1]),
        (prices(_, _, _, 5), "last", [_, 5, 5]),
    ],
)
def test_a_default_fills_only_the_blanks(series, default, expected):
    np.testing.assert_array_equal(future(series, default), expected)


def test_a_default_category_that_the_model_lacks_gets_the_spare_code():
    column = Column("price", ("low", "high"))
    assert (future(prices(0, 0), "high", column), future(prices(0, 0), "free", column)) == ([1] * 3, [2] * 3)


def test_columns_and_categories_are_recoded_by_name():
    source = (Column("sky", ("wet", "fog", "dry")), Column("size", ("S",)), Column("price"))
    target = (Column("price"), Column("sky", ("dry", "wet")), Column("size"), Column("new"))
    values = np.array([[0, 0, 9.5], [1, 0, _], [2, 0, 1], [_, 0, 2]])
    np.testing.assert_array_equal(recode(values, source, target).T, [[9.5, _, 1, 2], [1, 2, 0, _], [_] * 4, [_] * 4])
