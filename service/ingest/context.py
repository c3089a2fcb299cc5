"""The options, limits and notes that all steps of reading one file share."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tempocast.models.data.series import TARGET
from tempocast.service.errors import quoted
from tempocast.service.ingest.budget import ExpansionBudget
from tempocast.service.ingest.errors import IngestError
from tempocast.service.ingest.options import Limits, ReadOptions
from tempocast.service.ingest.result import Omission
from tempocast.service.ingest.schema import DatasetSchema
from tempocast.service.ingest.table.names import find_columns
from tempocast.service.ingest.table.table import Table


@dataclass
class ReadContext:
    """State for reading one file. `options` is `given`, filled in with the previous schema's options."""

    given: ReadOptions  # with this file
    limits: Limits
    budget: ExpansionBudget
    previous: DatasetSchema | None = None  # of the dataset that this file is appended to or replaces
    appending: bool = False
    stored: bool = False  # whether the rows join a stored dataset's, which then show what time is far off
    left_out: list[Omission] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._inherit(self.previous.options if self.previous else ReadOptions())

    def inherit_for_export(self, previous: DatasetSchema) -> None:
        """Adapt the inherited options to a dataset's own export, whose columns are renamed and rows already counted."""
        if TARGET not in previous.roles.target:
            aggregate = "sum" if previous.sums else previous.options.aggregate
            self._inherit(previous.options.model_copy(update={"id": None, "target": None, "aggregate": aggregate}))

    def _inherit(self, options: ReadOptions) -> None:
        self.options = options.model_copy(update=self.given.model_dump(exclude_none=True))

    @property
    def append_to(self) -> DatasetSchema | None:
        """The schema of the dataset that the rows are appended to, if they are."""
        return self.previous if self.appending else None

    def columns_named_by(self, option: str, table: Table) -> list[str]:
        """The columns that an option names. One inherited from the dataset counts only where the file has them."""
        text = getattr(self.options, option)
        if not text:
            return []
        wanted: Sequence[str] = [text] if find_columns(table, [text]) else text.split(",")
        present = find_columns(table, wanted)
        absent = [name for name in wanted if name not in present]
        if absent and getattr(self.given, option):
            names = list(table.columns)
            message = f"There is no column {quoted(absent)} for {option}. The columns are {quoted(names, 30)}."
            raise IngestError(message, option=option, value=absent[0], choices=names[:100])
        return list(dict.fromkeys(present.values())) if not absent or option in ("ignore", "covariates") else []

    def leave_out(self, what: str, reason: str) -> None:
        """Record in the report that rows, columns or files were not used."""
        self.left_out.append(Omission(what=what, reason=reason))

    def leave_out_column(self, name: str, reason: str) -> None:
        self.leave_out(f"column {quoted([name])}", reason)
