"""Stored models of format 1 stream, and report their memory. tests/service/test_upgrade.py holds their forecasts."""

import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from tempocast.models.artifact import io
from tempocast.models.artifact.formats import read_card
from tempocast.models.data.series import Series


@pytest.fixture(scope="module")
def artifacts(tmp_path_factory):
    """The card and the weights of each frozen version."""
    folder = tmp_path_factory.mktemp("format1")
    with tarfile.open(Path(__file__).parents[1] / "upgrade" / "releases" / "9961425.tar.xz") as archive:
        archive.extract("tempocast.db", folder, filter="data")
    with closing(sqlite3.connect(folder / "tempocast.db")) as database:
        return database.execute("SELECT card, weights FROM artifacts ORDER BY version_id").fetchall()


@pytest.mark.parametrize("version", range(10))
def test_a_frozen_version_steps_as_it_replays_and_takes_the_bytes_that_it_reports(artifacts, version):
    text, weights = artifacts[version]
    card, random = read_card(text), np.random.default_rng(version)
    model, start = io.load(weights, card), card.training.through
    y = np.where(random.random(100) < 0.1, np.nan, random.gamma(9, 5, 100))
    series = Series(start, y, random.integers(2, size=(100, len(card.signature.columns))).astype(float))
    origin = start + 39

    states = model.empty(1)
    for position in range(start, origin + 1):
        states = model.advance(states, [series.window(position, position + 1)])
    stepped = model.predict(states, np.array([origin]), card.signature.future(series, origin)[None])
    assert np.isfinite(stepped.values).all()
    np.testing.assert_allclose(stepped.values, model.forecast([series], [origin]).values, rtol=1e-4, atol=1e-3)

    tensors, memory = safetensors.numpy.load(weights).values(), card.memory(1)
    assert card.format == 1
    assert card.parameters == sum(each.size for each in tensors)
    assert memory.weights_bytes == sum(each.nbytes for each in tensors)
    assert memory.state_bytes == len(states.tobytes())
