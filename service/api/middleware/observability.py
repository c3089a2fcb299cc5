"""Prometheus metrics, a request id and a log line for each request."""

import logging
import random
import re
import time
from functools import cache

from fastapi import FastAPI
from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tempocast.service import logs
from tempocast.service.api.problems import problem
from tempocast.service.forecasting.admin import monitoring
from tempocast.service.forecasting.context import Context

BUCKETS = (0.001, 0.005, 0.025, 0.05, 0.1, 0.25, 1, 5, 30, 300)
METHODS = frozenset({"GET", "HEAD", "PUT", "POST", "PATCH", "DELETE", "OPTIONS"})
_ID = re.compile(rb"[\w.-]{1,64}")

log = logging.getLogger(__name__)


def install(app: FastAPI, context: Context) -> None:
    registry = CollectorRegistry()
    registry.register(monitoring.Gauges(context))
    ProcessCollector(registry=registry)
    app.state.metrics = registry  # for GET /metrics
    app.add_middleware(MetricsMiddleware, registry, context.settings.log_requests)


class MetricsMiddleware:
    """The outermost middleware. It records a route's template, since a path or a query can hold a secret."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry, log_all: bool) -> None:
        self._app, self._log_all = app, log_all
        labels = ["method", "route", "status"]
        seconds = Histogram("tempocast_request_seconds", "Time to answer.", labels, buckets=BUCKETS, registry=registry)
        self._seconds = cache(seconds.labels)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, request_id = time.perf_counter(), _request_id(scope)
        head: Message = {}

        async def send_with_id(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", request_id)]
                head.update(message)
            await send(message)

        token = logs.subject.set({"request": request_id.decode()})
        try:
            await self._app(scope, receive, send_with_id)
        except Exception as error:
            log.exception("The request failed")
            if not head:  # otherwise the server cuts the connection, which tells the client that the body is not whole
                detail = f"The server failed ({type(error).__name__}). Its log has request {request_id.decode()}."
                await problem(500, detail)(scope, receive, send_with_id)
        finally:
            self._record(scope, head, time.perf_counter() - began)
            logs.subject.reset(token)

    def _record(self, scope: Scope, head: Message, seconds: float) -> None:
        method, status = scope["method"] if scope["method"] in METHODS else "other", head.get("status", 500)
        if "route" in scope:
            route = scope["route"].path
        else:  # the response cache answers before routing
            route = "/v1/models/{name}/forecast" if status < 400 and scope["path"].endswith("/forecast") else "other"
        self._seconds(method, route, status).observe(seconds)
        if self._log_all:
            facts = {"status": status, "ms": round(1000 * seconds, 1)}
            if status < 400 and (name := scope.get("path_params", {}).get("name")):
                facts["name"] = name
            if status == 202 and (location := dict(head["headers"]).get(b"location")):
                facts["job"] = int(location.rpartition(b"/")[2])
            with logs.about(**facts):
                log.info("%s %s", method, route)


def _request_id(scope: Scope) -> bytes:
    """The caller's X-Request-ID if it is safe to log, or a new one."""
    for name, value in scope["headers"]:
        if name == b"x-request-id" and _ID.fullmatch(value):
            return bytes(value)
    return b"%016x" % random.getrandbits(64)
