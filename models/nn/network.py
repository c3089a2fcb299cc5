"""The network, which is the trained part of a model: a backbone and a head."""

from torch import nn

from tempocast.models.config import ModelConfig
from tempocast.models.nn.backbones import Backbone
from tempocast.models.nn.head import Head
from tempocast.models.smoothing import state_layout


class Network(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.backbone = Backbone(
            config.architecture,
            state_layout.feature_width(config),
            config.channels,
            config.kernel_size or 0,
            config.levels or 0,
            config.dropout,
        )
        self.head = Head(config)
