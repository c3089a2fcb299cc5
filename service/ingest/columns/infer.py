"""Inferring the role of each column of a new dataset: id, target, covariate or none."""

from dataclasses import dataclass, field

from tempocast.models.data.series import ID, TARGET, TIME
from tempocast.service.errors import quoted
from tempocast.service.ingest.columns.candidates import CandidateColumns
from tempocast.service.ingest.columns.ids import likely_ids
from tempocast.service.ingest.context import ReadContext
from tempocast.service.ingest.errors import IngestError
from tempocast.service.ingest.parsing import keywords
from tempocast.service.ingest.parsing.keywords import normalised_name, words
from tempocast.service.ingest.parsing.types import CellType, infer_type
from tempocast.service.ingest.structure.melt import VALUE
from tempocast.service.ingest.structure.timed_rows import TimedRows
from tempocast.service.ingest.table.names import find_columns
from tempocast.service.ingest.table.table import Table

COUNT = "count"  # the target when rows are counted


@dataclass(frozen=True)
class ColumnRoles:
    """The columns of one table, by role."""

    ids: list[str]
    targets: dict[str, str | None]  # the stored name -> the table's column, if it has one
    covariates: dict[str, str]
    target_in_id: bool  # whether a series' id ends in its target's name
    categorical: set[str] = field(default_factory=set)


def infer_roles(data: TimedRows, melted: bool, context: ReadContext) -> ColumnRoles:
    table, options = data.table, context.options
    candidates = CandidateColumns(data, context)
    candidates.leave_out(context.columns_named_by("ignore", table), "named by ignore")
    covariates = candidates.take(context.columns_named_by("covariates", table))
    targets = candidates.take([VALUE] if melted else _named_targets(candidates, context))
    ids = candidates.take(_ids(candidates, bool(targets), melted, context))

    canonical = [name.lower() for name in (*ids, data.time, *targets)] == [ID, TIME, TARGET]
    candidates.drop_unusable(ids, has_target=bool(targets), melted=melted, canonical=canonical)
    if not targets and options.aggregate != "count":
        targets = candidates.take(_likely_targets(candidates, bool(ids), context))
    if options.aggregate and not canonical:
        textual = [name for name in candidates.types if CellType.TEXT in map(infer_type, table.columns[name].sample())]
        candidates.leave_out(textual, "text of single rows; covariates keeps it")
    kept = [name for name in table.columns if name in covariates or name in candidates.types]
    return ColumnRoles(
        ids,
        {name: name for name in targets} if targets else {COUNT: None},
        {f"{name} (covariate)" if name in (ID, TIME, TARGET) else name: name for name in kept},
        target_in_id=len(targets) > 1 or not ids,
        categorical={name for name in kept if candidates.holds_categories(name)},
    )


def _named_targets(candidates: CandidateColumns, context: ReadContext) -> list[str]:
    if context.options.target == "*":
        return []
    return (
        context.columns_named_by("target", candidates.data.table)
        or [name for name in candidates.types if name.lower() == TARGET][:1]
    )


def _ids(candidates: CandidateColumns, has_target: bool, melted: bool, context: ReadContext) -> list[str]:
    table = candidates.data.table
    if (context.options.id or "").lower() == "none" and not find_columns(table, ["none"]):
        return []
    named = context.columns_named_by("id", table) or [name for name in candidates.types if name.lower() == ID]
    needs_target = not has_target and context.options.aggregate != "count"
    return named or likely_ids(
        candidates.data, candidates.id_candidates() if needs_target else candidates.types, melted, context
    )


def _likely_targets(candidates: CandidateColumns, has_ids: bool, context: ReadContext) -> list[str]:
    table, numbers = candidates.data.table, candidates.numbers
    if not numbers:
        # Choosing a column with more bad cells than numbers makes the error name its first bad cell.
        if faulty := [
            name for name in candidates.types if CellType.NUMBER in map(infer_type, table.columns[name].sample())
        ]:
            return faulty[-1:]
        cause = f"None of the columns {quoted(list(table.columns))} holds numbers to forecast."
        raise IngestError(f"{cause} Add one, or count the rows with aggregate=count.", option="target")
    if context.options.target != "*":  # a promotion or a holiday is never the target
        numbers = [name for name in numbers if not (_has_covariate_name(name) and _is_binary(table, name))] or numbers
    if len(numbers) == 1 or context.options.target == "*":
        return numbers
    if len(called := [name for name in numbers if normalised_name(name) in keywords.TARGET_WORDS]) == 1:
        return called
    likely_covariates = [name for name in numbers if _has_covariate_name(name) or _is_binary(table, name)]
    one_measure = len(likely_covariates) == len(numbers) and set.intersection(*(set(words(name)) for name in numbers))
    if not has_ids and (not likely_covariates or one_measure or len(likely_covariates) * 10 < len(numbers)):
        return numbers  # a column for each series
    varying = [name for name in numbers if len(set(table.columns[name].sample())) > 1]
    if len(varying) == 1 and len(table) > 3 and varying[0] not in likely_covariates:
        return varying
    message = f"Several columns could be the target: {quoted(numbers, 30)}. Name some with target, or all: target=*."
    raise IngestError(message, option="target", choices=numbers[:100])


def _has_covariate_name(name: str) -> bool:
    return not keywords.COVARIATE_WORDS.isdisjoint(words(name))


def _is_binary(table: Table, name: str) -> bool:
    """Whether a column is a yes/no flag. Never in a wide table, where some series may be all ones and zeros."""
    pairs = ({"0", "1"}, {"true", "false"}, {"yes", "no"})
    return len(table.columns) < 6 and {text.lower() for text in table.columns[name].sample()} in pairs
