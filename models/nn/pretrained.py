"""The pretrained networks, which `training.pretrain` makes and the wheel holds."""

from functools import cache
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from tempocast.models.config import ModelConfig
from tempocast.models.nn.network import Network

FOLDER = Path(__file__).with_name("weights")


def path(architecture: str) -> Path:
    return FOLDER / f"{architecture}.safetensors"


@cache
def _weights(architecture: str) -> dict[str, Tensor]:
    return safetensors.torch.load_file(path(architecture))


def columns(config: ModelConfig) -> dict[str, int]:
    """For each layer that also reads inputs of the dataset's own, how many of its first columns are pretrained."""
    names = ("backbone.embedding.weight", "head.origin.weight", "head.step.weight")
    return {name: _weights(config.architecture)[name].shape[1] for name in names}


@torch.no_grad()
def load(config: ModelConfig) -> Network:
    """For a config that `is_pretrained`. The calendar, covariates and ids start with no weight."""
    network = Network(config)
    for name, parameter in network.named_parameters():
        stored = _weights(config.architecture)[name]
        parameter.zero_()[..., : stored.shape[-1]] = stored
    return network
