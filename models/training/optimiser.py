"""Orthogonalised momentum (Muon) for the inner matrices, and AdamW for the other weights."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from tempocast.models.training.presets import TrainingConfig

MOMENTUM = 0.9
NARROW = 32  # matrices up to this size are stacked apart from the others, so that padding costs little


class Optimiser:
    """Its rate is a tensor and it never reads a value back, so a CUDA graph can hold a whole step."""

    def __init__(
        self, network: nn.Module, preset: TrainingConfig, pretrained_columns: Mapping[str, int] | None = None
    ) -> None:
        """With `pretrained_columns`, weights decay towards those of now, and only a layer's further columns, which
        read new inputs, learn at the full rate.
        """
        self.preset, tunes = preset, pretrained_columns is not None
        self.parameters: list[Tensor] = list(network.parameters())
        self.anchors = [each.detach().clone() for each in self.parameters] if tunes else None
        self.share = preset.pretrained_share if tunes else 1.0
        groups: dict[bool | None, list[tuple[Tensor, Tensor]]] = {}
        for name, each in network.named_parameters():
            side, shares = min(len(each), each[0].numel()), torch.full_like(each, self.share)
            if pretrained_columns and name in pretrained_columns:
                shares[:, pretrained_columns[name] :] = 1.0
            groups.setdefault(side <= NARROW if side > 1 and "output" not in name else None, []).append((each, shares))
        others = [each for each, _ in groups.pop(None)]
        self.rate, self.adam_rate, self.decay = (others[0].new_zeros(()) for _ in range(3))
        self.adam = torch.optim.AdamW(
            others, self.adam_rate, betas=(0.9, 0.98), weight_decay=0, fused=True, capturable=self.rate.is_cuda
        )
        self.stacks = [_Stack(group) for group in groups.values()]

    @property
    def nbytes(self) -> int:
        return sum(3 * stack.update.nbytes for stack in self.stacks) + sum(each.nbytes for each in self.anchors or ())

    def set_rates(self, share: float, decay: float = 0.0) -> None:
        """A share of the preset's rates, and the weight decay for each unit of rate."""
        self.rate.fill_(share * self.preset.matrix_rate)
        self.adam_rate.fill_(share * self.preset.rate * self.share)
        self.decay.fill_(1 - share * self.preset.rate * decay)

    @torch.no_grad()
    def step(self) -> None:
        """Applies the gradients, and drops them."""
        nn.utils.clip_grad_norm_(self.parameters, 1.0, foreach=True)
        if self.anchors:
            torch._foreach_sub_(self.parameters, self.anchors)
        torch._foreach_mul_(self.parameters, self.decay)
        if self.anchors:
            torch._foreach_add_(self.parameters, self.anchors)
        self.adam.step()
        for stack in self.stacks:
            stack.step(self.rate)
        for each in self.parameters:
            each.grad = None


class _Stack:
    """Matrices padded into one tensor, wide side last, so that they share a few batched products."""

    def __init__(self, group: list[tuple[Tensor, Tensor]]) -> None:
        self.matrices = [matrix for matrix, _ in group]
        short, long = zip(*(sorted(each.flatten(1).shape) for each in self.matrices), strict=True)
        self.momentum, self.update, self.shares = self.matrices[0].new_zeros(3, len(group), max(short), max(long))
        self.slots = [_slot(slab, each) for slab, each in zip(self.update, self.matrices, strict=True)]
        for slab, (matrix, shares) in zip(self.shares, group, strict=True):
            _slot(slab, matrix).copy_(shares)

    def step(self, rate: Tensor) -> None:
        torch._foreach_copy_(self.slots, [each.grad for each in self.matrices if each.grad is not None])
        self.momentum.lerp_(self.update, 1 - MOMENTUM)
        torch.mul(_orthogonalised(self.update.lerp_(self.momentum, MOMENTUM)), self.shares * rate, out=self.update)
        torch._foreach_sub_(self.matrices, self.slots)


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
