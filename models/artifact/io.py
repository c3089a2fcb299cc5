"""Saving and loading a model, as safetensors and JSON: no pickle, and nothing that ties it to a device."""

from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from tempocast.models.artifact.format1.card import Card as Format1Card
from tempocast.models.artifact.format1.forecaster import Format1Forecaster
from tempocast.models.artifact.formats import read_card
from tempocast.models.card import ModelCard
from tempocast.models.effects.apply import Effects
from tempocast.models.effects.layout import coefficient_dtype
from tempocast.models.errors import ModelError
from tempocast.models.forecaster import Forecaster
from tempocast.models.foundation.forecaster import build
from tempocast.models.nn.inference import NeuralForecaster
from tempocast.models.nn.network import Network

EFFECTS = "effects"  # the name of their coefficients' bytes among the tensors
CARD = "tempocast.card"  # its key in a file's metadata


def dump(forecaster: NeuralForecaster) -> bytes:
    """The weights, which `load` takes together with the forecaster's card."""
    return safetensors.torch.save(_tensors(forecaster))


def load(weights: bytes, card: ModelCard) -> Forecaster:
    if isinstance(card, Format1Card):
        with torch.random.fork_rng(devices=[]):
            return Format1Forecaster(card, safetensors.torch.load(weights))
    return _load_current(weights, card)


def _load_current(weights: bytes, card: ModelCard) -> NeuralForecaster:
    with torch.random.fork_rng(devices=[]):  # the initial weights are thrown away, and must not use up a seed
        networks = [Network(card.config) for _ in range(card.config.ensemble_size)]
    tensors = safetensors.torch.load(weights)
    coefficients = tensors.pop(EFFECTS).numpy().view(coefficient_dtype(card.config)).reshape(())
    nn.ModuleList(networks).load_state_dict(tensors)
    return build(card, Effects(card.config, coefficients, card.holiday_terms, card.series), networks)


def save(forecaster: NeuralForecaster, path: Path) -> None:
    """One file, with the card in its metadata."""
    path.write_bytes(safetensors.torch.save(_tensors(forecaster), {CARD: forecaster.card.model_dump_json()}))


def read(path: Path) -> NeuralForecaster:
    weights = path.read_bytes()
    try:
        with safetensors.safe_open(path, "pt") as file:
            card = (file.metadata() or {})[CARD]
    except (safetensors.SafetensorError, KeyError):
        raise ModelError(f"{path} is not a model that Tempocast saved, or it is not whole.") from None
    return _load_current(weights, read_card(card))  # format 1 had no files


def _tensors(forecaster: NeuralForecaster) -> dict[str, Tensor]:
    coefficients = torch.frombuffer(bytearray(forecaster.effects.coefficients.tobytes()), dtype=torch.uint8)
    return nn.ModuleList(forecaster.networks).state_dict() | {EFFECTS: coefficients}
