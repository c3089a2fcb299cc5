"""The training loss: pinball for the quantiles, and a squared error for the weights that make the mean."""

import torch
from torch import Tensor, nn

from tempocast.models.forecast import LEVELS, MEAN_WEIGHTS
from tempocast.models.nn.decoder_inputs import DecoderInputs
from tempocast.models.nn.head import HeadOutputs
from tempocast.models.smoothing.state_layout import LEVEL, MEANS
from tempocast.models.training.dataset import Batch

MEAN_SHARE = 0.05
LARGEST_ERROR = 30.0  # in scales; beyond it, the mean's loss is linear


class Loss(nn.Module):
    levels: Tensor
    areas: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("levels", torch.tensor(LEVELS))
        self.register_buffer("areas", torch.tensor(MEAN_WEIGHTS, dtype=torch.float32))

    def forward(self, outputs: HeadOutputs, inputs: DecoderInputs, batch: Batch) -> Tensor:
        """A quantile below the floor is right when the value is on it, since serving lifts it there."""
        errors = batch.targets[..., None] - outputs.quantiles
        with torch.no_grad():
            weights = batch.weights / (batch.weights > 0).sum().clamp(min=1)
            slopes = (self.levels * (batch.targets > batch.floors)[..., None]).where(errors > 0, self.levels - 1)
            level = batch.future.summary[:, LEVEL, None].float()
            area = outputs.quantiles.maximum(batch.floors[..., None]) @ self.areas
            pulls = inputs.candidates[..., :MEANS] + (level - area)[..., None]
        pinball = (errors * (slopes * weights[..., None])).sum() / len(LEVELS)
        mean = area + (outputs.mean_weights * pulls).sum(-1)
        # Only its gradient counts, so that validation compares quantiles alone.
        gradient = (weights * (mean.detach() - batch.targets).clamp(-LARGEST_ERROR, LARGEST_ERROR)) * MEAN_SHARE
        return pinball + (gradient * (mean - mean.detach())).sum()
