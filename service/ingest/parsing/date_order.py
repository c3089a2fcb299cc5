"""Inferring the date order (is 03/04/25 in March or April?) from a whole column."""

import re

import numpy as np
import pyarrow as pa

from tempocast.models.data.calendar import DAY
from tempocast.service.ingest.context import ReadContext
from tempocast.service.ingest.options import DateOrder
from tempocast.service.ingest.parsing.datetimes import ParsedTimes, Precision, parse_times
from tempocast.service.ingest.table.codes import Codes, sorted_unique
from tempocast.service.ingest.table.table import Table

_SAMPLE_SIZE = 20_000  # distinct times to infer the order from
_AMBIGUOUS = "may have the day or the month first, and no date settles it. Give date_order=dmy or date_order=mdy."


def parse_time_column(
    table: Table, name: str, texts: pa.Array, codes: Codes, context: ReadContext
) -> tuple[ParsedTimes, DateOrder | None]:
    """The parsed times of a column's texts, and the date order if it made a difference."""
    stored = context.options.date_order or (context.previous.date_order if context.previous else None)
    fixed = context.options.date_order or (stored if context.appending else None)
    stride = 1 + len(texts) // _SAMPLE_SIZE
    sample = texts.take(np.arange(0, len(texts), stride)) if stride > 1 else texts
    parsed = parse_times(sample, order := fixed or "dmy")
    if parsed.order_mattered and not fixed:
        orders = _best_orders(sample, parsed, stored)
        order = orders[0]
        if len(orders) > 1:
            differing = np.flatnonzero((parsed.local != parse_times(sample, "mdy").local) & parsed.valid)
            if not differing.size:
                return parse_times(texts, order), None
            row = int(np.argmax(codes == differing[0] * stride))
            raise table.cell_error(name, row, _AMBIGUOUS, option="date_order", choices=orders)
    if stride > 1 or order != (fixed or "dmy"):
        parsed = parse_times(texts, order)
    return parsed, order if parsed.order_mattered else None


def _best_orders(texts: pa.Array, day_first: ParsedTimes, stored: DateOrder | None) -> list[DateOrder]:
    parsed_by_order: dict[DateOrder, ParsedTimes] = {"dmy": day_first, "mdy": parse_times(texts, "mdy")}
    examples = texts[:20].to_pylist()
    if any(re.match(r"\d\d[-/.]\d\d?[-/.]\d\d?\b", text) for text in examples):
        parsed_by_order["ymd"] = parse_times(texts, "ymd")
    valid = {order: int(times.valid.sum()) for order, times in parsed_by_order.items()}
    # One mistyped date must not hand the column to an order that scatters all the others.
    regularity = {
        order: _regularity(parsed_by_order[order])
        for order in parsed_by_order
        if valid[order] >= 0.9 * max(valid.values())
    }
    regular = [order for order in regularity if regularity[order] * 1.5 > max(regularity.values())]
    best = [order for order in regular if valid[order] == max(valid[other] for other in regular)]
    if stored in best:
        return [stored]
    if any(re.match(r"\D*\d+\. ?\d", text) for text in examples):  # no custom has month.day.year
        return best[:1]
    return [order for order in best if order != "ymd"] or best


def _regularity(parsed: ParsedTimes) -> float:
    """The share of a regular calendar that the dates fill."""
    days = sorted_unique(parsed.local[parsed.precision != Precision.NONE] // DAY)
    if len(days) < 3:
        return 1.0
    return min(1.0, float(np.quantile(np.diff(days), 0.25, method="lower") * (len(days) - 1) / np.ptp(days)))
