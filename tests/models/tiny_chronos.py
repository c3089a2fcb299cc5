"""A Chronos-2 with a few thousand random weights, which stands in for the published one."""

import os

import pytest
import torch

FOLDER = "TEMPOCAST_FOUNDATION_FOLDER"


def save(folder, seed=0):
    if not os.environ.get("CI"):
        pytest.importorskip("chronos")
    from chronos import Chronos2Model
    from chronos.chronos2.config import Chronos2CoreConfig

    forecasting = {
        "context_length": 8192,
        "input_patch_size": 16,
        "input_patch_stride": 16,
        "output_patch_size": 16,
        "max_output_patches": 64,
        "quantiles": [0.01, *(step / 20 for step in range(1, 20)), 0.99],
        "use_arcsinh": True,
        "use_reg_token": True,
    }
    shape = {"d_model": 16, "d_kv": 8, "d_ff": 64, "num_heads": 2, "num_layers": 2, "initializer_factor": 0.6}
    torch.manual_seed(seed)
    Chronos2Model(Chronos2CoreConfig(**shape, chronos_config=forecasting)).save_pretrained(folder)
    return folder
