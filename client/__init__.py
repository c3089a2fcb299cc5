"""A Tempocast server from Python, with DataFrames in and out. It imports neither torch nor any of the server."""

from tempocast.client.client import Accuracy, Client
from tempocast.client.connection import TempocastError
from tempocast.client.frames import ShortenedWarning, SkippedWarning

__all__ = ["Accuracy", "Client", "ShortenedWarning", "SkippedWarning", "TempocastError"]
