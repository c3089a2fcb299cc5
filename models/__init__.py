"""The forecasting library: `train` a model on a DataFrame, `save` and `load` it, and `forecast` with it."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tempocast.models.library import ModelError, ModelSettings, TrainedModel, load, train

__all__ = ["ModelError", "ModelSettings", "TrainedModel", "load", "train"]


def __getattr__(name: str) -> object:
    """On first use, since the API and `--help` import this package and need no torch."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("tempocast.models.library"), name)
