"""What each part of the forecaster earns: the suite in process, with one part taken out at a time.

python bench/ablation.py [ARCHITECTURE] [--sets a,b] [--only synthetic,candidates]
"""

import argparse
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import suite
import torch
from accuracy import geometric_mean

from tempocast.models.data.series import Panel
from tempocast.models.evaluation import backtest
from tempocast.models.nn.backbones import Backbone
from tempocast.models.nn.decoder_inputs import FutureEncoder
from tempocast.models.settings import ModelSettings
from tempocast.models.training import calibration, loop, train
from tempocast.models.training.presets import PRESETS
from tempocast.service.ingest.options import Limits, ReadOptions
from tempocast.service.ingest.pipeline import read


def preset(**changes: float) -> AbstractContextManager[object]:
    return patch.dict(PRESETS, standard=replace(PRESETS["standard"], **changes))


def no_candidates() -> AbstractContextManager[object]:
    """The smoothers still scale the inputs and describe the past, but offer no forecast for the head to weigh."""
    forward = FutureEncoder.forward
    return patch.object(
        FutureEncoder, "forward", lambda *each: (full := forward(*each))._replace(candidates=0 * full.candidates)
    )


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


PARTS: dict[str, Callable[[], AbstractContextManager[object]]] = {
    "whole": nullcontext,
    "no network": lambda: preset(steps=loop.CHECKS, rate=1e-30, matrix_rate=0),
    "no backbone": no_backbone,
    "no candidates from the smoothers": no_candidates,
    "no synthetic series": lambda: preset(prior_points=0),
    "no final fit": lambda: preset(refit=0),
    "no calibration": lambda: patch.object(calibration, "interval_scale", lambda _: 1.0),
}


def run(case: suite.Case, architecture: str) -> tuple[float, float]:
    """SQL and coverage, as the product scores them."""
    upload = read(case.rows.to_csv(index=False).encode(), ReadOptions(), Limits())
    calendar, columns = upload.schema.calendar, upload.schema.columns
    origins = calendar.positions(case.cutoffs).tolist()
    series = [rows for _, rows, _ in upload]
    panel = Panel(calendar, columns, [one.window(one.start, origins[0] + 1) for one in series])
    model = train.train(panel, ModelSettings(horizon=case.horizon, known=case.known, architecture=architecture))
    scores = backtest.score(backtest.backtest(model, [model.signature.align(one, columns) for one in series], origins))
    return scores.sql, scores.coverage


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("architecture", nargs="?", default="tcn")
    parser.add_argument("--folder", type=Path, default=suite.FOLDER)
    parser.add_argument("--sets")
    parser.add_argument("--only", default="", help="words of the parts to take out")
    arguments = parser.parse_args()
    names = arguments.sets.split(",") if arguments.sets else suite.names(arguments.folder)
    cases, whole = [case for name in names for case in suite.load(arguments.folder, name)], None
    print("| Forecaster | Change in SQL | On the set that suffers most | Coverage | Its mean distance from 80% |")
    for part, change in PARTS.items():
        if whole is not None and not any(word in part for word in arguments.only.split(",")):
            continue
        with change():
            sql, coverage = np.transpose([run(case, arguments.architecture) for case in cases])
        whole = sql if whole is None else whole
        losses = f"{geometric_mean(pd.Series(sql / whole)) - 1:+.1%} | {max(sql / whole) - 1:+.0%}"
        print(f"| {part} | {losses} | {coverage.mean():.0%} | {np.abs(coverage - 0.8).mean():.1%} |", flush=True)


if __name__ == "__main__":
    main()
