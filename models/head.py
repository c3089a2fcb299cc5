"""From the backbone's output to quantiles, for each step ahead."""

import torch
from torch import Tensor, nn

from tempocast.models import layout
from tempocast.models.blueprint import Blueprint
from tempocast.models.forecast import LEVELS, MEDIAN, NORMAL_SCORES
from tempocast.models.outlook import Outlook


class Head(nn.Module):
    """Weighs the smoothers' candidates, adds a correction, and stacks positive gaps, so quantiles cannot cross.

    Its last layer starts at zero: the untrained head is an exponential smoother.
    """

    prior: Tensor
    ladder: Tensor

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        width, candidates = blueprint.head_width, layout.candidate_width(blueprint)
        self.context = nn.Linear(blueprint.channels, width)
        self.step = nn.Linear(layout.step_width(blueprint), width, bias=False)
        self.hidden = nn.Linear(width, width)
        self.output = nn.Linear(width, 2 + len(LEVELS) + candidates)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)
        self.dropout = nn.Dropout(blueprint.dropout)

        prior = torch.zeros(candidates)
        own = layout.LEVEL_CANDIDATES + len(layout.TREND_SPANS)
        prior[0] = prior[own] = 1  # the blended level and season
        prior[own - 2 : own] = torch.tensor([0.2, 0.5])  # the two slower trends
        prior[own + 2 : own + 2 + blueprint.known_width] = 0.8
        self.register_buffer("prior", prior, persistent=False)
        # Row g adds gap g to the quantiles above it or takes it from those below; at rest they are a normal's.
        gap, level = torch.arange(len(LEVELS) - 1)[:, None], torch.arange(len(LEVELS))
        sides = (gap < level).float() - (gap < MEDIAN).float()
        self.register_buffer(
            "ladder", sides * torch.tensor(NORMAL_SCORES).diff().float()[:, None] * 1.15, persistent=False
        )

    def forward(self, context: Tensor, outlook: Outlook) -> Tensor:
        """(origin, channel) -> (origin, step, level), in scales from the anchor."""
        inputs = outlook.inputs
        if self.training and SDROP:
            inputs = inputs * nn.functional.dropout(torch.ones_like(inputs[:, :1]), SDROP)
        ctx = self.context(self.dropout(context))[:, None]
        if self.training and CNOISE:
            ctx = ctx + CNOISE * torch.randn_like(ctx)
        hidden = (self.step(inputs) + ctx).relu_()
        if self.training and HDROP:
            hidden = hidden * nn.functional.dropout(torch.ones_like(hidden[:, :1]), HDROP)
        hidden = hidden + self.hidden(hidden).relu_()
        outputs = self.output(hidden).float() * OUT
        correction, growth, width, gaps, weights = outputs.split([1, 1, 1, len(LEVELS) - 1, len(self.prior)], dim=-1)
        median = (torch.add(self.prior, weights, alpha=WA) * outlook.candidates).sum(
            -1, keepdim=True
        ) + correction * CORR
        above = median + outlook.height[..., None]
        if PROP:
            width = width + PROP * ((above.detach().clamp(min=0) + 0.3) / (outlook.height[..., None] + 0.3)).log()
        offsets: Tensor = (gaps + width).clamp(max=6).exp() @ self.ladder
        if MULT:
            factor = (growth * MULT).clamp(max=3).exp()
            return torch.addcmul(
                above * factor - outlook.height[..., None], outlook.spread[..., None] * factor, offsets
            )
        return torch.addcmul(median, outlook.spread[..., None], offsets)


SDROP = CNOISE = HDROP = 0
MULT = PROP = 0.5
OUT = CORR = 1
WA = 0.5
