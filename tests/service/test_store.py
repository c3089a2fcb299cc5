"""The store's typed queries, and the errors for rows that are missing."""

from typing import NamedTuple

import pytest

from tempocast.service.store import tables
from tempocast.service.store.query import Query


def test_a_row_selects_exactly_its_fields_in_their_order():
    class Named(NamedTuple):
        dataset: str
        id: int

    query = Query.of(Named, tables.models, tables.models.join(tables.datasets), dataset=tables.datasets.c.name)
    assert query.statement.selected_columns.keys() == ["dataset", "id"]
    with pytest.raises(KeyError, match="dataset"):
        Query.of(Named, tables.models)


def test_what_is_missing_is_named_with_the_routes_that_help(api, shop):
    messages = {
        "datasets/x": "There is no dataset 'x'. PUT /v1/datasets/x makes one; GET /v1/datasets lists them.",
        "models/x": "There is no model 'x'. PUT /v1/models/x makes one; GET /v1/models lists them.",
        "jobs/999999": "There is no job 999999. GET /v1/jobs lists them.",
        "comparisons/999999": "There is no comparison 999999. GET /v1/comparisons lists them.",
        "models/shop/versions/99": "Model 'shop' has no version 99. GET /v1/models/shop/versions lists them.",
        "models/shop/schedule": "Model 'shop' has no schedule. PUT /v1/models/shop/schedule sets one.",
    }
    assert {path: api.refused(404, "GET", f"/v1/{path}")["detail"] for path in messages} == messages
