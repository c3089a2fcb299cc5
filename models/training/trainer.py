"""The trainer of one network. Its step runs on the CPU and, captured as a CUDA graph, on a GPU."""

from collections.abc import Callable

import torch
from torch import Tensor

from tempocast.models.errors import DivergedError
from tempocast.models.forecast import LEVELS
from tempocast.models.nn.decoder_inputs import FutureEncoder
from tempocast.models.nn.network import Network
from tempocast.models.nn.tcn import normalise_weights
from tempocast.models.training.dataset import Batch, WindowDataset
from tempocast.models.training.optimiser import Optimiser
from tempocast.models.training.presets import TrainingConfig
from tempocast.models.training.profiling import peak_allocation


class Trainer:
    def __init__(self, dataset: WindowDataset, encoder: FutureEncoder, preset: TrainingConfig, windows: Tensor) -> None:
        """Batches are drawn from `windows`, which the caller may refill in place."""
        self.dataset, self.encoder, self.preset, self.windows = dataset, encoder, preset, windows
        device, horizon = windows.device, dataset.config.horizon
        self.network = Network(dataset.config).to(device)
        normalise_weights(self.network)
        self.optimiser = Optimiser(self.network, preset)
        self.weights = [each.detach() for each in self.network.parameters()]
        self.average = [each.clone() for each in self.weights]
        self.carried = self.network.backbone.carried(preset.windows)
        self.levels = torch.tensor(LEVELS, device=device)
        self.offsets = torch.arange(1 - preset.origins, 1, device=device) * preset.stride
        self.strata = torch.arange(min(preset.targets, horizon), device=device)
        self.bfloat16 = device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        self.shrinkage = 1.0  # the share of its corrections to the smoothers that is served
        self.steps = 0  # that led to the present weights
        # The rate is still zero. The step makes the gradients and AdamW's state, so they are counted too.
        kept = [*self.weights, *self.average, self.optimiser.momentum, self.optimiser.update]
        self.peak_bytes = peak_allocation(self._step) + sum(each.nbytes for each in kept)
        self.replay = _captured(self._step) if device.type == "cuda" else None

    def step(self) -> None:
        (self.replay or self._step)()

    def _step(self) -> None:
        preset, device = self.preset, self.windows.device
        windows = self.windows[torch.randint(len(self.windows), (preset.windows,), device=device)]
        loss, carried = self._loss(self._batch(windows, self.offsets), self.carried)
        torch.autograd.backward(loss)
        self.optimiser.step()
        self.carried.copy_(carried.detach())
        torch._foreach_lerp_(self.average, self.weights, 1 - preset.averaging)

    def _batch(self, windows: Tensor, offsets: Tensor) -> Batch:
        """One step ahead is drawn from each of a few equal stretches of the horizon."""
        horizon = self.dataset.config.horizon
        within = torch.randint(horizon, (len(windows) * len(offsets), 1), device=windows.device)
        steps = 1 + (self.strata * horizon + within) // len(self.strata)
        rows = self.network.backbone.context + 1 + (len(offsets) - 1) * self.preset.stride
        return self.dataset.gather(windows, rows, offsets, steps)

    def _loss(self, batch: Batch, carried: Tensor) -> tuple[Tensor, Tensor]:
        """Pinball. A quantile below the floor is right when the value is on it, since serving lifts it there."""
        decoder_inputs = self.encoder(batch.future)
        with torch.autocast("cpu", torch.bfloat16, enabled=self.bfloat16, cache_enabled=False):
            context, carried = self.network.backbone.training_forward(batch.features, self.preset.stride, carried)
            errors = batch.targets[..., None] - self.network.head(context.flatten(0, 1), decoder_inputs)
        with torch.no_grad():
            weights = batch.weights / (batch.weights > 0).sum().clamp(min=1)
            slopes = (self.levels * (batch.targets > batch.floors)[..., None]).where(errors > 0, self.levels - 1)
        return (errors * (slopes * weights[..., None])).sum() / len(LEVELS), carried

    def validation_loss(self, windows: Tensor) -> Callable[[], float]:
        """The averaged weights' loss on one origin of each window, with the same steps ahead at every call."""
        batch = self._batch(windows, self.offsets[-1:])

        @torch.no_grad()
        def loss() -> float:
            current = [each.clone() for each in self.weights]
            self.restore(self.average)
            self.network.eval()
            value = float(self._loss(batch, self.network.backbone.carried(len(windows)))[0])
            self.network.train()
            self.restore(current)
            return value

        return loss

    def restore(self, weights: list[Tensor]) -> None:
        torch._foreach_copy_(self.weights, weights)

    @torch.no_grad()
    def export(self) -> Network:
        """A copy on the CPU, with the weight normalisation folded in."""
        if not all(each.isfinite().all() for each in self.weights):
            raise DivergedError("Training diverged: its weights are not finite. Try another seed or fewer channels.")
        network = Network(self.dataset.config)
        for name, parameter in network.named_parameters():
            owner, _, attribute = name.rpartition(".")
            parameter.copy_(getattr(self.network.get_submodule(owner), attribute))
        for parameter in network.head.output.parameters():
            parameter.mul_(self.shrinkage)
        return network


def _captured(step: Callable[[], None]) -> Callable[[], None]:
    """A step is hundreds of tiny kernels, and launching them one by one costs more than running them."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):  # these make the optimiser's state; the rate is still zero
            step()
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay
