"""Reading a model card of any format that has been released."""

import json
from collections.abc import Mapping

from tempocast.models.artifact.format1 import card as format1
from tempocast.models.card import FORMAT, ModelCard
from tempocast.models.errors import ModelError


def read_card(text: str, defaults: Mapping[str, float | str] | None = None) -> ModelCard:
    """`defaults` are those of the version's settings, where format 1 kept them."""
    stored = json.loads(text)
    if stored["format"] == 1:
        return format1.read(stored, defaults or {})
    if stored["format"] == FORMAT:
        return ModelCard.model_validate(stored)
    raise ModelError(f"The model has format {stored['format']}, of a later release of Tempocast. Install that one.")
