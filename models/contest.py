"""Whether a new model may replace the one that serves."""

from collections.abc import Callable, Sequence

from tempocast.models.card import Verdict
from tempocast.models.errors import ModelError
from tempocast.models.evaluation import backtest, score
from tempocast.models.forecaster import Forecaster
from tempocast.models.holdout import Holdout
from tempocast.models.series import Column, Series

FEWEST_VALUES = 20
MOST_ORIGINS = 8
SOUND = 1.25  # the most that a model's error may be, relative to seasonal naive's or its rival's, without a contest


class RejectedError(ModelError):
    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict.reason)
        self.verdict = verdict


def margin(windows: int) -> float:
    """How much worse a model may score by chance."""
    return float(0.05 + 0.5 / windows**0.5)


def judge(
    new: Forecaster,
    rival: Forecaster,
    series: Sequence[Series],
    columns: tuple[Column, ...],
    holdout: Holdout | None,
    tick: Callable[[], None],
) -> Verdict:
    """Score both from the same origins, on rows that neither has trained on. `new` has not had its final fit."""
    comparable = (new.blueprint.calendar, new.blueprint.horizon) == (rival.blueprint.calendar, rival.blueprint.horizon)
    if holdout and comparable and rival.card.training and series:
        start, end = max(rival.card.training.through, holdout.cutoff + holdout.span), holdout.cutoff + 2 * holdout.span
        origins = range(start, end, max(holdout.horizon, -(-(end - start) // MOST_ORIGINS)))
        if origins:
            ours, theirs = (
                backtest(each, [each.adopt(one, columns) for one in series], origins, tick) for each in (new, rival)
            )
            scores, rivals = score(ours), score(ours.with_forecasts_of(theirs))
            if scores and rivals and ours.values >= FEWEST_VALUES:
                allowed = margin(scores.windows)
                accepted = scores.sql <= rivals.sql * (1 + allowed)
                reason = (
                    f"On {ours.values} values that neither had trained on, its SQL was {scores.sql:.3g} and the "
                    f"serving version's {rivals.sql:.3g}; up to {allowed:.0%} more is taken for noise."
                )
                return Verdict(
                    accepted=accepted, reason=reason, sql=scores.sql, rival_sql=rivals.sql, windows=scores.windows
                )
    return _by_own_scores(new, rival)


def _by_own_scores(new: Forecaster, rival: Forecaster) -> Verdict:
    ours, theirs = (each.card.scores.relative_sql if each.card.scores else None for each in (new, rival))
    reason = "Too few rows are new to both versions to compare them"
    if ours is None:
        return Verdict(accepted=True, reason=f"{reason}, and too few to hold any out.")
    limit = SOUND * max(theirs or 1, 1)
    reason += f". On held-out rows its SQL was {ours:.2f} of seasonal naive's, and the limit is {limit:.2f}."
    return Verdict(accepted=ours <= limit, reason=reason)
