"""The temporal convolutional network of Bai, Kolter and Koltun (2018, arXiv:1803.01271)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, dropout
from torch.nn.utils.parametrizations import weight_norm

from tempocast.models.config import receptive_field


def convolve(x: Tensor, taps: Tensor, bias: Tensor | None = None, *, dilation: int = 1, stride: int = 1) -> Tensor:
    """F(s) = Σ f(i)·x(s - d·i), without padding, at every `stride`-th s counted back from the last.

    x is (batch, time, in). `taps` is (out, tap, in) and holds f flipped, oldest lag first, as PyTorch cross-correlates.
    """
    if spare := (x.shape[1] - 1 - (taps.shape[1] - 1) * dilation) % stride:
        x = x[:, spare:]
    # As images of one row, both can keep their channels last without a copy.
    image, kernel = x[:, None].permute(0, 3, 1, 2), taps[:, None].permute(0, 3, 1, 2)
    return conv2d(image, kernel, bias, stride=(1, stride), dilation=(1, dilation)).permute(0, 2, 3, 1).squeeze(1)


class Convolution(nn.Module):
    def __init__(self, channels: int, kernel_size: int, gain: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(
            torch.randn(channels, kernel_size, channels) * gain / (channels * kernel_size) ** 0.5
        )
        self.bias = nn.Parameter(torch.zeros(channels))

    def forward(self, x: Tensor, dilation: int, stride: int = 1) -> Tensor:
        return convolve(x, self.weight, self.bias, dilation=dilation, stride=stride)


class ResidualBlock(nn.Module):
    def __init__(self, channels: int, kernel_size: int, dropout: float) -> None:
        super().__init__()
        self.first = Convolution(channels, kernel_size, gain=0.7)
        self.second = Convolution(channels, kernel_size, gain=0.2)  # small, so that the block starts near identity
        self.dropout = dropout

    def forward(self, x: Tensor, dilation: int, stride: int = 1) -> Tensor:
        hidden = self.first(x, dilation).relu_()
        if self.training and self.dropout:
            hidden = drop_channels(hidden, self.dropout)
        change: Tensor = self.second(hidden, dilation, stride)
        return change + x[:, x.shape[1] - 1 - (change.shape[1] - 1) * stride :: stride]


class ConvolutionStack(nn.Module):
    """Its state is the inputs that each block will need again: receptive field - 1 rows in all."""

    def __init__(self, channels: int, kernel_size: int, levels: int, dropout: float) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(ResidualBlock(channels, kernel_size, dropout) for _ in range(levels))
        self.spans = [2 * (kernel_size - 1) << level for level in range(levels)]
        self.state_rows = receptive_field(kernel_size, levels) - 1

    def forward(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, time, channel) and the state before it -> as many outputs, and the state after them."""
        kept = []
        for level, (block, past) in enumerate(zip(self.blocks, state.split(self.spans, dim=1), strict=True)):
            window = torch.cat([past, x], dim=1)
            kept.append(window[:, x.shape[1] :])
            # A single output reads only every d-th row.
            x = block(window[:, :: 1 << level], 1) if x.shape[1] == 1 else block(window, 1 << level)
        return x, torch.cat(kept, dim=1)

    def pruned(self, x: Tensor, stride: int) -> Tensor:
        """Every `stride`-th output, a power of two, of those whose whole receptive field is in x.

        Above dilation d only every 2d-th row is read, so the others are never computed.
        """
        spacing = 1
        for level, block in enumerate(self.blocks):
            thinning = 2 if spacing < stride else 1
            x = block(x, (1 << level) // spacing, thinning)
            spacing *= thinning
        return every(x, stride // spacing)


def every(x: Tensor, stride: int) -> Tensor:
    """Every `stride`-th step, counted back from the last."""
    return x[:, (x.shape[1] - 1) % stride :: stride]


def drop_channels(x: Tensor, share: float) -> Tensor:
    """Dropout of whole channels, at every time step alike, as in the paper."""
    return x * dropout(torch.ones_like(x[:, :1]), share)


def normalise_weights(network: nn.Module) -> None:
    """For training: learn each filter's length apart from its direction."""
    for module in list(network.modules()):
        if isinstance(module, Convolution):
            weight_norm(module)
