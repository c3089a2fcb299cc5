"""Convolutions, a recurrent layer, or one after the other (after Lai et al. 2018, arXiv:1703.07015)."""

import torch
from torch import Tensor, nn

from tempocast.models.config import STAGES, Cell
from tempocast.models.nn.tcn import ConvolutionStack, drop_channels, every
from tempocast.models.settings import BackboneName as Architecture

BURN_IN = 32  # rows that a recurrent layer reads before its output is trusted


class Recurrent(nn.Module):
    """Its state is the hidden vector, and for an LSTM the cell too."""

    def __init__(self, cell: Cell, channels: int) -> None:
        super().__init__()
        self.layer = {"lstm": nn.LSTM, "gru": nn.GRU, "rnn": nn.RNN}[cell](channels, channels, batch_first=True)
        self.state_rows = 2 if cell == "lstm" else 1

    def forward(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        before = state.transpose(0, 1).contiguous()
        if self.state_rows == 2:
            outputs, (hidden, cell) = self.layer(x, (before[:1], before[1:]))
            after = torch.cat([hidden, cell])
        else:
            outputs, after = self.layer(x, before)
        return x + outputs, after.transpose(0, 1)


class Backbone(nn.Module):
    """Stages of the form (inputs, state) -> (outputs, state). A state is (batch, row, channel)."""

    def __init__(
        self, architecture: Architecture, inputs: int, channels: int, kernel_size: int, levels: int, dropout: float
    ) -> None:
        super().__init__()
        self.dropout = dropout
        self.embedding = nn.Linear(inputs, channels)
        self.order = [
            ConvolutionStack(channels, kernel_size, levels, dropout) if stage == "tcn" else Recurrent(stage, channels)
            for stage in STAGES[architecture]
        ]
        self.stages = nn.ModuleList(self.order)
        self.state_rows = [stage.state_rows for stage in self.order]
        # Rows that a window needs before its first origin.
        self.context = sum(BURN_IN if isinstance(stage, Recurrent) else stage.state_rows for stage in self.order)

    def forward(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        x, after = self.embedding(features), []
        for stage, before in zip(self.order, state.split(self.state_rows, dim=1), strict=True):
            x, kept = stage(x, before)
            after.append(kept)
        return x, torch.cat(after, dim=1) if len(after) > 1 else after[0]

    def training_forward(self, features: Tensor, stride: int, carried: Tensor) -> tuple[Tensor, Tensor]:
        """Training's pass: the outputs at every `stride`-th row after the context.

        A recurrent layer starts from `carried`, where other windows ended. It thus meets states as old as those that
        it will serve with, and learns to forget them.
        """
        if self.training and self.dropout:  # of whole features, so that a window is not known by any one of them
            features = drop_channels(features, self.dropout)
        x = self.embedding(features)
        for stage in self.order:
            last = stage is self.order[-1]
            if isinstance(stage, ConvolutionStack):
                x = stage.pruned(x, stride if last else 1)
            else:
                x, carried = stage(x, carried)
                x = every(x[:, BURN_IN:], stride if last else 1)
        return x, carried

    def carried(self, batch: int) -> Tensor:
        rows = sum(stage.state_rows for stage in self.order if isinstance(stage, Recurrent))
        return self.embedding.weight.new_zeros(batch, rows, self.embedding.out_features)

    def blank(self) -> tuple[Tensor, Tensor]:
        """The output and state before a series' first row, where training's windows hold zeros."""
        zeros = self.embedding.weight.new_zeros
        state = zeros(1, sum(self.state_rows), self.embedding.out_features)
        outputs, state = self.forward(zeros(1, self.context + 1, self.embedding.in_features), state)
        return outputs[:, -1], state
