"""The TCN paper's tasks, tiny. `bench/paper.py` runs them in full."""

from dataclasses import replace

import pytest
import torch
from paper import TASKS, Model, Shape, fit


@pytest.mark.parametrize("name", TASKS)
def test_a_tcn_solves_a_task_only_if_its_receptive_field_spans_the_dependency(name):
    task = replace(TASKS[name], length=16, steps=250, rate=0.02)
    assert fit(task, Shape("tcn", 12, kernel_size=4, levels=3)) < 0.25 * task.trivial(16)
    assert fit(task, Shape("tcn", 12, kernel_size=2, levels=1)) > 0.7 * task.trivial(16)


def test_the_shortcut_to_the_last_output_changes_nothing():
    model, inputs = Model(TASKS["adding"], Shape("tcn", 4, kernel_size=3, levels=4)), torch.rand(3, 50, 2)
    torch.testing.assert_close(model.last(inputs), model(inputs)[:, -1])
