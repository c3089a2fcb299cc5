"""What a user should know about a trained model, in plain words."""

from tempocast.models.artifact.card import ModelCard
from tempocast.models.config import encoded_width
from tempocast.models.evaluation.split import shortest_history
from tempocast.models.sizing.defaults import DatasetStats


def notes(card: ModelCard, extent: DatasetStats) -> list[str]:
    blueprint, scores, said = card.blueprint, card.scores, []
    if scores is None:
        said.append(
            f"There are no scores: holding rows out needs series of {shortest_history(blueprint.horizon)} steps or "
            "more, whose values vary. The intervals are not calibrated on this data."
        )
    elif scores.sql > scores.seasonal_naive.sql:
        said.append("On the held-out rows this model did worse than repeating the last season.")
    if blueprint.floor == "auto":
        said.append("A series that has never been negative is forecast at zero or above; `floor` overrides this.")
    if unvaried := _unvaried(card):
        said.append(f"These columns never varied beside the target, so they have no effect: {', '.join(unvaried)}.")
    if field := blueprint.receptive_field:
        if missed := [season for season in blueprint.seasons if season > field]:
            carrier = "the smoothers and the recurrent state" if blueprint.cell else "only the smoothers"
            said.append(
                f"The receptive field ({field} steps) is shorter than the season of {missed[0]}: {carrier} carry it."
            )
        if field > extent.longest:
            said.append(
                f"The receptive field ({field} steps) is longer than the history ({extent.longest}): "
                "fewer `levels` would save memory."
            )
    return said


def _unvaried(card: ModelCard) -> list[str]:
    owners = [column.name for column in card.blueprint.columns for _ in range(encoded_width(column))]
    varied = {
        name
        for name, (_, deviation) in zip(owners, card.moments[card.blueprint.occasion_width :], strict=True)
        if deviation
    }
    return [column.name for column in card.blueprint.columns if column.name not in varied]
