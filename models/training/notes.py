"""What a user should know about a trained model, in plain words."""

from collections.abc import Iterator

from tempocast.models.card import ModelCard, Note
from tempocast.models.config import ModelConfig, encoded_width
from tempocast.models.data.stats import DatasetStats
from tempocast.models.evaluation.split import shortest_history


def notes(card: ModelCard, stats: DatasetStats) -> list[Note]:
    return [
        *(Note(topic="scores", text=text) for text in _on_scores(card)),
        *(Note(topic="bounds", text=text) for text in _on_bounds(card.config)),
        *(Note(topic="inputs", text=text) for text in _on_inputs(card)),
        *(Note(topic="receptive_field", text=text) for text in _on_receptive_field(card.config, stats)),
    ]


def _on_scores(card: ModelCard) -> Iterator[str]:
    if card.scores is None:
        yield (
            f"There are no scores: holding rows out needs series of {shortest_history(card.config.horizon)} steps or "
            "more, whose values vary. The intervals are not calibrated on this data."
        )
    elif card.scores.sql > card.scores.seasonal_naive.sql:
        yield "On the held-out rows this model did worse than repeating the last season."


def _on_bounds(config: ModelConfig) -> Iterator[str]:
    if config.floor == "auto":
        yield "A series that has never been negative is forecast at zero or above; `floor` overrides this."


def _on_inputs(card: ModelCard) -> Iterator[str]:
    owners = [column.name for column in card.config.columns for _ in range(encoded_width(column))]
    moments = zip(owners, card.moments[card.config.event_width :], strict=True)
    varied = {name for name, (_, deviation) in moments if deviation}
    if unvaried := [column.name for column in card.config.columns if column.name not in varied]:
        yield f"These columns never varied beside the target, so they have no effect: {', '.join(unvaried)}."


def _on_receptive_field(config: ModelConfig, stats: DatasetStats) -> Iterator[str]:
    if not (field := config.receptive_field):
        return
    if missed := [season for season in config.seasons if season > field]:
        carrier = "the smoothers and the recurrent state" if config.cell else "only the smoothers"
        yield f"The receptive field ({field} steps) is shorter than the season of {missed[0]}: {carrier} carry it."
    if field > stats.longest:
        yield (
            f"The receptive field ({field} steps) is longer than the history ({stats.longest}): "
            "fewer `levels` would save memory."
        )
