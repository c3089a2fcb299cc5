"""A model as safetensors and JSON: no pickle, and nothing that ties it to a device."""

import safetensors.torch
import torch
from torch import nn

from tempocast.models.artifact.card import ModelCard
from tempocast.models.forecaster import Forecaster
from tempocast.models.nn.network import Network


def dump(forecaster: Forecaster) -> tuple[bytes, ModelCard]:
    return safetensors.torch.save(nn.ModuleList(forecaster.networks).state_dict()), forecaster.card


def load(weights: bytes, card: ModelCard) -> Forecaster:
    with torch.random.fork_rng(devices=[]):  # the initial weights are thrown away, and must not use up a seed
        networks = [Network(card.blueprint) for _ in range(card.blueprint.members)]
    nn.ModuleList(networks).load_state_dict(safetensors.torch.load(weights))
    return Forecaster(card, networks)
