"""Options for reading a file, and size limits. Imports only pydantic, to keep `--help` quick."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Aggregate = Literal["sum", "mean", "min", "max", "first", "last", "count"]
DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]


class ReadOptions(BaseModel):
    """Each option overrides what would be recognised from the file. Several columns are separated by commas."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    time: str | None = Field(None, description="The column of times, or the columns that make one up: Year,Month.")
    id: str | None = Field(None, description="The column or columns that tell series apart; none for one series.")
    target: str | None = Field(None, description="The column or columns to forecast; * for every column of numbers.")
    covariates: str | None = Field(None, description="Columns to keep as covariates, never as targets or ids.")
    ignore: str | None = Field(None, description="Columns to leave out.")
    freq: str | None = Field(None, description="The frequency, such as 15min, h, D, B, W-MON, MS, ME, QS or YS.")
    timezone: str | None = Field(None, description="The zone of the data's clock, such as Europe/Berlin.")
    aggregate: Aggregate | None = Field(None, description="How several rows in one period become one value.")
    fill: Literal["gap", "zero"] | None = Field(None, description="A period without a row: a gap, or zero as for sums.")
    date_order: DateOrder | None = Field(None, description="The order of day, month and year in dates like 03/04/25.")
    decimal: DecimalMark | None = Field(None, description="The decimal mark in numbers like 1.234.")
    missing: str | None = Field(None, description="More marks for a missing value, such as -999.")
    sheet: str | None = Field(None, description="A workbook's sheet by name or number, a file in a zip, or a JSON key.")
    header: int | None = Field(None, ge=0, description="The line that names the columns; 0 if none does.")
    separator: str | None = Field(None, description="The character between fields, or tab or space.")
    encoding: str | None = Field(None, description="The text encoding, such as cp1250.")

    @property
    def sums(self) -> bool:
        """Whether the values of a period's rows add up."""
        return self.aggregate in ("sum", "count")


class Limits(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    max_upload_bytes: int = Field(4 * 2**30, gt=0, description="Bytes in one upload, as sent.")
    max_expanded_bytes: int = Field(4 * 2**30, gt=0, description="Bytes in one upload after decompression.")
    max_document_bytes: int = Field(256 * 2**20, gt=0, description="Bytes of JSON or a workbook, once decompressed.")
    max_expansion: int = Field(200, gt=0, description="Bytes that an upload expands to in memory, for each byte sent.")
    max_sparsity: int = Field(1_000, gt=0, description="Empty cells or lines for each value sent.")
    max_skipped_rows: int = Field(10_000, ge=0, description="Notes and totals, beyond one for each row of data.")
    max_series: int = Field(1_000_000, gt=0, description="Series in one dataset.")
    max_columns: int = Field(50_000, gt=0, description="Columns in one file.")
    max_covariates: int = Field(256, ge=0, description="Covariates in one dataset.")
    max_categories: int = Field(1_000, gt=0, description="Distinct values of one text covariate.")
    max_periods: int = Field(20_000_000, gt=0, description="Periods from the first to the last row of one series.")
    max_cells: int = Field(250_000_000, gt=0, description="Periods of all series, times one plus the covariates.")
    max_horizon: int = Field(10_000, gt=0, description="Steps in one forecast.")
