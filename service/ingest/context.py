"""What every step of one reading is given, and the account that the steps keep together."""

from dataclasses import dataclass, field

from tempocast.service.ingest.errors import quoted
from tempocast.service.ingest.layout import Layout
from tempocast.service.ingest.options import Limits, ReadOptions
from tempocast.service.ingest.upload import Omission


@dataclass
class Context:
    given: ReadOptions
    limits: Limits
    earlier: Layout | None = None  # of the dataset that this file extends or replaces
    appending: bool = False
    left_out: list[Omission] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        inherited = self.earlier.options if self.earlier else ReadOptions()
        self.options = inherited.model_copy(update=self.given.model_dump(exclude_none=True))

    @property
    def extended(self) -> Layout | None:
        return self.earlier if self.appending else None

    def leave_out(self, what: str, reason: str) -> None:
        self.left_out.append(Omission(what=what, reason=reason))

    def leave_out_column(self, name: str, reason: str) -> None:
        self.leave_out(f"column {quoted([name])}", reason)
