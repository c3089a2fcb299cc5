"""The rows that queries return. A row's fields are the columns of its SELECT: see `Query`.

Times are seconds since the epoch. The modules in `tables` say what each stored column means.
"""

from typing import Any, Literal, NamedTuple

JobKind = Literal["train", "backtest", "trial"]
JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]
JobTrigger = Literal["request", "schedule"]
WaitingFor = Literal["a worker with a GPU", "an earlier training", "a free worker", "a worker to start"]
RunOutcome = Literal["skipped", "queued", "running", "promoted", "held", "rejected", "failed", "cancelled"]
KeyScope = Literal["read", "write", "admin"]
LinkScope = Literal["forecast", "table"]
WriteKind = Literal["append", "replacement", "removal"]


class DatasetRow(NamedTuple):
    id: int
    name: str
    generation_id: int
    revision: int
    schema_json: str
    series: int
    periods: int
    values_received: int
    appends: int
    created_at: float
    updated_at: float


class WriteRow(NamedTuple):
    """A write in the undo log. The fields that a dataset has too are as they were before it."""

    dataset_id: int
    revision: int
    kind: WriteKind
    generation_id: int
    schema_json: str
    series: int
    periods: int
    values_received: int
    appends: int
    added: int
    changed: int
    removed: int
    bytes: int
    created_at: float


class ModelRow(NamedTuple):
    id: int
    name: str
    dataset_id: int
    dataset: str
    settings: dict[str, Any]
    serving: int | None
    pinned: bool
    last_fingerprint: str | None
    values_at_training: int
    last_number: int
    revision: int
    created_at: float


class VersionRow(NamedTuple):
    """A published version, which has a number."""

    id: int
    model_id: int
    number: int
    dataset_id: int
    dataset: str
    dataset_revision: int
    settings: dict[str, Any]
    serving: bool | None  # None while the model serves no version
    pinned: bool | None
    created_at: float


class JobRow(NamedTuple):
    """A job without its result, which can be large."""

    id: int
    kind: JobKind
    trigger: JobTrigger
    model_id: int | None  # None for a trial, and once the model is deleted
    model: str | None  # None for a trial
    comparison_id: int | None
    arguments: dict[str, Any]
    status: JobStatus
    waiting_for: WaitingFor | None
    progress: float
    error: str | None
    version: int | None
    attempts: int
    lease: str | None
    created_at: float
    started_at: float | None
    finished_at: float | None


class ComparisonRow(NamedTuple):
    id: int
    dataset: str
    series: int  # how many the dataset has
    spec: dict[str, Any]
    entries: list[dict[str, Any]]
    created_at: float


class TrialRow(NamedTuple):
    """One job of a comparison, with its result."""

    id: int
    arguments: dict[str, Any]
    status: JobStatus
    waiting_for: WaitingFor | None
    progress: float
    error: str | None
    result: str | None


class BacktestSumsRow(NamedTuple):
    number: int
    name: str
    error_sums: bytes


class BacktestForecastRow(NamedTuple):
    name: str
    cells: bytes


class ScheduleRow(NamedTuple):
    model_id: int
    model: str
    cron: str | None
    timezone: str
    paused: bool
    next_run: float | None
    after_rows: int | None
    new_rows: int  # values of y received since the last training


class RunRow(NamedTuple):
    """One firing of a schedule. Until its job has succeeded, `outcome` and `reason` are the job's status and error."""

    job: int | None
    outcome: RunOutcome
    reason: str | None
    version: int | None
    verdict: dict[str, Any] | None
    created_at: float


class TokenRow(NamedTuple):
    """An API key or a read-only link."""

    id: int
    name: str
    scope: KeyScope | LinkScope
    created_at: float
    revoked_at: float | None


class AuthContext(NamedTuple):
    """What the database says of a request's secret, and of the model in its path."""

    keys_are_on: bool
    scope: KeyScope | LinkScope | None  # none for an unknown or revoked secret
    linked_model_id: int | None
    model_id: int | None
    model_revision: int | None
    dataset_revision: int | None  # of the serving version's dataset

    @property
    def revisions(self) -> tuple[object, ...] | None:
        """A cache key that differs after any change that could alter the model's forecasts."""
        return None if self.dataset_revision is None else self[3:]


class LoggedForecastRow(NamedTuple):
    name: str  # of the series
    origin: int
    version_id: int
    version: int
    cells: bytes


class LogBatchRow(NamedTuple):
    id: int
    bytes: int


class LogBacklogRow(NamedTuple):
    """A serving version whose dataset has changed since its forecasts were last logged."""

    model: str
    version_id: int
    number: int
    dataset_revision: int
    watermark: int | None  # the dataset's revision at that time, or None before the first
