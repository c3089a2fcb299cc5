"""The quantile head: from the backbone's output to quantiles, for each step ahead."""

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from tempocast.models.config import ModelConfig
from tempocast.models.forecast import LEVELS, MEDIAN, NORMAL_SCORES
from tempocast.models.nn.decoder_inputs import DecoderInputs
from tempocast.models.smoothing import state_layout


class Head(nn.Module):
    """Weighs the smoothers' candidates, adds a correction, and stacks positive gaps, so quantiles cannot cross.

    Its last layer starts at zero: the untrained head is an exponential smoother.
    """

    prior: Tensor
    gap_matrix: Tensor

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width, candidates = config.head_width, state_layout.candidate_width(config)
        self.context = nn.Linear(config.channels, width)
        self.gate = nn.Linear(config.channels, width)
        self.step = nn.Linear(state_layout.step_width(config), width, bias=False)
        self.hidden = nn.Linear(width, width)
        self.output = nn.Linear(width, 2 + len(LEVELS) + candidates)
        self.gate.weight.detach().mul_(0.3)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)
        self.dropout = nn.Dropout(config.dropout)

        prior = torch.zeros(candidates)
        own = state_layout.LEVEL_CANDIDATES + state_layout.TRENDS
        prior[0] = prior[own] = 1  # the blended level and season
        prior[own - 2 : own] = torch.tensor([0.2, 0.5])  # the two slower trends
        prior[own + 2 : own + 2 + config.known_width] = 0.8
        self.register_buffer("prior", prior, persistent=False)
        # Row g adds gap g to the quantiles above it or takes it from those below; at rest they are a normal's.
        gap, level = torch.arange(len(LEVELS) - 1)[:, None], torch.arange(len(LEVELS))
        sides = (gap < level).float() - (gap < MEDIAN).float()
        self.register_buffer(
            "gap_matrix", sides * torch.tensor(NORMAL_SCORES).diff().float()[:, None] * 1.15, persistent=False
        )

    def forward(self, context: Tensor, decoder_inputs: DecoderInputs) -> Tensor:
        """(origin, channel) -> (origin, step, level), in scales from the location."""
        outputs = self.output(self._hidden(context, decoder_inputs.inputs)).float()
        correction, growth, width, gaps, weights = outputs.split([1, 1, 1, len(LEVELS) - 1, len(self.prior)], dim=-1)
        height = decoder_inputs.height[..., None]
        mixed = (torch.add(self.prior, weights, alpha=0.5) * decoder_inputs.candidates).sum(-1, keepdim=True)
        median = mixed + correction + height  # above zero, so that growth can multiply it
        # Errors grow with the root of the value, as those of counts do: a shop's nights are surer than its days.
        width = width + 0.5 * ((median.detach().clamp(min=0) + 0.3) / (height + 0.3)).log()
        factor = (0.5 * growth).clamp(max=3).exp()
        offsets = (gaps + width).clamp(max=6).exp() @ self.gap_matrix
        return torch.addcmul(median * factor - height, decoder_inputs.spread[..., None] * factor, offsets)

    def _hidden(self, context: Tensor, inputs: Tensor) -> Tensor:
        """The past both shifts and scales what each step's inputs say."""
        context = self.dropout(context)[:, None]
        hidden = silu(torch.addcmul(self.context(context), self.step(inputs), 1 + self.gate(context)))
        return hidden + silu(self.hidden(hidden))
