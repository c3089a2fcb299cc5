from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from tempocast.service.api import (
    access,
    datasets,
    forecasts,
    jobs,
    judging,
    models,
    operations,
    page,
    planning,
    problems,
    schedules,
    studies,
)
from tempocast.service.api.common import Lanes, Service
from tempocast.service.api.repeats import Repeats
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
    app.state.context, app.state.lanes = context, Lanes()
    problems.install(app)
    app.add_api_route("/health", health, tags=["server"])
    for resource in (datasets, models, forecasts, planning, judging, studies, jobs, schedules, access):
        app.include_router(resource.router)
    page.install(app)
    app.add_middleware(Repeats, context)  # the last one added comes first
    access.install(app, context)
    operations.install(app, context)
    return app


def health(service: Service) -> dict[str, str]:
    """200 when requests can be served."""
    service.database.ping()
    return {"status": "ok"}
