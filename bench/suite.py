"""The accuracy suite: its sets, their split and their score. Needs only pandas, so that peers can use it too.

A folder holds NAME.csv.gz files (unique_id, ds, y, covariates) and suite.json, with each set's season, horizon,
number of test windows and known columns. A model trains on the rows up to the first cutoff, once, and then forecasts
from each cutoff with the rows up to it. A set that is marked `rolling` follows fev-bench: each window is scored by
itself, and the model trains again whenever the history has grown by a fifth.
"""

import io
import json
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

SHARED = Path(__file__).resolve().parents[2] / "shared"
FOLDER = SHARED / "data" / "suite"
DECILES = np.arange(1, 10) / 10
COLUMNS = [str(level) for level in DECILES]
KEYS = ["unique_id", "ds"]
ALONE_SOURCES = ("fred_md", "aus_retail", "m3_monthly", "nn5_daily")


@dataclass(frozen=True)
class Case:
    rows: pd.DataFrame
    season: int
    horizon: int
    windows: int
    known: list[str]
    rolling: bool = False

    @cached_property
    def times(self) -> pd.DatetimeIndex:
        return pd.DatetimeIndex(self.rows.ds.unique()).sort_values()

    @property
    def cutoffs(self) -> pd.DatetimeIndex:
        return self.times[-1 - self.windows * self.horizon : -1 : self.horizon]

    @property
    def recent(self) -> int:
        """The latest steps that statistical models are fitted on. With 1,000, fev-bench's published figures result."""
        return 1000 if self.rolling else 2000

    @cached_property
    def training_cutoffs(self) -> list[pd.Timestamp]:
        chosen = [self.cutoffs[0]]
        for cutoff in self.cutoffs if self.rolling else []:
            if 5 * (self.times <= cutoff).sum() >= 6 * (self.times <= chosen[-1]).sum():
                chosen.append(cutoff)
        return chosen

    def history(self, cutoff: pd.Timestamp) -> pd.DataFrame:
        return self.rows[self.rows.ds <= cutoff]

    def future(self, cutoff: pd.Timestamp) -> pd.DataFrame:
        ahead = self.times[self.times > cutoff][: self.horizon]
        return self.rows.loc[self.rows.ds.isin(ahead), KEYS + self.known]

    def score(self, forecast: pd.DataFrame) -> dict[str, float]:
        edges = [*self.cutoffs[: None if self.rolling else 1], self.times[-1]]
        return pd.DataFrame(self._score(forecast, *span) for span in pairwise(edges)).mean().to_dict()

    def _score(self, forecast: pd.DataFrame, cutoff: pd.Timestamp, end: pd.Timestamp) -> dict[str, float]:
        """Errors are divided by each series' seasonal-naive error up to the cutoff. One without any is left out."""
        training = self.history(cutoff).set_index("unique_id").y
        units = training.groupby(level=0).diff(self.season).abs().groupby(level=0).mean()
        test = self.rows.loc[self.rows.ds.between(cutoff, end, "right") & self.rows.y.notna(), [*KEYS, "y"]]
        test = test[test.unique_id.map(units) > 0].merge(
            forecast.astype({"ds": test.ds.dtype}), "left", KEYS, validate="1:1"
        )
        misses = test[COLUMNS].rsub(test.y, axis=0).div(test.unique_id.map(units), axis=0)
        if not np.isfinite(misses).all(axis=None):
            raise ValueError("the forecast lacks steps, or is not finite")
        losses = (2 * misses * (DECILES - (misses < 0))).mean(axis=1)
        inside = (misses["0.1"] >= 0) & (misses["0.9"] <= 0)
        scores = {"sql": losses.groupby(test.unique_id).mean().mean(), "coverage": inside.mean()}
        if "mean" in test:
            scores["total"] = test["mean"].sum() / test.y.sum()
        return {name: float(value) for name, value in scores.items()}


def gapless(rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    filled = rows[columns].groupby(rows.unique_id).ffill().groupby(rows.unique_id).bfill()
    return rows[KEYS].join(filled)


def read(source: Path | bytes) -> pd.DataFrame:
    """A set's file, or a forecast as CSV."""
    file = io.BytesIO(source) if isinstance(source, bytes) else source
    return pd.read_csv(file, dtype={"unique_id": str}, parse_dates=["ds"])


def names(folder: Path) -> list[str]:
    return list(json.loads((folder / "suite.json").read_text()))


def load(folder: Path, name: str) -> list[Case]:
    """A set is one case. `alone` is ten series from each of four sets, one case each; `alone48` cuts them short."""
    if name.startswith("alone"):
        length = int(name.removeprefix("alone") or 10**9)
        return [case for source in ALONE_SOURCES for case in _alone(load(folder, source)[0], length)]
    facts = json.loads((folder / "suite.json").read_text())[name]
    rows = read(folder / f"{name}.csv.gz")
    return [
        Case(rows, facts["season"], facts["horizon"], facts["windows"], facts["known"], facts.get("rolling", False))
    ]


def _alone(case: Case, length: int) -> list[Case]:
    """Three windows of 12 steps, after at most `length` rows to train on."""
    ids = np.random.default_rng(0).choice(sorted(case.rows.unique_id.unique()), 10, replace=False)
    return [
        replace(case, rows=case.rows[case.rows.unique_id == each].tail(length + 36), horizon=12, windows=3)
        for each in ids
    ]
