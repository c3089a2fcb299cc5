"""The part that each column plays: id, target, covariate, or none."""

from dataclasses import dataclass, field

from tempocast.service.ingest import vocabulary
from tempocast.service.ingest.body import Body
from tempocast.service.ingest.context import Context
from tempocast.service.ingest.errors import IngestError, quoted
from tempocast.service.ingest.identity import likely_ids
from tempocast.service.ingest.kinds import Kind, kind_of, kind_of_most
from tempocast.service.ingest.layout import ID, TARGET, TIME, Layout
from tempocast.service.ingest.names import found, is_unnamed, named_by
from tempocast.service.ingest.periods import VALUE
from tempocast.service.ingest.table import Table, grouped
from tempocast.service.ingest.vocabulary import names_id, phrase, words


@dataclass(frozen=True)
class Cast:
    """Columns of the table. `targets` and `covariates` lead from the name that is stored to the column, if it is there."""

    ids: list[str]
    targets: dict[str, str | None]
    covariates: dict[str, str]
    categorical: set[str] = field(default_factory=set)
    by_measure: bool = False  # whether a series' id ends in its target's name


def cast_new(body: Body, stacked: bool, context: Context) -> Cast:
    table, options = body.table, context.options
    free = _Unassigned(body, context)
    free.leave_out(named_by("ignore", table, context), "named by ignore")
    covariates = free.take(named_by("covariates", table, context))
    targets = free.take([VALUE] if stacked else [] if options.target == "*" else named_by("target", table, context))
    if not targets and options.target != "*":
        targets = free.take([name for name in free.kinds if name.lower() == TARGET])
    if options.id and options.id.lower() == "none" and not found(table, ["none"]):
        ids = []
    else:
        ids = named_by("id", table, context) or [name for name in free.kinds if name.lower() == ID]
        ids = free.take(
            ids or likely_ids(body, free.but_last_number() if not targets else free.kinds, stacked, context)
        )
    labelled = bool(ids) or Kind.TEXT in free.kinds.values()
    canonical = [name.lower() for name in (*ids, body.time, *targets)] == [ID, TIME, TARGET]
    free.drop_unusable(ids, stacked, canonical)
    if not targets and options.aggregate != "count":
        targets = free.take(_likely_targets(table, free.numbers, labelled, context))
    if options.aggregate and not canonical:
        mixed = [
            name for name in free.numbers if any(kind_of(text) is Kind.TEXT for text in table.columns[name].sample())
        ]
        free.leave_out(
            [name for name in free.kinds if name not in free.numbers or name in mixed],
            "not summed up; covariates keeps it",
        )
    kept = [name for name in table.columns if name in covariates or name in free.kinds]
    categorical = {name for name in kept if free.all_kinds[name] in (Kind.TEXT, Kind.TIME)}
    stored = {f"{name} (covariate)" if name in (ID, TIME, TARGET) else name: name for name in kept}
    return Cast(
        ids, {name: name for name in targets} or {"count": None}, stored, categorical, len(targets) > 1 or not ids
    )


def cast_like(layout: Layout, body: Body, stacked: bool, context: Context) -> Cast:
    """The dataset's own roles, for which the canonical names can always stand."""
    table, roles = body.table, layout.roles
    own_ids = found(table, roles.id)
    ids = named_by("id", table, context) if context.given.id else list(found(table, [ID]).values())
    whole_ids = bool(ids) and (ID not in roles.id or not found(table, roles.target))
    if not ids and len(own_ids) < len(roles.id) and (own_ids or layout.sole_id is None):
        absent = [name for name in roles.id if name not in own_ids]
        raise IngestError(
            f"The rows do not say which series they belong to. Add {quoted(absent)}, or {ID}.", column=absent[0]
        )
    ids = ids or list(own_ids.values())
    covariates = found(table, [column.name for column in layout.columns])
    targets: dict[str, str | None] = dict(found(table, roles.target))
    known = {body.time, *ids, *own_ids.values(), *covariates.values(), *targets.values()}
    known |= {*found(table, roles.ignored).values(), *named_by("ignore", table, context)}
    others = {name: kind_of_most(cells.sample()) for name, cells in table.columns.items() if name not in known}
    numbers = [
        name for name, kind in others.items() if kind is Kind.NUMBER and phrase(name) not in vocabulary.ROW_NUMBER
    ]
    stand_ins = (
        named_by("target", table, context)
        if context.given.target
        else [VALUE] * stacked + list(found(table, [TARGET]).values())
    )
    if not stand_ins and len(numbers) == 1 and is_unnamed(numbers[0]):
        stand_ins = numbers
    by_measure = not whole_ids and (len(roles.target) > 1 or not roles.id)
    if stand_ins and not targets:
        if by_measure and len(roles.target) > 1:
            raise IngestError(
                f"{quoted(stand_ins)} does not say which of {quoted(roles.target)} it is. Use that name, or add {ID}."
            )
        targets = {roles.target[0]: stand_ins[0]}
    elif layout.shape == "column_per_series" and not roles.id and not ids and targets:
        targets |= {name: name for name in numbers}
    elif numbers and not targets and layout.options.aggregate != "count":
        expected = [*roles.target, *(column.name for column in layout.columns)]
        raise IngestError(
            f"The dataset has no column {quoted(numbers)}. Its values go in {quoted(expected)}.", column=numbers[0]
        )
    if len(targets) > 1:
        by_measure = True
    if not targets or (covariates and by_measure):
        targets = dict.fromkeys(roles.target if by_measure else roles.target[:1]) | targets
    for name in others:
        if name not in targets.values() and (others[name] is not Kind.BLANK or not is_unnamed(name)):
            context.leave_out_column(name, "not a column of the dataset")
    _check_constants(table, layout)
    return Cast(ids, targets, covariates, by_measure=by_measure)


