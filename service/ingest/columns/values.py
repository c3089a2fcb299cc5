"""Parsing a table's targets and covariates as float64. Categories become their indices."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from tempocast.models.data.series import TARGET, Column, Floats
from tempocast.service.errors import quoted
from tempocast.service.ingest.columns.infer import COUNT, ColumnRoles
from tempocast.service.ingest.context import ReadContext
from tempocast.service.ingest.errors import check_limit
from tempocast.service.ingest.options import DecimalMark
from tempocast.service.ingest.parsing.numbers import NumberReader
from tempocast.service.ingest.table.codes import Codes, Mask
from tempocast.service.ingest.table.names import clean_name
from tempocast.service.ingest.table.table import Table


@dataclass(frozen=True)
class NumericColumn:
    """A parsed column, which stays dictionary-encoded until a slice of its rows is asked for."""

    name: str
    distinct: Floats
    codes: Codes | None
    nulls: Mask | None = None  # by row

    def __getitem__(self, rows: slice) -> Floats:
        return self.distinct[rows if self.codes is None else self.codes[rows]]

    def is_given(self, rows: slice) -> Mask:
        """Which rows have a value, or a JSON null that clears one."""
        has_value = ~np.isnan(self[rows])
        return has_value if self.nulls is None else has_value | self.nulls[rows]


@dataclass(frozen=True)
class ParsedValues:
    """A table's targets and covariates. None stands for a column of the dataset that the table lacks."""

    targets: list[NumericColumn | None]
    covariates: list[NumericColumn | None]  # one for each of `columns`
    columns: tuple[Column, ...]
    decimal: DecimalMark | None


def parse_values(table: Table, roles: ColumnRoles, context: ReadContext) -> ParsedValues:
    new = (Column(name, () if source in roles.categorical else None) for name, source in roles.covariates.items())
    columns = context.append_to.columns if context.append_to else tuple(new)
    check_limit(len(columns), context.limits, "max_covariates", "covariates (ignore leaves some out)")
    numeric = [roles.covariates.get(column.name) for column in columns if column.categories is None]
    reader = NumberReader(table, [name for name in (*roles.targets.values(), *numeric) if name], context)

    def numbers(name: str) -> NumericColumn:
        return NumericColumn(name, reader.read(name), table.columns[name].codes, _nulls(table, name, context))

    def target(stored: str, name: str | None) -> NumericColumn | None:
        if context.options.aggregate != "count" or (name == TARGET != stored):  # an export holds counts already
            return numbers(name) if name else None
        if name:
            return NumericColumn(name, np.array([np.nan, 1.0]), table.columns[name].filled.view(np.uint8))
        return NumericColumn(stored, np.ones(1), np.zeros(len(table), np.uint8)) if stored == COUNT else None

    targets = [target(stored, name) for stored, name in roles.targets.items()]
    covariates: list[NumericColumn | None] = []
    updated = []
    for column in columns:
        name, values = roles.covariates.get(column.name), None
        if name and column.categories is None:
            values = numbers(name)
        elif name:
            column, values = _categories(table, name, column, context)
        covariates.append(values)
        updated.append(column)
    if reader.sentinels:  # kept with the dataset, since an append may be too short to detect them
        context.options = context.options.model_copy(update={"missing": ",".join(reader.sentinels)})
    return ParsedValues(targets, covariates, tuple(updated), reader.decimal)


def _categories(table: Table, name: str, column: Column, context: ReadContext) -> tuple[Column, NumericColumn]:
    distinct, codes = table.columns[name].distinct
    texts = [clean_name(text, table.source) for text in distinct.to_pylist()]
    stored = column.categories or ()
    categories = (*stored, *sorted(set(texts) - set(stored) - {""}))
    check_limit(len(categories), context.limits, "max_categories", f"categories in {quoted([name])}")
    index = {category: float(number) for number, category in enumerate(categories)}
    values = np.array([index.get(text, np.nan) for text in texts])
    return Column(column.name, categories), NumericColumn(name, values, codes, _nulls(table, name, context))


def _nulls(table: Table, name: str, context: ReadContext) -> Mask | None:
    cells = table.columns[name]
    return cells.per_row(pc.is_null(cells.texts).to_numpy()) if context.appending and cells.texts.null_count else None
