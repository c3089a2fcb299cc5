"""The quantile head: from the backbone's output to quantiles, for each step ahead."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from tempocast.models.config import ModelConfig
from tempocast.models.forecast import LEVELS, MEDIAN, NORMAL_SCORES
from tempocast.models.nn.decoder_inputs import DecoderInputs
from tempocast.models.smoothing import state_layout as at


class HeadOutputs(NamedTuple):
    quantiles: Tensor  # (origin, step, level), in scales from the location
    # (origin, step, running mean). The quantiles of a series of mostly zeros say little about its mean, so that is
    # drawn towards its running means with these weights.
    mean_weights: Tensor


class Head(nn.Module):
    """Weighs the smoothers' candidates, adds a correction, and stacks positive gaps, so quantiles cannot cross.

    Its last layer starts at zero: the untrained head is an exponential smoother.
    """

    prior: Tensor
    gap_matrix: Tensor

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width, candidates = config.head_width, at.candidate_width(config)
        self.origin = nn.Linear(config.channels + at.own_feature_width(config) + config.series_slots, width)
        self.context = nn.Linear(width, width)
        self.gate = nn.Linear(width, width)
        self.step = nn.Linear(at.step_width(config), width, bias=False)
        self.hidden = nn.Linear(width, width)
        self.output = nn.Linear(width, 2 + len(LEVELS) + candidates + at.MEANS)
        self.gate.weight.detach().mul_(0.3)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)
        self.dropout = nn.Dropout(config.dropout)

        prior = torch.zeros(candidates)
        prior[at.GROWTH - at.MEAN - 2 : at.GROWTH - at.MEAN] = torch.tensor([0.2, 0.5])  # the two slower trends
        self.register_buffer("prior", prior, persistent=False)
        # Row g adds gap g to the quantiles above it or takes it from those below; at rest they are a normal's.
        gap, level = torch.arange(len(LEVELS) - 1)[:, None], torch.arange(len(LEVELS))
        sides = (gap < level).float() - (gap < MEDIAN).float()
        gaps = torch.tensor(NORMAL_SCORES).diff().float()[:, None] * 1.15
        self.register_buffer("gap_matrix", sides * gaps, persistent=False)

    def forward(self, context: Tensor, features: Tensor, future: DecoderInputs) -> HeadOutputs:
        """`context` is the backbone's output at each origin, and `features` the target's and the series' own there."""
        outputs = self.output(self._hidden(context, features, future.inputs)).float()
        sizes = [1, 1, 1, len(LEVELS) - 1, len(self.prior), at.MEANS]
        correction, growth, width, gaps, weights, means = outputs.split(sizes, dim=-1)
        height = future.height[..., None]
        mixed = (torch.add(self.prior, weights, alpha=0.5) * future.candidates).sum(-1, keepdim=True)
        reach = future.reach[..., None]
        # Above zero, so that growth can multiply it.
        median = torch.addcmul(mixed + future.baseline[..., None] + height, correction, reach)
        # Errors grow with the root of the value, as those of counts do: a shop's nights are surer than its days.
        width = width + 0.5 * ((median.detach().clamp(min=0) + 0.3) / (height + 0.3)).log()
        factor = (0.5 * reach * growth).clamp(max=3).exp()
        with torch.autocast("cpu", enabled=False):
            offsets = (gaps + width).clamp(max=6).exp() @ self.gap_matrix
        odds = (means - 1).clamp(max=8).exp()
        return HeadOutputs(
            quantiles=torch.addcmul(median * factor - height, future.spread[..., None] * factor, offsets),
            mean_weights=odds * ((3 * future.zeros[..., None]).clamp(max=1) / (1 + odds.sum(-1, keepdim=True))),
        )

    def _hidden(self, context: Tensor, features: Tensor, inputs: Tensor) -> Tensor:
        """The past both shifts and scales what each step's inputs say."""
        past = silu(self.origin(torch.cat([self.dropout(context), features.to(context.dtype)], dim=-1)))[:, None]
        hidden = silu(torch.addcmul(self.context(past), self.step(inputs), 1 + self.gate(past)))
        return hidden + silu(self.hidden(hidden))
