"""Query strings, validated by one call to pydantic.

FastAPI's own query models inspect every field on every request, which would be a quarter of the time of an append.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError

M = TypeVar("M", bound=BaseModel)


@contextmanager
def validating(part: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise RequestValidationError([{**each, "loc": (part, *each["loc"])} for each in error.errors()]) from None


def json_body(model: type[BaseModel], example: object) -> dict[str, Any]:
    """For `openapi_extra`, where a route parses its body itself. Nested models are written out in place."""
    schema = model.model_json_schema()
    nested = schema.pop("$defs", {})
    for field in schema["properties"].values():
        if "$ref" in field.get("items", ()):
            field["items"] = nested[field["items"]["$ref"].rpartition("/")[2]]
    return {"requestBody": {"content": {"application/json": {"schema": schema, "example": example}}}}


class QueryString(Generic[M]):
    def __init__(self, model: type[M]) -> None:
        self._model = model
        fields = model.model_json_schema()["properties"]
        self._repeatable = {name for name, schema in fields.items() if schema.get("type") == "array"}
        parameters = [
            {"name": name, "in": "query", "description": schema.pop("description", ""), "schema": schema}
            for name, schema in fields.items()
        ]
        self.documented: dict[str, Any] = {"parameters": parameters}  # for `openapi_extra`

    def of(self, request: Request) -> M:
        given = request.query_params
        values = {name: given.getlist(name) if name in self._repeatable else given[name] for name in given}
        with validating("query"):
            return self._model.model_validate(values)
