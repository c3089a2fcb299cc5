"""Whether 03/04/25 is in March or April, settled over the whole column."""

import re

import numpy as np
import pyarrow as pa

from tempocast.models.data.calendar import DAY
from tempocast.service.ingest.context import Context
from tempocast.service.ingest.options import DateOrder
from tempocast.service.ingest.parsing.datetimes import Precision, Stamps, parse_times
from tempocast.service.ingest.table.codes import Codes, ascending
from tempocast.service.ingest.table.table import Table

_ENOUGH = 20_000  # distinct times to settle the order by
_UNSETTLED = "may have the day or the month first, and no date settles it. Give date_order=dmy or date_order=mdy."


def settled_times(
    table: Table, name: str, texts: pa.Array, codes: Codes, context: Context
) -> tuple[Stamps, DateOrder | None]:
    """The times of a column's texts, and the order that they were read in if one mattered."""
    stored = context.options.date_order or (context.earlier.date_order if context.earlier else None)
    fixed = context.options.date_order or (stored if context.appending else None)
    stride = 1 + len(texts) // _ENOUGH
    sample = texts.take(np.arange(0, len(texts), stride)) if stride > 1 else texts
    stamps = parse_times(sample, order := fixed or "dmy")
    if stamps.ordered and not fixed:
        orders = _best_orders(sample, stamps, stored)
        order = orders[0]
        if len(orders) > 1:
            differing = np.flatnonzero((stamps.wall != parse_times(sample, "mdy").wall) & stamps.valid)
            if not differing.size:
                return parse_times(texts, order), None
            row = int(np.argmax(codes == differing[0] * stride))
            raise table.bad_cell(name, row, _UNSETTLED, option="date_order", choices=orders)
    if stride > 1 or order != (fixed or "dmy"):
        stamps = parse_times(texts, order)
    return stamps, order if stamps.ordered else None


def _best_orders(texts: pa.Array, day_first: Stamps, stored: DateOrder | None) -> list[DateOrder]:
    readings: dict[DateOrder, Stamps] = {"dmy": day_first, "mdy": parse_times(texts, "mdy")}
    examples = texts[:20].to_pylist()
    if any(re.match(r"\d\d[-/.]\d\d?[-/.]\d\d?\b", text) for text in examples):
        readings["ymd"] = parse_times(texts, "ymd")
    valid = {order: int(reading.valid.sum()) for order, reading in readings.items()}
    # One mistyped date must not hand the column to an order that scatters all the others.
    fullness = {order: _fullness(readings[order]) for order in readings if valid[order] >= 0.9 * max(valid.values())}
    regular = [order for order in fullness if fullness[order] * 1.5 > max(fullness.values())]
    best = [order for order in regular if valid[order] == max(valid[other] for other in regular)]
    if stored in best:
        return [stored]
    if any(re.match(r"\D*\d+\. ?\d", text) for text in examples):  # no custom has month.day.year
        return best[:1]
    return [order for order in best if order != "ymd"] or best


def _fullness(stamps: Stamps) -> float:
    """The share of a regular calendar that the dates fill."""
    days = ascending(stamps.wall[stamps.precision != Precision.NONE] // DAY)
    if len(days) < 3:
        return 1.0
    return min(1.0, float(np.quantile(np.diff(days), 0.25, method="lower") * (len(days) - 1) / np.ptp(days)))
