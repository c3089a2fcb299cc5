"""The part that each column of a new dataset plays: id, target, covariate, or none."""

from dataclasses import dataclass, field

from tempocast.service.errors import quoted
from tempocast.service.ingest.columns.ids import likely_ids
from tempocast.service.ingest.columns.unused import Unassigned
from tempocast.service.ingest.context import Context
from tempocast.service.ingest.errors import IngestError
from tempocast.service.ingest.parsing import keywords
from tempocast.service.ingest.parsing.keywords import phrase, words
from tempocast.service.ingest.parsing.types import Kind, kind_of
from tempocast.service.ingest.schema import ID, TARGET, TIME
from tempocast.service.ingest.structure.melt import VALUE
from tempocast.service.ingest.structure.timed_rows import Body
from tempocast.service.ingest.table.names import found, named_by
from tempocast.service.ingest.table.table import Table

COUNT = "count"  # the target when rows are counted


@dataclass(frozen=True)
class Cast:
    ids: list[str]
    targets: dict[str, str | None]  # the stored name -> the table's column, if it has one
    covariates: dict[str, str]
    by_measure: bool  # whether a series' id ends in its target's name
    categorical: set[str] = field(default_factory=set)


def cast_new(body: Body, stacked: bool, context: Context) -> Cast:
    table, options = body.table, context.options
    free = Unassigned(body, context)
    free.leave_out(named_by("ignore", table, context), "named by ignore")
    covariates = free.take(named_by("covariates", table, context))
    targets = free.take([VALUE] if stacked else _named_targets(free, context))
    ids = free.take(_ids(free, bool(targets), stacked, context))

    canonical = [name.lower() for name in (*ids, body.time, *targets)] == [ID, TIME, TARGET]
    free.drop_unusable(ids, has_target=bool(targets), stacked=stacked, canonical=canonical)
    if not targets and options.aggregate != "count":
        targets = free.take(_likely_targets(free, bool(ids), context))
    if options.aggregate and not canonical:
        worded = [name for name in free.kinds if Kind.TEXT in map(kind_of, table.columns[name].sample())]
        free.leave_out(worded, "text of single rows; covariates keeps it")
    kept = [name for name in table.columns if name in covariates or name in free.kinds]
    return Cast(
        ids,
        {name: name for name in targets} if targets else {COUNT: None},
        {f"{name} (covariate)" if name in (ID, TIME, TARGET) else name: name for name in kept},
        by_measure=len(targets) > 1 or not ids,
        categorical={name for name in kept if free.holds_categories(name)},
    )


def _named_targets(free: Unassigned, context: Context) -> list[str]:
    if context.options.target == "*":
        return []
    return named_by("target", free.body.table, context) or [name for name in free.kinds if name.lower() == TARGET][:1]


def _ids(free: Unassigned, has_target: bool, stacked: bool, context: Context) -> list[str]:
    table = free.body.table
    if (context.options.id or "").lower() == "none" and not found(table, ["none"]):
        return []
    named = named_by("id", table, context) or [name for name in free.kinds if name.lower() == ID]
    spares_a_number = not has_target and context.options.aggregate != "count"
    return named or likely_ids(free.body, free.but_one_number() if spares_a_number else free.kinds, stacked, context)


def _likely_targets(free: Unassigned, has_ids: bool, context: Context) -> list[str]:
    table, numbers = free.body.table, free.numbers
    if not numbers:
        # Reading a column with more faults than numbers names its first fault.
        if faulty := [name for name in free.kinds if Kind.NUMBER in map(kind_of, table.columns[name].sample())]:
            return faulty[-1:]
        cause = f"None of the columns {quoted(list(table.columns))} holds numbers to forecast."
        raise IngestError(f"{cause} Add one, or count the rows with aggregate=count.", option="target")
    if context.options.target != "*":  # a promotion or a holiday is nobody's target
        numbers = [name for name in numbers if not (_is_driver(name) and _is_switch(table, name))] or numbers
    if len(numbers) == 1 or context.options.target == "*":
        return numbers
    if len(called := [name for name in numbers if phrase(name) in keywords.TARGET]) == 1:
        return called
    drivers = [name for name in numbers if _is_driver(name) or _is_switch(table, name)]
    one_measure = len(drivers) == len(numbers) and set.intersection(*(set(words(name)) for name in numbers))
    if not has_ids and (not drivers or one_measure or len(drivers) * 10 < len(numbers)):
        return numbers  # a column for each series
    varying = [name for name in numbers if len(set(table.columns[name].sample())) > 1]
    if len(varying) == 1 and len(table) > 3 and varying[0] not in drivers:
        return varying
    message = f"Several columns could be the target: {quoted(numbers, 30)}. Name some with target, or all: target=*."
    raise IngestError(message, option="target", choices=numbers[:100])


def _is_driver(name: str) -> bool:
    return not keywords.DRIVER.isdisjoint(words(name))


def _is_switch(table: Table, name: str) -> bool:
    """Only in a narrow table: among many series, some are all ones and zeros."""
    switches = ({"0", "1"}, {"true", "false"}, {"yes", "no"})
    return len(table.columns) < 6 and {text.lower() for text in table.columns[name].sample()} in switches
