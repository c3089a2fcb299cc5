"""Whether 03/04/25 is in March or April, settled over the whole column."""

import re

import numpy as np

from tempocast.models.calendar import DAY
from tempocast.service.ingest.context import Context
from tempocast.service.ingest.options import DateOrder
from tempocast.service.ingest.table import Table
from tempocast.service.ingest.times import Precision, Stamps, parse_times


def settled_times(table: Table, name: str, context: Context) -> tuple[Stamps, DateOrder | None]:
    """The column's distinct times, and the order that they were read in if one mattered."""
    texts, codes = table.columns[name].distinct
    stored = context.options.date_order or (context.earlier.date_order if context.earlier else None)
    fixed = context.options.date_order or (stored if context.appending else None)
    stamps = parse_times(texts, fixed or "dmy")
    if not stamps.ordered or fixed:
        return stamps, fixed if stamps.ordered else None
    readings: dict[DateOrder, Stamps] = {"dmy": stamps, "mdy": parse_times(texts, "mdy")}
    sample = table.columns[name].sample(20)
    if any(re.match(r"\d\d[-/.]\d\d?[-/.]\d\d?\b", text) for text in sample):
        readings["ymd"] = parse_times(texts, "ymd")
    valid = {order: int(reading.valid.sum()) for order, reading in readings.items()}
    most = max(valid.values())
    # One mistyped date must not hand the column to an order that scatters all the others.
    fullness = {order: _fullness(readings[order]) for order in readings if valid[order] >= 0.9 * most}
    regular = [order for order in fullness if fullness[order] * 1.5 > max(fullness.values())]
    best = [order for order in regular if valid[order] == max(valid[other] for other in regular)]
    best = [order for order in best if order != "ymd"] or best
    if len(best) > 1 and stored in best:
        best = [stored]
    if len(best) == 1 or not most or any(re.match(r"\d+\.\d", text) for text in sample):  # no custom has month.day.year
        return readings[best[0]], best[0]
    differing = np.flatnonzero((stamps.wall != readings["mdy"].wall) & stamps.valid)
    if not differing.size:
        return stamps, None
    problem = (
        "may have the day or the month first, and no date settles it. Say which with date_order=dmy or date_order=mdy."
    )
    raise table.bad_cell(name, int(np.argmax(codes == differing[0])), problem, option="date_order", choices=best)


def _fullness(stamps: Stamps) -> float:
    """The share of a regular calendar that the dates fill."""
    days = np.unique(stamps.wall[stamps.precision != Precision.NONE] // DAY)
    if len(days) < 3:
        return 1.0
    return min(1.0, float(np.quantile(np.diff(days), 0.25, method="lower") * (len(days) - 1) / np.ptp(days)))
