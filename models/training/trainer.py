"""The trainer of one network. Its step runs on the CPU and, captured as a CUDA graph, on a GPU."""

from collections.abc import Callable

import torch
from torch import Tensor

from tempocast.models.errors import DivergedError
from tempocast.models.nn import pretrained
from tempocast.models.nn.decoder_inputs import FutureEncoder
from tempocast.models.nn.network import Network
from tempocast.models.nn.tcn import normalise_weights
from tempocast.models.sizing.memory import window_bytes_in_training
from tempocast.models.smoothing.state_layout import own_feature_width
from tempocast.models.training.dataset import Batch, WindowDataset
from tempocast.models.training.loss import Loss
from tempocast.models.training.optimiser import Optimiser
from tempocast.models.training.presets import BATCH_BYTES, TrainingConfig
from tempocast.models.training.profiling import peak_allocation


class Trainer:
    def __init__(self, dataset: WindowDataset, encoder: FutureEncoder, preset: TrainingConfig, windows: Tensor) -> None:
        """Batches are drawn from `windows`, which the caller may refill in place."""
        self.dataset, self.encoder, self.preset, self.windows = dataset, encoder, preset, windows
        config, device = dataset.config, windows.device
        self.network = (pretrained.load(config) if preset.tunes else Network(config)).to(device)
        normalise_weights(self.network)
        self.optimiser = Optimiser(self.network, preset, pretrained.columns(config) if preset.tunes else None)
        self.weights = [each.detach() for each in self.network.parameters()]
        self.average = [each.clone() for each in self.weights]
        self.most_windows = max(BATCH_BYTES // window_bytes_in_training(config), 1)
        self.carried = self.network.backbone.carried(min(preset.windows, self.most_windows))
        self.loss = Loss().to(device)
        self.offsets = torch.arange(1 - preset.origins, 1, device=device) * preset.stride
        self.strata = torch.arange(min(preset.targets, config.horizon), device=device)
        self.bfloat16 = device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        self.shrinkage = 1.0  # the share of what it has learned that is served
        self.steps = 0  # that led to the present weights
        # The rate is still zero. The step makes the gradients and AdamW's state, so they are counted too.
        self.optimiser.set_rates(0)
        kept = self.optimiser.nbytes + 2 * sum(each.nbytes for each in self.weights)
        self.peak_bytes = peak_allocation(self._step) + kept
        self.replay = _captured(self._step) if device.type == "cuda" else None

    def step(self) -> None:
        (self.replay or self._step)()

    def _step(self) -> None:
        windows = self.windows[torch.randint(len(self.windows), (len(self.carried),), device=self.windows.device)]
        loss, carried = self._loss(self._batch(windows, self.offsets), self.carried)
        torch.autograd.backward(loss)
        self.optimiser.step()
        self.carried.copy_(carried.detach())
        torch._foreach_lerp_(self.average, self.weights, 1 - self.preset.averaging)

    def _batch(self, windows: Tensor, offsets: Tensor) -> Batch:
        """One step ahead is drawn from each of a few equal stretches of the horizon."""
        horizons = self.dataset.horizons(windows)[:, None].expand(-1, len(offsets)).reshape(-1, 1)
        within = torch.randint(1 << 30, horizons.shape, device=windows.device) % horizons
        steps = 1 + (self.strata * horizons + within) // len(self.strata)
        rows = self.network.backbone.context + 1 + (len(offsets) - 1) * self.preset.stride
        return self.dataset.gather(windows, rows, offsets, steps)

    def _loss(self, batch: Batch, carried: Tensor) -> tuple[Tensor, Tensor]:
        inputs, backbone, stride = self.encoder(batch.future), self.network.backbone, self.preset.stride
        features = batch.features[:, backbone.context :: stride, : own_feature_width(self.dataset.config)]
        features = torch.cat([features, batch.ids[:, None].expand(-1, features.shape[1], -1)], dim=-1)
        with torch.autocast("cpu", torch.bfloat16, enabled=self.bfloat16, cache_enabled=False):
            context, carried = backbone.training_forward(batch.features, stride, carried)
            outputs = self.network.head(context.flatten(0, 1), features.flatten(0, 1), inputs)
        return self.loss(outputs, inputs, batch), carried

    def validation_loss(self, windows: Tensor) -> Callable[[], float]:
        """The averaged weights' loss on one origin of each window, with the same steps ahead at every call."""
        windows = windows[: self.most_windows]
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
        """A copy on the CPU, with the weight normalisation folded in, shrunk towards where it started."""
        if not all(each.isfinite().all() for each in self.weights):
            raise DivergedError("Training diverged: its weights are not finite. Try another seed or fewer channels.")
        config = self.dataset.config
        network = pretrained.load(config) if self.preset.tunes else Network(config)
        for name, parameter in network.named_parameters():
            owner, _, attribute = name.rpartition(".")
            learned = getattr(self.network.get_submodule(owner), attribute).cpu()
            parameter.lerp_(learned, self.shrinkage if self.preset.tunes or "output" in name else 1.0)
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
