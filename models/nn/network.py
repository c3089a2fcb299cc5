"""The trained part of a model."""

from torch import nn

from tempocast.models.config import ModelConfig
from tempocast.models.nn.backbones import Backbone
from tempocast.models.nn.head import Head
from tempocast.models.smoothing import state_layout


class Network(nn.Module):
    def __init__(self, blueprint: ModelConfig) -> None:
        super().__init__()
        self.backbone = Backbone(
            blueprint.architecture,
            state_layout.feature_width(blueprint),
            blueprint.channels,
            blueprint.kernel_size or 0,
            blueprint.levels or 0,
            blueprint.dropout,
        )
        self.head = Head(blueprint)
