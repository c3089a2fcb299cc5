"""The targets and covariates of a table as float64."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from tempocast.models.data.series import Column, Floats
from tempocast.service.errors import quoted
from tempocast.service.ingest.columns.infer import COUNT, Cast
from tempocast.service.ingest.context import Context
from tempocast.service.ingest.errors import check_limit
from tempocast.service.ingest.options import Decimal
from tempocast.service.ingest.parsing.numbers import NumberReader
from tempocast.service.ingest.schema import TARGET
from tempocast.service.ingest.table.codes import Codes, Mask
from tempocast.service.ingest.table.names import plain
from tempocast.service.ingest.table.table import Table


@dataclass(frozen=True)
class Values:
    """A column's numbers, spread over its rows only a block at a time."""

    name: str
    distinct: Floats
    codes: Codes | None
    nulls: Mask | None = None  # by row

    def __getitem__(self, rows: slice) -> Floats:
        return self.distinct[rows if self.codes is None else self.codes[rows]]

    def say_something(self, rows: slice) -> Mask:
        valued = ~np.isnan(self[rows])
        return valued if self.nulls is None else valued | self.nulls[rows]


@dataclass(frozen=True)
class Measurements:
    targets: list[Values | None]
    covariates: list[Values | None]  # one for each of `columns`
    columns: tuple[Column, ...]
    decimal: Decimal | None


def measure(table: Table, cast: Cast, context: Context) -> Measurements:
    new = (Column(name, () if source in cast.categorical else None) for name, source in cast.covariates.items())
    columns = context.extended.columns if context.extended else tuple(new)
    check_limit(len(columns), context.limits, "max_covariates", "covariates (ignore leaves some out)")
    numeric = [cast.covariates.get(column.name) for column in columns if column.categories is None]
    reader = NumberReader(table, [name for name in (*cast.targets.values(), *numeric) if name], context)

    def numbers(name: str) -> Values:
        return Values(name, reader.read(name), table.columns[name].codes, _nulls(table, name, context))

    def target(stored: str, name: str | None) -> Values | None:
        if context.options.aggregate != "count" or (name == TARGET != stored):  # an export holds counts already
            return numbers(name) if name else None
        if name:
            return Values(name, np.array([np.nan, 1.0]), table.columns[name].filled.view(np.uint8))
        return Values(stored, np.ones(1), np.zeros(len(table), np.uint8)) if stored == COUNT else None

    targets = [target(stored, name) for stored, name in cast.targets.items()]
    covariates: list[Values | None] = []
    grown = []
    for column in columns:
        name, values = cast.covariates.get(column.name), None
        if name and column.categories is None:
            values = numbers(name)
        elif name:
            column, values = _categories(table, name, column, context)
        covariates.append(values)
        grown.append(column)
    if reader.fillers:  # kept with the dataset, since one more row is too little to tell by
        context.options = context.options.model_copy(update={"missing": ",".join(reader.fillers)})
    return Measurements(targets, covariates, tuple(grown), reader.decimal)


def _categories(table: Table, name: str, column: Column, context: Context) -> tuple[Column, Values]:
    distinct, codes = table.columns[name].distinct
    texts = [plain(text, table.origin) for text in distinct.to_pylist()]
    stored = column.categories or ()
    categories = (*stored, *sorted(set(texts) - set(stored) - {""}))
    check_limit(len(categories), context.limits, "max_categories", f"categories in {quoted([name])}")
    index = {category: float(number) for number, category in enumerate(categories)}
    values = np.array([index.get(text, np.nan) for text in texts])
    return Column(column.name, categories), Values(name, values, codes, _nulls(table, name, context))


def _nulls(table: Table, name: str, context: Context) -> Mask | None:
    cells = table.columns[name]
    return cells.spread(pc.is_null(cells.texts).to_numpy()) if context.appending and cells.texts.null_count else None
