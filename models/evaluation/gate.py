"""Whether a new model may replace the one that serves."""

import math
from collections.abc import Callable

from tempocast.models.artifact.card import GateResult, ModelCard
from tempocast.models.data.series import Column
from tempocast.models.errors import ModelError
from tempocast.models.evaluation.backtest import backtest, score
from tempocast.models.forecaster import Forecaster
from tempocast.models.training.prepare import TrainingData

FEWEST_VALUES = 20
MOST_ORIGINS = 8
SOUND = 1.25  # the most that a model's error may be, relative to seasonal naive's or its rival's, without a contest


class RejectedError(ModelError):
    def __init__(self, verdict: GateResult) -> None:
        super().__init__(verdict.reason)
        self.verdict = verdict


def margin(windows: int) -> float:
    """How much worse a model may score by chance."""
    return float(0.05 + 0.5 / windows**0.5)


def compare(
    new: ModelCard,
    finished: Callable[[int], Forecaster],
    rival: Forecaster,
    data: TrainingData,
    columns: tuple[Column, ...],
    tick: Callable[[], None],
) -> GateResult:
    """Score both from the same origins, on rows that neither has trained on.

    The rival has had its final fit, so the new model rehearses its own on the rows up to the first origin.
    """
    if origins := _origins(new, rival.card, data):
        ours, theirs = (
            backtest(each, [each.adopt(one, columns) for one in data.judged], origins, tick)
            for each in (finished(origins[0]), rival)
        )
        scores, rivals = score(ours), score(ours.with_forecasts_of(theirs))
        if scores and rivals and ours.values >= FEWEST_VALUES:
            allowed = margin(scores.windows)
            accepted = scores.sql <= rivals.sql * (1 + allowed)
            reason = (
                f"On {ours.values} values that neither had trained on, its SQL was {scores.sql:.3g} and the "
                f"serving version's {rivals.sql:.3g}; up to {allowed:.0%} more is taken for noise."
            )
            return GateResult(
                accepted=accepted, reason=reason, sql=scores.sql, rival_sql=rivals.sql, windows=scores.windows
            )
    return _by_own_scores(new, rival.card)


def _origins(new: ModelCard, rival: ModelCard, data: TrainingData) -> range:
    holdout = data.holdout
    comparable = (new.blueprint.calendar, new.blueprint.horizon) == (rival.blueprint.calendar, rival.blueprint.horizon)
    if not (holdout and comparable and rival.training and data.judged):
        return range(0)
    start, end = max(rival.training.through, holdout.cutoff + holdout.span), holdout.cutoff + 2 * holdout.span
    return range(start, end, max(holdout.horizon, math.ceil((end - start) / MOST_ORIGINS)))


def _by_own_scores(new: ModelCard, rival: ModelCard) -> GateResult:
    ours, theirs = (each.scores.relative_sql if each.scores else None for each in (new, rival))
    reason = "Too few rows are new to both versions to compare them"
    if ours is None:
        return GateResult(accepted=True, reason=f"{reason}, and too few to hold any out.")
    limit = SOUND * max(theirs or 1, 1)
    reason += f". On held-out rows its SQL was {ours:.2f} of seasonal naive's, and the limit is {limit:.2f}."
    return GateResult(accepted=ours <= limit, reason=reason)
