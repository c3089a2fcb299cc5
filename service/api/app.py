from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from tempocast.service.api import problems
from tempocast.service.api.dependencies import Service, ThreadLimiters
from tempocast.service.api.middleware import observability
from tempocast.service.api.middleware.response_cache import ResponseCache
from tempocast.service.api.routers import (
    backtests,
    comparisons,
    datasets,
    forecasts,
    jobs,
    links,
    models,
    scenarios,
    schedules,
    web,
)
from tempocast.service.forecasting.context import Context

DESCRIPTION = """Upload series, train a model on them, and fetch forecasts with the memory that they need.

The examples work in this order: PUT a dataset, POST its observations, PUT a model, GET its forecast."""


def create_app(context: Context) -> FastAPI:
    app = FastAPIOffline(
        title="Tempocast",
        version=version("tempocast"),
        description=DESCRIPTION,
        redoc_url=None,
        responses=problems.DOCUMENTED,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.context, app.state.lanes = context, ThreadLimiters()
    problems.install(app)
    app.add_api_route("/health", health, tags=["server"])
    for resource in (datasets, models, forecasts, scenarios, backtests, comparisons, jobs, schedules, links):
        app.include_router(resource.router)
    web.install(app)
    app.add_middleware(ResponseCache, context)  # the last one added comes first
    links.install(app, context)
    observability.install(app, context)
    return app


def health(service: Service) -> dict[str, str]:
    """200 when requests can be served."""
    service.database.ping()
    return {"status": "ok"}
