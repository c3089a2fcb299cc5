"""Choosing how much of the fitted effects to use, by forecasting with them.

A regression credits a column with whatever moved along with it, and the smoothers would have foreseen part of that.
"""

from collections.abc import Sequence

import numpy as np

from tempocast.models.card import ModelCard
from tempocast.models.config import CHANNELS, DEFAULT_LEVELS, HEAD_WIDTH, KERNEL_SIZE, ModelConfig
from tempocast.models.data.series import Series
from tempocast.models.effects.apply import Effects, Strengths
from tempocast.models.effects.fit import fit
from tempocast.models.evaluation.backtest import backtest, score
from tempocast.models.nn import pretrained
from tempocast.models.nn.inference import NeuralForecaster

WEAKER = (0.7, 0.45, 0.2)
CONVINCING = 1.15  # the loss without the columns, over that with them, which needs no second test
MARGIN = 0.99  # what a weaker effect, or a lagged one, must gain
WINDOWS, MOST_ORIGINS, MOST_SERIES = 96, 32, 32


def strengths(config: ModelConfig, effects: Effects, series: Sequence[Series], cutoff: int) -> Strengths:
    """By the pretrained TCN's errors before the cutoff, whatever the model's own network."""
    rows, best = effects.coefficients["rows"], Strengths()
    span = min((cutoff - min(one.start for one in series)) // 2, 100 * config.horizon)
    some = [
        one.window(max(one.start, cutoff - 2 * span), cutoff + 1)
        for one in series
        if one.start < cutoff - span < one.stop
    ]
    if not ((rows["values"].any() or rows["lags"].any()) and some and span > 2 * config.horizon):
        return best
    shape = {
        "kernel_size": KERNEL_SIZE,
        "levels": DEFAULT_LEVELS["tcn"],
        "channels": CHANNELS,
        "head_width": HEAD_WIDTH,
    }
    standard = config.model_copy(
        update=shape | {"architecture": "tcn", "ensemble_size": 1, "seasons": config.seasons[:2]}
    )
    card = ModelCard(config=standard, moments=[(0.0, 0.0)] * (config.covariate_width - config.effect_width))
    network, some = pretrained.load(standard), some[:: 1 + len(some) // MOST_SERIES]
    count = min(max(WINDOWS // len(some), 8), MOST_ORIGINS)
    origins = np.unique(np.linspace(cutoff - span, cutoff - config.horizon, count).astype(int)).tolist()

    def loss(fitted: Effects, tried: Strengths) -> float:
        scores = score(backtest(NeuralForecaster(card, fitted.scaled(tried), [network]), some, origins))
        return scores.sql if scores else 0.0

    least = loss(effects, best)
    if rows["lags"].any() and least > MARGIN * (without := loss(effects, Strengths(lags=0))):
        best, least = Strengths(lags=0), without
    if not rows["values"].any():
        return best
    if loss(effects, best._replace(columns=0)) < CONVINCING * least:
        # A modest gain may be that of hindsight, so effects from before these rows are tried on them.
        earlier = fit(config, series, cutoff - span, effects.series)[0]
        if earlier.coefficients["rows"]["values"].any():
            effects, least = earlier, loss(earlier, best)
    needed = least * MARGIN
    for share in WEAKER:
        if (found := loss(effects, tried := best._replace(columns=share))) >= least:
            break
        best, least = tried if found < needed else best, found
    return best
