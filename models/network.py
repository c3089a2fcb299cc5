"""The trained part of a model."""

from torch import nn

from tempocast.models import layout
from tempocast.models.backbones import Backbone
from tempocast.models.blueprint import Blueprint
from tempocast.models.head import Head


class Network(nn.Module):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        self.backbone = Backbone(
            blueprint.architecture,
            layout.feature_width(blueprint),
            blueprint.channels,
            blueprint.kernel_size or 0,
            blueprint.levels or 0,
            blueprint.dropout,
        )
        self.head = Head(blueprint)
