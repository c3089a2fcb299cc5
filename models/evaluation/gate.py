"""The champion/challenger gate: whether a new model may replace the incumbent, which is the one that serves."""

import math
from collections.abc import Callable

import numpy as np

from tempocast.models.card import GateResult, ModelCard
from tempocast.models.data.series import Panel
from tempocast.models.errors import ModelError
from tempocast.models.evaluation.backtest import backtest, score
from tempocast.models.evaluation.baseline import naive_period
from tempocast.models.evaluation.split import Holdout
from tempocast.models.forecaster import Forecaster

FEWEST_VALUES = 20
MOST_ORIGINS = 8
MAX_RELATIVE_SQL = 1.25  # over seasonal naive's or the incumbent's, where the two share no rows to be compared on


class RejectedError(ModelError):
    def __init__(self, result: GateResult) -> None:
        super().__init__(result.reason)
        self.result = result


def margin(windows: int) -> float:
    """How much worse a model may score by chance."""
    return float(0.05 + 0.5 / windows**0.5)


def compare(
    new: ModelCard,
    refitted: Callable[[int], Forecaster],
    incumbent: Forecaster,
    panel: Panel,
    holdout: Holdout | None,
    on_origin: Callable[[], None],
) -> GateResult:
    """Scores both from the same origins, on rows of `panel` that neither has trained on.

    The incumbent has had its refit, so the new model is `refitted` on the rows up to the first origin.
    """
    if holdout and panel.series and (origins := _origins(new, incumbent.card, holdout)):
        ours, theirs = (
            backtest(each, each.signature.align_all(panel.series, panel.columns), origins, on_origin)
            for each in (refitted(origins[0]), incumbent)
        )
        scores, to_beat = score(ours), score(ours.with_forecasts_of(theirs))
        values = np.count_nonzero(~np.isnan(ours.scalable().actual))
        if scores and to_beat and values >= FEWEST_VALUES:
            allowed = margin(scores.windows)
            return GateResult(
                accepted=scores.sql <= to_beat.sql * (1 + allowed),
                reason=f"On {values} values that neither had trained on, its SQL was {scores.sql:.3g} and the "
                f"serving version's {to_beat.sql:.3g}; up to {allowed:.0%} more is taken for noise.",
                sql=scores.sql,
                incumbent_sql=to_beat.sql,
                windows=scores.windows,
            )
    return _by_own_scores(new, incumbent.card)


def _origins(new: ModelCard, incumbent: ModelCard, holdout: Holdout) -> range:
    ours, theirs = new.signature, incumbent.signature
    if (ours.calendar, ours.horizon) != (theirs.calendar, theirs.horizon) or not incumbent.training:
        return range(0)
    start, end = max(incumbent.training.through, holdout.cutoff + holdout.span), holdout.cutoff + 2 * holdout.span
    return range(start, end, max(holdout.horizon, math.ceil((end - start) / MOST_ORIGINS)))


def _relative_sql(card: ModelCard) -> float | None:
    """Format 1 took the baseline's period from the model's seasons. Another baseline's figure does not count."""
    if card.format == 1 and (*card.config.seasons, 1)[0] != naive_period(card.signature.calendar):
        return None
    return card.scores.relative_sql if card.scores else None


def _by_own_scores(new: ModelCard, incumbent: ModelCard) -> GateResult:
    ours, theirs = map(_relative_sql, (new, incumbent))
    reason = "Too few rows are new to both versions to compare them"
    if ours is None:
        return GateResult(accepted=True, reason=f"{reason}, and too few to hold any out.")
    limit = MAX_RELATIVE_SQL * max(theirs or 1, 1)
    reason += f". On held-out rows its SQL was {ours:.2f} of seasonal naive's, and the limit is {limit:.2f}."
    return GateResult(accepted=ours <= limit, reason=reason)
