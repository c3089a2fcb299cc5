"""The adding and copy-memory tasks of Bai, Kolter and Koltun (2018), on Tempocast's backbones.

python bench/paper.py [adding] [copy] [--length T] [--steps N] [--only tcn,gru]
"""

import argparse
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss, one_hot, pad

from tempocast.models.nn.backbones import Backbone
from tempocast.models.nn.tcn import ConvolutionStack, normalise_weights
from tempocast.models.settings import BackboneName as Architecture
from tempocast.models.training.optimiser import Optimiser
from tempocast.models.training.presets import TrainingConfig

TEST_BATCHES = 32


@dataclass(frozen=True)
class Shape:
    architecture: Architecture
    channels: int
    kernel_size: int = 0
    levels: int = 0


@dataclass(frozen=True)
class Task:
    loss: Callable[[nn.Module, int, int], Tensor]  # of a model on a fresh batch, given its size and T
    trivial: Callable[[int], float]  # the loss without any memory
    inputs: int
    outputs: int
    length: int
    steps: int
    batch: int
    rate: float
    tcn: Shape


def adding_loss(model: nn.Module, batch: int, length: int) -> Tensor:
    """The sum of two marked numbers, anywhere among T."""
    numbers = torch.rand(batch, length)
    marks = torch.zeros_like(numbers).scatter_(1, torch.rand(batch, length).topk(2).indices, 1)
    return mse_loss(model.last(torch.stack([numbers, marks], dim=-1))[:, 0], (numbers * marks).sum(1))


def copy_loss(model: nn.Module, batch: int, length: int) -> Tensor:
    """Ten digits from 1 to 8, T - 1 zeros, then eleven nines; the digits are due during the last ten."""
    digits = torch.randint(1, 9, (batch, 10))
    inputs = torch.cat([digits, digits.new_zeros(batch, length - 1), digits.new_full((batch, 11), 9)], dim=1)
    wanted = torch.cat([digits.new_zeros(batch, length + 10), digits], dim=1)
    return cross_entropy(model(one_hot(inputs, 10).float()).flatten(0, 1), wanted.flatten())


def copy_trivial(length: int) -> float:
    return 10 * math.log(8) / (length + 20)


# A higher rate keeps the adding task on its plateau.
TASKS = {
    "adding": Task(adding_loss, lambda _: 1 / 6, 2, 1, 600, 6000, 32, 0.004, Shape("tcn", 24, 8, 8)),
    "copy": Task(copy_loss, copy_trivial, 10, 10, 1000, 1000, 16, 0.01, Shape("tcn", 10, 8, 8)),
}


class Model(nn.Module):
    def __init__(self, task: Task, shape: Shape) -> None:
        super().__init__()
        self.backbone = Backbone(shape.architecture, task.inputs, shape.channels, shape.kernel_size, shape.levels, 0)
        self.output = nn.Linear(shape.channels, task.outputs)
        self.state_shape = (sum(self.backbone.state_rows), shape.channels)
        self.state_bytes = 4 * math.prod(self.state_shape)
        self.size = sum(each.numel() for each in self.parameters())

    def forward(self, inputs: Tensor) -> Tensor:
        return self.output(self.backbone(inputs, inputs.new_zeros(len(inputs), *self.state_shape))[0])

    def last(self, inputs: Tensor) -> Tensor:
        """The last output alone. For it, each level of a TCN needs only half the rows of the level below."""
        stack = self.backbone.order[0]
        if not isinstance(stack, ConvolutionStack):
            return self(inputs)[:, -1]
        x = self.backbone.embedding(inputs)
        for block in stack.blocks:
            x = block(pad(x, (0, 0, stack.spans[0], 0)), dilation=1, stride=2)
        return self.output(x[:, -1])


def fit(task: Task, shape: Shape, seed: int = 0) -> float:
    """The loss on unseen sequences. No sequence is shown twice."""
    torch.manual_seed(seed)
    model = Model(task, shape)
    normalise_weights(model)
    optimiser = Optimiser(model, TrainingConfig(task.steps, rate=task.rate / 2, matrix_rate=task.rate))
    for step in range(task.steps):
        optimiser.set_rates(min((step + 1) / 20, 1, 1.5 * (1 - step / task.steps)) ** 2)
        task.loss(model, task.batch, task.length).backward()
        optimiser.step()
    with torch.no_grad():
        return sum(task.loss(model, 32, task.length).item() for _ in range(TEST_BATCHES)) / TEST_BATCHES


def widest(task: Task, shape: Shape, measure: str, limit: int) -> Shape:
    while getattr(Model(task, wider := replace(shape, channels=shape.channels + 1)), measure) <= limit:
        shape = wider
    return shape


def experiments(task: Task) -> Iterator[tuple[str, Shape]]:
    """A recurrent layer with the TCN's state would have a billion weights, so equal state means the GRU's."""
    recurrent = [Shape(cell, 1) for cell in ("lstm", "gru", "rnn")]
    matched = [widest(task, shape, "size", Model(task, task.tcn).size) for shape in recurrent]
    yield from (("equal parameters", shape) for shape in (task.tcn, *matched))
    state = Model(task, matched[1]).state_bytes
    yield from (
        ("equal state", widest(task, shape, "state_bytes", state)) for shape in (Shape("tcn", 1, 2, 3), *recurrent)
    )
    yield "short receptive field", replace(task.tcn, levels=4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TASKS))
    parser.add_argument("--length", type=int)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--only", default="tcn,lstm,gru,rnn")
    arguments = parser.parse_args()
    torch.set_flush_denormal(True)
    torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")
    for name in arguments.tasks:
        task = TASKS[name]
        task = replace(task, length=arguments.length or task.length, steps=arguments.steps or task.steps)
        print(
            f"\n{name}, T={task.length}, {task.steps} steps of {task.batch}; trivial: {task.trivial(task.length):.3g}\n"
        )
        print(
            "| Setting | Model | Channels | Parameters | State bytes | Loss | Seconds |\n|---|---|---|---|---|---|---|"
        )
        results: dict[Shape, str] = {}
        for setting, shape in experiments(task):
            if shape.architecture in arguments.only.split(","):
                began, model = time.process_time(), Model(task, shape)
                if shape not in results:
                    results[shape] = f"{fit(task, shape):.2g} | {time.process_time() - began:.0f}"
                sizes = f"{shape.channels} | {model.size} | {model.state_bytes}"
                print(f"| {setting} | {shape.architecture} | {sizes} | {results[shape]} |", flush=True)


if __name__ == "__main__":
    main()
