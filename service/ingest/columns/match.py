"""Matching the columns of appended rows to the dataset's schema. The canonical names are always accepted."""

from dataclasses import replace

from tempocast.models.data.series import ID, TARGET
from tempocast.service.errors import quoted
from tempocast.service.ingest.columns.candidates import is_row_number
from tempocast.service.ingest.columns.infer import ColumnRoles
from tempocast.service.ingest.context import ReadContext
from tempocast.service.ingest.errors import IngestError
from tempocast.service.ingest.parsing.keywords import is_id_name
from tempocast.service.ingest.parsing.types import CellType, infer_column_type
from tempocast.service.ingest.schema import DatasetSchema
from tempocast.service.ingest.structure.melt import VALUE
from tempocast.service.ingest.structure.timed_rows import TimedRows
from tempocast.service.ingest.table.names import find_columns, is_unnamed
from tempocast.service.ingest.table.table import Table


def drop_ignored(table: Table, context: ReadContext) -> Table:
    """The table without the columns that this append's `ignore` names, whatever role the dataset gives them."""
    if not context.given.ignore:
        return table
    ignored = context.columns_named_by("ignore", table)
    if len(ignored) == len(table.columns):
        raise IngestError("ignore names every column. Keep at least the time and a value.", option="ignore")
    for name in ignored:
        context.leave_out_column(name, "named by ignore")
    context.given = context.given.model_copy(update={"ignore": None})  # later steps would miss its columns
    return replace(table, columns={name: cells for name, cells in table.columns.items() if name not in ignored})


def match_schema(schema: DatasetSchema, data: TimedRows, melted: bool, context: ReadContext) -> ColumnRoles:
    table, roles = data.table, schema.roles
    _check_constants(table, schema, context.columns_named_by("ignore", table))
    ids = _ids(table, schema, context)
    covariates = find_columns(table, [column.name for column in schema.columns])
    _check_named_covariates(table, list(covariates.values()), context)
    wide = schema.shape == "column_per_series" and not ids
    named = _named_targets(table, {data.time, *ids, *covariates.values()}, context)
    own = find_columns(table, roles.target)
    targets: dict[str, str | None] = {stored: name for stored, name in own.items() if not named or name in named}
    foreign = [name for name in named if name not in own.values()]
    if wide and (len(roles.target) > 1 or len(named) > 1):
        targets |= {name: name for name in foreign if name.lower() != TARGET}
    elif foreign and len(named) > 1:
        message = f"The dataset has no target {quoted(foreign)}, only {quoted(roles.target)}."
        raise IngestError(message, option="target", column=foreign[0])
    matched = {data.time, *ids, *covariates.values(), *targets.values(), *find_columns(table, roles.id).values()}
    unwanted = {*find_columns(table, roles.ignored).values(), *context.columns_named_by("ignore", table)}
    others = {name: infer_column_type(cells) for name, cells in table.columns.items() if name not in matched}
    numbers = [name for name, cell_type in others.items() if cell_type is CellType.NUMBER and name not in unwanted]
    numbers = [name for name in numbers if not is_row_number(name, table.columns[name])]

    has_full_ids = [name.lower() for name in ids] == [ID] and not (ID in roles.id and targets)
    target_in_id = not has_full_ids and (len(roles.target) > 1 or not roles.id)
    if not targets and (renamed := _renamed_target(table, numbers, melted, context)):
        if target_in_id and len(roles.target) > 1:
            message = f"{quoted([renamed])} does not say which of {quoted(roles.target)} it is."
            raise IngestError(f"{message} Use that name, or add {ID}.", column=renamed)
        targets = {roles.target[0]: renamed}
    elif wide and targets:
        targets |= {} if named else {name: name for name in numbers}
    elif numbers and not targets and schema.options.aggregate != "count":
        expected = quoted([*roles.target, *(column.name for column in schema.columns)])
        raise IngestError(f"The dataset has no column {quoted(numbers)}, only {expected}.", column=numbers[0])
    target_in_id |= len(targets) > 1
    if not targets or (covariates and target_in_id):  # each target's series has the covariates
        targets = dict.fromkeys(roles.target if target_in_id else roles.target[:1]) | targets

    unknown = [name for name in others if name not in targets and name != targets.get(roles.target[0])]
    for name in unknown:
        if others[name] is not CellType.BLANK or not is_unnamed(name):
            is_target = name in own.values() or (wide and name in numbers)
            context.leave_out_column(name, "not named by target" if is_target else "not a column of the dataset")
    _check_no_new_id(table, [name for name in unknown if name not in unwanted and name not in own.values()])
    return ColumnRoles(ids, targets, covariates, target_in_id)


def _check_named_covariates(table: Table, stored: list[str], context: ReadContext) -> None:
    named = context.columns_named_by("covariates", table) if context.given.covariates else []
    if new := [name for name in named if name not in stored]:
        message = f"The dataset has no covariate {quoted(new)}, and more rows cannot add one."
        raise IngestError(f"{message} Upload the whole dataset again with it.", option="covariates", column=new[0])


def _named_targets(table: Table, taken: set[str], context: ReadContext) -> list[str]:
    """The columns that this append's `target` names."""
    named = context.columns_named_by("target", table) if context.given.target not in (None, "*") else []
    if misused := [name for name in named if name in taken]:
        message = f"{quoted(misused)} is the dataset's time, id or covariate, so it cannot be the target of more rows."
        raise IngestError(message, option="target", column=misused[0])
    return named


def _ids(table: Table, schema: DatasetSchema, context: ReadContext) -> list[str]:
    if (context.given.id or "").lower() == "none" and not find_columns(table, ["none"]):
        if schema.roles.id and schema.sole_id is None:
            raise IngestError("The dataset has several series, so id=none cannot tell them apart.", option="id")
        return []
    if ids := context.columns_named_by("id", table) if context.given.id else list(find_columns(table, [ID]).values()):
        return ids
    own = find_columns(table, schema.roles.id)
    absent = [name for name in schema.roles.id if name not in own]
    if absent and (own or schema.sole_id is None):
        raise IngestError(f"The rows do not say which series they belong to. Add {quoted(absent)}.", column=absent[0])
    return list(own.values())


def _renamed_target(table: Table, numbers: list[str], melted: bool, context: ReadContext) -> str | None:
    """The column that holds the target under another name."""
    if context.given.target and context.given.target != "*":
        return context.columns_named_by("target", table)[0]
    if melted:
        return VALUE
    return find_columns(table, [TARGET]).get(TARGET) or (
        numbers[0] if len(numbers) == 1 and is_unnamed(numbers[0]) else None
    )


def _check_no_new_id(table: Table, unknown: list[str]) -> None:
    """Leaving out a column such as store would write its rows into another series."""
    for name in unknown:
        if is_id_name(name) and ID not in table.columns and table.columns[name].filled.any():
            message = f"The dataset has no column {quoted([name])}. If it names the series, say so with id."
            raise IngestError(f"{message} Otherwise leave it out with ignore.", column=name, option="id")


def _check_constants(table: Table, schema: DatasetSchema, ignored: list[str]) -> None:
    for name, column in find_columns(table, schema.constants).items():
        texts, codes = table.columns[column].distinct
        for code, text in enumerate(texts.to_pylist()):
            if text and text != schema.constants[name] and column not in ignored:
                problem = (
                    f"is new. All rows so far had {quoted([schema.constants[name]])}, so the column is not part "
                    "of the series' ids. Upload the whole dataset again with it in id, or leave it out with ignore."
                )
                raise table.cell_error(column, int((codes == code).argmax()), problem, option="id")