def _check_constants(table: Table, layout: Layout) -> None:
    for name, column in found(table, layout.constants).items():
        texts, codes = table.columns[column].distinct
        for code, text in enumerate(texts.to_pylist()):
            if text and text != layout.constants[name]:
                problem = f"is new: all rows so far had {quoted([layout.constants[name]])}, so the column is not part of the series' ids. Upload the whole dataset again with it in id."
                raise table.bad_cell(column, int((codes == code).argmax()), problem, option="id")


def _likely_targets(table: Table, numbers: list[str], labelled: bool, context: Context) -> list[str]:
    if not numbers:
        for name, cells in table.columns.items():  # a column of numbers with more faults than values
            if any(kind_of(text) is Kind.NUMBER for text in cells.sample()) and name == list(table.columns)[-1] != next(
                iter(table.columns)
            ):
                return [name]
        raise IngestError(
            f"None of the columns {quoted(list(table.columns))} holds numbers to forecast. Add one, or count the rows with aggregate=count.",
            option="target",
        )
    if len(numbers) == 1 or context.options.target == "*":
        return numbers
    if len(called := [name for name in numbers if phrase(name) in vocabulary.TARGET]) == 1:
        return called
    drivers = [name for name in numbers if not vocabulary.DRIVER.isdisjoint(words(name)) or _is_switch(table, name)]
    alike = not drivers or (len(drivers) == len(numbers) and set.intersection(*(set(words(name)) for name in numbers)))
    if not labelled and alike:
        return numbers  # a column for each series
    varying = [name for name in numbers if len(set(table.columns[name].sample())) > 1]
    if len(varying) == 1 and len(table) > 3 and varying[0] not in drivers:
        return varying
    raise IngestError(
        f"Several columns could be the target: {quoted(numbers, 30)}. Name one or more with target, or all with target=*.",
        option="target",
        choices=numbers[:100],
    )


def _is_switch(table: Table, name: str) -> bool:
    """Only in a narrow table: among many series, some are all ones and zeros."""
    return len(table.columns) < 6 and {text.lower() for text in table.columns[name].sample()} in (
        {"0", "1"},
        {"true", "false"},
        {"yes", "no"},
    )


class _Unassigned:
    """The columns that have no part yet."""

    def __init__(self, body: Body, context: Context) -> None:
        self.body, self.context = body, context
        size = 200 if len(body.table.columns) < 200 else 20
        self.all_kinds = {name: kind_of_most(cells.sample(size)) for name, cells in body.table.columns.items()}
        self.kinds = {name: kind for name, kind in self.all_kinds.items() if name != body.time}

    @property
    def numbers(self) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind is Kind.NUMBER]

    def but_last_number(self) -> dict[str, Kind]:
        """One column of numbers must be left to forecast."""
        spare = [name for name in self.numbers if not names_id(name)] or self.numbers
        return {
            name: kind
            for name, kind in self.kinds.items()
            if name not in spare[-1:] or self.context.options.aggregate == "count"
        }

    def take(self, names: list[str]) -> list[str]:
        for name in names:
            if self.kinds.pop(name, None) is None:
                raise IngestError(f"Column {quoted([name])} is given two parts. Give it one.", column=name)
        return names

    def leave_out(self, names: list[str], reason: str) -> None:
        for name in self.take(names):
            self.context.leave_out_column(name, reason)

    def drop_unusable(self, ids: list[str], stacked: bool, canonical: bool) -> None:
        for name, kind in list(self.kinds.items()):
            if kind is Kind.BLANK and is_unnamed(name):
                self.take([name])
            elif reason := "describes the series" if stacked else self._flaw(name, kind, ids, canonical):
                self.leave_out([name], reason)

    def _flaw(self, name: str, kind: Kind, ids: list[str], canonical: bool) -> str | None:
        table = self.body.table
        cells = table.columns[name]
        if kind in (Kind.BLANK, Kind.MISSING):
            texts = cells.distinct[0]
            seen = kind_of_most(texts[:1000].to_pylist())
            self.kinds[name] = self.all_kinds[name] = kind = seen
            if kind in (Kind.BLANK, Kind.MISSING):
                return "no values"
        if kind is Kind.TIME:
            return "a second column of times"
        if kind is Kind.NUMBER and self._numbers_rows(name):
            return "numbers the rows"
        if not canonical and (
            name in table.annotations
            or (not vocabulary.ANNOTATION.isdisjoint(words(name)[-1:]) and len(self.numbers) > (kind is Kind.NUMBER))
        ):
            return "notes on another column"
        if kind is Kind.NUMBER and not (ids and names_id(name) and not canonical):
            return None
        texts, codes = cells.distinct
        if len(texts) > self.context.limits.max_categories or (not canonical and len(texts) > max(12, len(table) / 2)):
            return "too many different texts for categories"
        if canonical:
            return None
        if len(texts) == 1:
            return "the same in every row"
        keys = [table.columns[other].distinct for other in ids]
        restates = any(len(texts) == len(others) == grouped([codes, key])[1] for others, key in keys)
        return "another name for an id" if restates else None

    def _numbers_rows(self, name: str) -> bool:
        if (
            not (is_unnamed(name) or phrase(name) in vocabulary.ROW_NUMBER | {"id"})
            or len(self.numbers) < 1
            or (name != next(iter(self.body.table.columns)) and "index" not in name)
        ):
            return False
        sample = self.body.table.columns[name].sample()
        return all(map(str.isdecimal, sample)) and len(set(sample)) == len(sample) and not name.isdecimal()
