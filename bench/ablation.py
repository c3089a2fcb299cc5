"""What each part of the forecaster earns, in process, with one part taken out at a time.

python bench/ablation.py [--sets a,b] [--only holidays,backbone] [--seeds 3]

Parts of training are tried at `standard`, and the others at `instant`, which has no noise from a seed.
"""

import argparse
import runpy
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import situations
import suite
import torch
from accuracy import geometric_mean

from tempocast import models
from tempocast.models.config import SmoothingConfig
from tempocast.models.data import frames
from tempocast.models.data.series import Panel
from tempocast.models.effects import fit
from tempocast.models.effects.apply import Strengths
from tempocast.models.evaluation import backtest
from tempocast.models.nn.backbones import Backbone
from tempocast.models.nn.decoder_inputs import FutureEncoder
from tempocast.models.settings import ModelSettings
from tempocast.models.sizing import defaults
from tempocast.models.training import calibration, prepare, presets, train

Change = Callable[[], AbstractContextManager[object]]


def preset(changed: presets.TrainingConfig) -> Change:
    return lambda: patch.dict(presets.FROM_PRETRAINED, standard=(changed,))


def returning(owner: object, name: str, value: object) -> Change:
    return lambda: patch.object(owner, name, lambda *_: value)


def smoothing(**changes: float) -> Change:
    suited = SmoothingConfig.suited_to
    return lambda: patch.object(SmoothingConfig, "suited_to", lambda *each: suited(*each).model_copy(update=changes))


def no_growth() -> AbstractContextManager[object]:
    """The head is offered linear trends only."""
    trends = FutureEncoder._trends
    return patch.object(FutureEncoder, "_trends", lambda *each: trends(*each) * torch.tensor([1, 1, 1, 0, 0]))


def no_backbone() -> AbstractContextManager[object]:
    """The head reads only the last row's features."""

    def training_forward(
        backbone: Backbone, features: torch.Tensor, stride: int, carried: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        idle = sum(0 * each.sum() for each in backbone.stages.parameters())  # the optimiser expects every gradient
        return backbone.embedding(features[:, backbone.context :: stride]) + idle, carried

    return patch.multiple(
        Backbone, training_forward=training_forward, forward=lambda self, rows, state: (self.embedding(rows), state)
    )


PARTS: dict[str, dict[str, Change]] = {
    "instant": {
        "effects of known columns": returning(fit, "_fit_columns", None),
        "holidays": returning(fit, "_fit_holidays", None),
        "lags of covariates": returning(fit, "_fit_lags", set()),
        "leading series": returning(prepare, "find_leaders", ()),
        "the backtest that weakens effects": returning(prepare, "strengths", Strengths()),
        "clipping of shocks": smoothing(clip=1e9),
        "the yearly wave": smoothing(year=0.0),
        "compound growth": no_growth,
    },
    "standard": {
        "pretraining": preset(presets.FROM_SCRATCH["standard"]),
        "the backbone": no_backbone,
        "ids in small panels": lambda: patch.object(defaults, "SMALL_PANEL", 0),
        "the final fit": preset(replace(presets.TUNING, refit=0)),
        "calibration": returning(calibration, "interval_scale", 1.0),
    },
}


def scores(case: suite.Case, quality: str) -> tuple[float, float]:
    """SQL and coverage, as the product scores them, from one training."""
    _, panel = frames.to_panel(case.rows, frames.calendar_of(case.rows, None))
    origins = panel.calendar.positions(case.cutoffs).tolist()
    past = [one.window(one.start, origins[0] + 1) for one in panel.series if one.start <= origins[0]]
    settings = ModelSettings(horizon=case.horizon, known=case.known, quality=quality)
    model = train.train(Panel(panel.calendar, panel.columns, past), settings)
    found = backtest.score(backtest.backtest(model, model.signature.align_all(panel.series, panel.columns), origins))
    return found.sql, found.coverage


def failed_situations(file: Path, quality: str, seeds: int) -> set[str]:
    def missed(case) -> float:
        return case.missed(models.train(case.rows, **case.settings | {"quality": quality}).forecast(case.rows))

    return {
        name
        for name, (make, limit) in runpy.run_path(str(file))["CASES"].items()
        if np.mean([missed(make(np.random.default_rng(seed))) for seed in range(seeds)]) > limit
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--folder", type=Path, default=suite.FOLDER)
    parser.add_argument("--sets")
    parser.add_argument("--situations", type=Path, default=situations.FILE)
    parser.add_argument("--seeds", type=int, default=3, help="of the situations, which run at `instant` only")
    parser.add_argument("--only", default="", help="words of the parts to take out")
    arguments = parser.parse_args()
    names = arguments.sets.split(",") if arguments.sets else suite.names(arguments.folder)
    cases = [case for name in names for case in suite.load(arguments.folder, name)]

    @cache
    def run(quality: str, change: Change) -> tuple[np.ndarray, np.ndarray, set[str]]:
        with change():
            sql, coverage = np.transpose([scores(case, quality) for case in cases])
            has_situations = quality == "instant" and arguments.seeds
            failed = failed_situations(arguments.situations, quality, arguments.seeds) if has_situations else set()
        return sql, coverage, failed

    print("| Without | Quality | Change in SQL | On the set that suffers most | Coverage | Situations that now fail |")
    for quality, parts in PARTS.items():
        for part, change in parts.items():
            if any(word in part for word in arguments.only.split(",")):
                (whole, _, failing), (sql, coverage, failed) = run(quality, nullcontext), run(quality, change)
                losses = f"{geometric_mean(pd.Series(sql / whole)) - 1:+.1%} | {max(sql / whole) - 1:+.0%}"
                listed = ", ".join(sorted(failed - failing))
                print(f"| {part} | {quality} | {losses} | {coverage.mean():.0%} | {listed} |", flush=True)


if __name__ == "__main__":
    main()
