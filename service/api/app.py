"""The FastAPI application: its routers, middleware and error handlers."""

from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi_offline import FastAPIOffline

from tempocast.service.api import problems
from tempocast.service.api.middleware import auth, observability
from tempocast.service.api.middleware.resources import ResourceMiddleware
from tempocast.service.api.middleware.response_cache import ResponseCache
from tempocast.service.api.middleware.root_path import AddRootPath, StripRootPath
from tempocast.service.api.routers import (
    accuracy,
    backtests,
    comparisons,
    datasets,
    forecasts,
    health,
    jobs,
    links,
    models,
    plans,
    scenarios,
    schedules,
    web,
)
from tempocast.service.api.threads import ThreadLimiters
from tempocast.service.api.undeclared import refuse_undeclared
from tempocast.service.forecasting.context import Context

DESCRIPTION = """Upload series, train a model on them, and fetch forecasts with the memory that they need.

The examples work in this order: PUT a dataset, POST its observations, PUT a model, GET its forecast."""

# In the order of the OpenAPI document.
RESOURCES = (
    health,
    datasets,
    models,
    forecasts,
    scenarios,
    backtests,
    accuracy,
    plans,
    comparisons,
    jobs,
    schedules,
    links,
)


def create_app(context: Context) -> FastAPI:
    app = FastAPIOffline(
        title="Tempocast",
        version=version("tempocast"),
        description=DESCRIPTION,
        redoc_url=None,
        responses=problems.DOCUMENTED,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.context, app.state.limiters = context, ThreadLimiters()
    problems.install(app)
    for resource in RESOURCES:
        app.include_router(resource.router, dependencies=[Depends(refuse_undeclared)])
    web.install(app)
    if root := context.settings.root_path:
        app.add_middleware(AddRootPath, root)  # the middleware added last runs first
    app.add_middleware(ResourceMiddleware, context.settings)
    app.add_middleware(ResponseCache, context)
    auth.install(app, context)
    if root:
        app.add_middleware(StripRootPath, root)
    observability.install(app, context)
    return app
