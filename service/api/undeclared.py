"""Refuses the query options and bodies that a route does not declare, before the route runs.

FastAPI ignores them, so `DELETE /v1/models/sales?version=1` would delete the whole model. What a route declares is
read from its part of the OpenAPI document, so a new route needs nothing more.
"""

from typing import Any, NamedTuple

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute

from tempocast.service.api import body_limit

EMPTY_BODIES = (b"", b"{}", b"null")  # some HTTP libraries send one of these with every POST
LONGEST_EMPTY_BODY = 64


class _Declared(NamedTuple):
    repeatable: dict[str, bool]  # for each query option, whether it takes several values
    takes_body: bool


_by_route: dict[int, _Declared] = {}  # filled as routes are called, which keeps it out of the start-up


async def refuse_undeclared(request: Request) -> None:
    """The dependency of every route."""
    has_body = body_limit.has_body(dict(request.scope["headers"]))
    if not request.scope["query_string"] and not has_body:
        return
    route: APIRoute = request.scope["route"]
    declared = _by_route.get(id(route)) or _by_route.setdefault(id(route), _declared_by(route))
    seen: dict[str, str] = {}
    for name, value in request.query_params.multi_items():
        if name not in declared.repeatable:
            known = ", ".join(declared.repeatable) or "none"
            raise _refusal(name, f"not an option of {request.method} {route.path}, which takes {known}")
        if seen.setdefault(name, value) != value and not declared.repeatable[name]:
            raise _refusal(name, "given more than once, with different values. Give it once")
    if has_body and not declared.takes_body and not await _is_empty(request):
        raise _refusal("body", f"{request.method} {route.path} takes no body. Options go in the URL")


def _declared_by(route: APIRoute) -> _Declared:
    paths = get_openapi(title="route", version="0", routes=[route])["paths"]
    operation: dict[str, Any] = next(iter(paths[route.path_format].values())) if route.include_in_schema else {}
    options = {each["name"]: each["schema"] for each in operation.get("parameters", ()) if each["in"] == "query"}
    return _Declared({name: _is_list(schema) for name, schema in options.items()}, "requestBody" in operation)


def _is_list(schema: dict[str, Any]) -> bool:
    return any(each.get("type") == "array" for each in schema.get("anyOf", [schema]))


async def _is_empty(request: Request) -> bool:
    body = b""
    async for piece in request.stream():
        if len(body := body + piece) > LONGEST_EMPTY_BODY:
            return False
    return body.strip() in EMPTY_BODIES


def _refusal(field: str, message: str) -> RequestValidationError:
    return RequestValidationError([{"type": "undeclared", "loc": ("query", field), "msg": message}])
