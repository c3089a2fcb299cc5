"""What every step of one reading is given, and the account that the steps keep together."""

from dataclasses import dataclass, field

from tempocast.service.errors import quoted
from tempocast.service.ingest.options import Limits, ReadOptions
from tempocast.service.ingest.result import Omission
from tempocast.service.ingest.schema import TARGET, DatasetSchema


@dataclass
class Context:
    given: ReadOptions
    limits: Limits
    earlier: DatasetSchema | None = None  # of the dataset that this file extends or replaces
    appending: bool = False
    left_out: list[Omission] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._inherit(self.earlier.options if self.earlier else ReadOptions())

    def inherit_for_export(self, earlier: DatasetSchema) -> None:
        """A dataset's own export has its targets chosen, and its rows counted, already."""
        if TARGET not in earlier.roles.target:
            aggregate = "sum" if earlier.sums else earlier.options.aggregate
            self._inherit(earlier.options.model_copy(update={"id": None, "target": None, "aggregate": aggregate}))

    def _inherit(self, options: ReadOptions) -> None:
        self.options = options.model_copy(update=self.given.model_dump(exclude_none=True))

    @property
    def extended(self) -> DatasetSchema | None:
        return self.earlier if self.appending else None

    def leave_out(self, what: str, reason: str) -> None:
        self.left_out.append(Omission(what=what, reason=reason))

    def leave_out_column(self, name: str, reason: str) -> None:
        self.leave_out(f"column {quoted([name])}", reason)
