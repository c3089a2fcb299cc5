"""Orthogonalised momentum (Muon) for the inner matrices, and AdamW for the other weights."""

import torch
from torch import Tensor, nn

from tempocast.models.training.presets import TrainingConfig

MOMENTUM = 0.9


class Optimiser:
    """Its rate is a tensor and it never reads a value back, so a CUDA graph can hold a whole step."""

    def __init__(self, network: nn.Module, preset: TrainingConfig) -> None:
        self.preset = preset
        self.parameters: list[Tensor] = list(network.parameters())
        self.matrices: list[Tensor] = []
        others: list[Tensor] = []
        for name, each in network.named_parameters():
            inner = min(len(each), each[0].numel()) > 1 and "output" not in name
            (self.matrices if inner else others).append(each)
        self.rate, self.decay = others[0].new_zeros(()), others[0].new_zeros(())
        self.adam = torch.optim.AdamW(
            others, self.rate, betas=(0.9, 0.98), weight_decay=0, fused=True, capturable=self.rate.is_cuda
        )
        # All matrices are padded into one stack, wide side last, so that they share a few batched products.
        short, long = zip((1, 1), *(sorted(each.flatten(1).shape) for each in self.matrices), strict=True)
        self.momentum = self.rate.new_zeros(len(self.matrices), max(short), max(long))
        self.update = torch.zeros_like(self.momentum)
        self.slots = [_slot(slab, each) for slab, each in zip(self.update, self.matrices, strict=True)]

    def set_rates(self, share: float, decay: float = 0.0) -> None:
        """A share of the preset's rates, and the weight decay for each unit of rate."""
        self.rate.fill_(share * self.preset.rate)
        self.decay.fill_(decay)

    @torch.no_grad()
    def step(self) -> None:
        """Apply the gradients, and drop them."""
        nn.utils.clip_grad_norm_(self.parameters, 1.0, foreach=True)
        torch._foreach_mul_(self.parameters, 1 - self.rate * self.decay)
        self.adam.step()
        if self.matrices:
            torch._foreach_copy_(self.slots, [each.grad for each in self.matrices if each.grad is not None])
            self.momentum.lerp_(self.update, 1 - MOMENTUM)
            rate = self.rate * (self.preset.matrix_rate / self.preset.rate)
            torch.mul(_orthogonalised(self.update.lerp_(self.momentum, MOMENTUM)), rate, out=self.update)
            torch._foreach_sub_(self.matrices, self.slots)
        for each in self.parameters:
            each.grad = None


def _slot(slab: Tensor, matrix: Tensor) -> Tensor:
    rows, columns = matrix.flatten(1).shape
    return (slab if rows <= columns else slab.T)[:rows, :columns].view(matrix.shape)


def _orthogonalised(stack: Tensor) -> Tensor:
    """Newton-Schulz steps that bring every singular value near one."""
    stack = stack / (stack.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(4):
        gram = stack @ stack.mT
        stack = torch.baddbmm(stack, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), stack, beta=3.4445)
    return stack
