"""Chronos-2 itself: finding its weights, loading them once in a process, and running them on standardised series."""

import hashlib
import os
import threading
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors import SafetensorError

from tempocast.models.data.series import Floats
from tempocast.models.errors import FoundationError
from tempocast.models.forecast import LEVELS
from tempocast.models.forecaster import between_batches
from tempocast.models.sizing import foundation as sizes

REPOSITORY = "amazon/chronos-2"
FILES = ("config.json", "model.safetensors")
FOLDER = "TEMPOCAST_FOUNDATION_FOLDER"
BATCH_TOKENS = 512  # a larger batch is no faster on a CPU

_loading = threading.Lock()


class Inputs(NamedTuple):
    """One series. The first row is the target, and the others are covariates. NaN is a value that is not known."""

    past: Floats  # (row, step)
    future: Floats  # (row, step ahead)


class Chronos:
    def __init__(self, folder: Path) -> None:
        from chronos import Chronos2Model
        from transformers.utils.logging import disable_progress_bar

        self.digest = _digest(folder)
        disable_progress_bar()
        with torch.random.fork_rng(devices=[]):
            self.model, report = Chronos2Model.from_pretrained(
                folder, use_safetensors=True, local_files_only=True, dtype=torch.float32, output_loading_info=True
            )
        limits = self.model.chronos_config
        if (
            report["missing_keys"]  # which would be filled with random numbers
            or limits.input_patch_size != sizes.PATCH
            or limits.context_length < sizes.LONGEST_CONTEXT
            or limits.max_output_patches < sizes.patches(sizes.LONGEST_HORIZON)
        ):
            raise ValueError("some weights are missing, or the patches or the context have other lengths")
        self._levels = [limits.quantiles.index(level) for level in LEVELS]
        for parameter in self.model.parameters():  # they are mapped from the file, and would change with it
            parameter.data = parameter.data.clone()

    @property
    def sizes(self) -> dict[str, int]:
        """As fields of `FoundationConfig`."""
        parameters, config = sum(each.numel() for each in self.model.parameters()), self.model.config
        return {"parameters": parameters, "width": config.d_model, "hidden_width": config.d_ff}

    def quantiles(self, series: Sequence[Inputs]) -> list[Floats]:
        """(step, level) for each. A batch holds series of one shape, so that none is padded for another's sake."""
        by_shape = defaultdict(list)
        for index, one in enumerate(series):
            by_shape[one.past.shape].append(index)
        found: dict[int, Floats] = {}
        for (rows, steps), indices in by_shape.items():
            size = max(BATCH_TOKENS // (rows * sizes.tokens(steps, series[0].future.shape[1])), 1)
            for first in range(0, len(indices), size):
                batch = indices[first : first + size]
                found.update(zip(batch, self._run([series[index] for index in batch]), strict=True))
                between_batches.get()()
        return [found[index] for index in range(len(series))]

    @torch.inference_mode()
    def _run(self, batch: Sequence[Inputs]) -> Floats:
        rows, horizon = batch[0].future.shape
        past, future = (torch.from_numpy(np.concatenate(part, dtype=np.float32)) for part in zip(*batch, strict=True))
        output = self.model(
            context=past,
            future_covariates=future,
            group_ids=torch.arange(len(past)) // rows,  # rows attend only to those of their own series
            num_output_patches=sizes.patches(horizon),
        )
        quantiles = output.quantile_preds.numpy()[::rows, self._levels, :horizon]
        return np.sort(quantiles.swapaxes(1, 2).astype(np.float64))  # nothing in the model keeps them from crossing


def load() -> Chronos:
    """The weights in the folder that the environment names, or else the hub's. All models share them."""
    with _loading:
        return _load(os.environ.get(FOLDER))


@cache
def _load(folder: str | None) -> Chronos:
    try:
        return Chronos(Path(folder) if folder else _download())
    except ImportError as error:
        raise FoundationError(
            f"`foundation` needs an optional extra, which is not installed ({error}). In Tempocast's folder, run "
            '`pip install ".[foundation]"` for the server and every worker.'
        ) from error
    except (OSError, ValueError, AssertionError, RuntimeError, SafetensorError) as error:
        source = f"the folder that {FOLDER} names" if folder else "huggingface.co"
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise FoundationError(
            f"Chronos-2 could not be loaded from {source}: {cause.rstrip('.')}. Set {FOLDER} to a folder that holds "
            f"{' and '.join(FILES)} of {REPOSITORY}."
        ) from error


def _download() -> Path:
    """A copy in the cache comes first, so that a new release on the hub does not stop the stored versions."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    paths = [try_to_load_from_cache(REPOSITORY, name) for name in FILES]
    if not all(isinstance(path, str) for path in paths):
        paths = [hf_hub_download(REPOSITORY, name) for name in FILES]
    return Path(paths[-1]).parent


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for name in FILES:
        with (folder / name).open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
