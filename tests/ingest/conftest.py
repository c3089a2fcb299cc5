import json
import textwrap

import numpy as np
import pytest

from tempocast.service.errors import ServiceError
from tempocast.service.ingest import pipeline
from tempocast.service.ingest.options import Limits, ReadOptions


@pytest.fixture
def read():
    """Reads bytes, indented text, or anything else as JSON."""

    def read(content, schema=None, limits=None, replacing=None, **options):
        if not isinstance(content, bytes):
            text = textwrap.dedent(content).lstrip("\n") if isinstance(content, str) else json.dumps(content)
            content = text.encode()
        return pipeline.read(content, ReadOptions(**options), Limits(**limits or {}), schema, replacing=replacing)

    return read


@pytest.fixture
def refusal(read):
    def refusal(content, *arguments, **options):
        with pytest.raises(ServiceError) as error:
            read(content, *arguments, **options)
        return error.value

    return refusal


@pytest.fixture
def summary():
    """An upload as (frequency, {id: (first time, values with None for gaps)})."""

    def summary(upload):
        calendar = upload.schema.calendar
        return calendar.freq, {
            name: (calendar.labels([series.start])[0], [None if np.isnan(y) else y for y in series.y.tolist()])
            for name, series, _ in upload
        }

    return summary
