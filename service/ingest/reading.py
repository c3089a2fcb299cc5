"""A user's bytes -> table -> series on a calendar."""

from pathlib import Path

from tempocast.service.ingest.layout import Layout
from tempocast.service.ingest.options import Limits, ReadOptions
from tempocast.service.ingest.upload import Upload


def read(source: bytes | Path, options: ReadOptions, limits: Limits, layout: Layout | None = None) -> Upload:
    """Read a file of any accepted format. With `layout`, it holds more rows for that dataset or model."""
    raise NotImplementedError


def read_json(document: object, options: ReadOptions, limits: Limits, layout: Layout | None = None) -> Upload:
    """Read parsed JSON: a list of rows, or an object of columns."""
    raise NotImplementedError
