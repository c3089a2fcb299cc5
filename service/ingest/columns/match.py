"""The columns of more rows, matched to the roles that the dataset has. The canonical names can always stand in."""

from tempocast.service.errors import quoted
from tempocast.service.ingest.columns.infer import Cast
from tempocast.service.ingest.columns.unused import numbers_rows
from tempocast.service.ingest.context import Context
from tempocast.service.ingest.errors import IngestError
from tempocast.service.ingest.parsing.keywords import names_id
from tempocast.service.ingest.parsing.types import Kind, kind_of_column
from tempocast.service.ingest.schema import ID, TARGET, DatasetSchema
from tempocast.service.ingest.structure.melt import VALUE
from tempocast.service.ingest.structure.timed_rows import Body
from tempocast.service.ingest.table.names import found, is_unnamed, named_by
from tempocast.service.ingest.table.table import Table


def cast_like(schema: DatasetSchema, body: Body, stacked: bool, context: Context) -> Cast:
    table, roles = body.table, schema.roles
    _check_constants(table, schema, named_by("ignore", table, context))
    ids = _ids(table, schema, context)
    covariates = found(table, [column.name for column in schema.columns])
    targets: dict[str, str | None] = dict(found(table, roles.target))
    known = {body.time, *ids, *covariates.values(), *targets.values(), *found(table, roles.id).values()}
    unwanted = {*found(table, roles.ignored).values(), *named_by("ignore", table, context)}
    others = {name: kind_of_column(cells) for name, cells in table.columns.items() if name not in known}
    numbers = [name for name, kind in others.items() if kind is Kind.NUMBER and name not in unwanted]
    numbers = [name for name in numbers if not numbers_rows(name, table.columns[name])]
    wide = schema.shape == "column_per_series" and not ids

    names_series = [name.lower() for name in ids] == [ID] and not (ID in roles.id and targets)
    by_measure = not names_series and (len(roles.target) > 1 or not roles.id)
    if not targets and (stand_in := _stand_in(table, numbers, stacked, context)):
        if by_measure and len(roles.target) > 1:
            message = f"{quoted([stand_in])} does not say which of {quoted(roles.target)} it is."
            raise IngestError(f"{message} Use that name, or add {ID}.", column=stand_in)
        targets = {roles.target[0]: stand_in}
    elif wide and targets:
        targets |= {name: name for name in numbers}
    elif numbers and not targets and schema.options.aggregate != "count":
        expected = quoted([*roles.target, *(column.name for column in schema.columns)])
        raise IngestError(f"The dataset has no column {quoted(numbers)}, only {expected}.", column=numbers[0])
    by_measure |= len(targets) > 1
    if not targets or (covariates and by_measure):  # each measure has the covariates
        targets = dict.fromkeys(roles.target if by_measure else roles.target[:1]) | targets

    strangers = [name for name in others if name not in targets and name != targets.get(roles.target[0])]
    for name in strangers:
        if others[name] is not Kind.BLANK or not is_unnamed(name):
            context.leave_out_column(name, "not a column of the dataset")
    _check_no_new_id(table, [name for name in strangers if name not in unwanted])
    return Cast(ids, targets, covariates, by_measure)


def _ids(table: Table, schema: DatasetSchema, context: Context) -> list[str]:
    if ids := named_by("id", table, context) if context.given.id else list(found(table, [ID]).values()):
        return ids
    own = found(table, schema.roles.id)
    absent = [name for name in schema.roles.id if name not in own]
    if absent and (own or schema.sole_id is None):
        raise IngestError(f"The rows do not say which series they belong to. Add {quoted(absent)}.", column=absent[0])
    return list(own.values())


def _stand_in(table: Table, numbers: list[str], stacked: bool, context: Context) -> str | None:
    """The column that holds the target under another name."""
    if context.given.target and context.given.target != "*":
        return named_by("target", table, context)[0]
    if stacked:
        return VALUE
    return found(table, [TARGET]).get(TARGET) or (numbers[0] if len(numbers) == 1 and is_unnamed(numbers[0]) else None)


def _check_no_new_id(table: Table, strangers: list[str]) -> None:
    """Leaving out a column such as store would write its rows into another series."""
    for name in strangers:
        if names_id(name) and ID not in table.columns and table.columns[name].filled.any():
            message = f"The dataset has no column {quoted([name])}. If it names the series, say so with id."
            raise IngestError(f"{message} Otherwise leave it out with ignore.", column=name, option="id")


def _check_constants(table: Table, schema: DatasetSchema, ignored: list[str]) -> None:
    for name, column in found(table, schema.constants).items():
        texts, codes = table.columns[column].distinct
        for code, text in enumerate(texts.to_pylist()):
            if text and text != schema.constants[name] and column not in ignored:
                problem = (
                    f"is new. All rows so far had {quoted([schema.constants[name]])}, so the column is not part "
                    "of the series' ids. Upload the whole dataset again with it in id, or leave it out with ignore."
                )
                raise table.bad_cell(column, int((codes == code).argmax()), problem, option="id")
