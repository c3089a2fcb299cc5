"""Adding the foundation model to a trained network: the columns that it reads, its weight, and the mix's scores."""

import math
from collections.abc import Sequence

from tempocast.models.card import ModelCard
from tempocast.models.data.series import Series
from tempocast.models.encoding import is_static
from tempocast.models.errors import FoundationError
from tempocast.models.evaluation.backtest import backtest, score
from tempocast.models.forecaster import Forecaster
from tempocast.models.foundation import chronos
from tempocast.models.foundation.forecaster import build
from tempocast.models.nn.inference import NeuralForecaster
from tempocast.models.sizing import foundation as sizes
from tempocast.models.training import calibration, weighting
from tempocast.models.training.prepare import TrainingData

VALIDATED_TOKENS = 6000  # which a core takes about 15 seconds for


def add_foundation(network: NeuralForecaster, data: TrainingData) -> ModelCard:
    """The card of the mix, from a network that has trained up to the cutoff."""
    config, loaded = network.config, chronos.load()
    assert config.foundation
    if any(size > getattr(config.foundation, name) for name, size in loaded.sizes.items()):
        raise FoundationError(
            f"These weights are larger than those of {chronos.REPOSITORY}, which plans and budgets count on. Set "
            f"{chronos.FOLDER} to a folder that holds that model."
        )
    config = sizes.with_changes(config, digest=loaded.digest, columns=_columns(network.card, data), **loaded.sizes)

    def mix(weight: float, interval_scale: float = 1.0) -> Forecaster:
        changes = {"config": sizes.with_changes(config, weight=weight), "interval_scale": interval_scale}
        return build(network.card.model_copy(update=changes), network.effects, network.networks)

    if not data.holdout or not data.scored.series:
        return mix(0.5, calibration.PRIOR).card
    scored = config.align_all(data.scored.series, data.scored.columns)
    sample = _sample(mix(0).card, scored, data.holdout.validation_origins)
    both = backtest(mix(0), *sample), backtest(mix(1), *sample)
    weights = weighting.choose_weights(both)
    mixed = mix(round(weights[1], 2), calibration.interval_scale(weighting.mixed(both, weights)))
    # On the same windows as a model without it, or the two could not be compared.
    mixed.card.scores = score(backtest(mixed, scored, data.holdout.scoring_origins))
    return mixed.card


def _sample(card: ModelCard, series: Sequence[Series], origins: Sequence[int]) -> tuple[Sequence[Series], list[int]]:
    """Evenly spaced series, and then origins, whose forecasts take about `VALIDATED_TOKENS`."""
    foundation, horizon = card.config.foundation, card.config.horizon
    assert foundation
    tokens = sum(sizes.tokens(min(origins[-1] + 1 - one.start, foundation.context), horizon) for one in series)
    excess = tokens * (1 + len(foundation.columns)) * len(origins) / VALIDATED_TOKENS
    return series[:: math.ceil(excess)], list(origins[:: math.ceil(excess / len(series))])


def _columns(card: ModelCard, data: TrainingData) -> tuple[str, ...]:
    """The covariates that vary and have a future, or that showed a link to the target. The known ones come first."""
    config = card.config
    related = card.read_columns
    chosen = [
        column.name
        for place, column in enumerate(config.columns)
        if (place < config.future_width or column.name in related) and not is_static(data.series, place)
    ]
    return tuple(chosen[: sizes.MOST_COLUMNS])
