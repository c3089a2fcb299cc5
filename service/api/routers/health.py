"""Routes for monitoring: liveness, readiness and Prometheus metrics."""

from fastapi import APIRouter, Request, Response
from prometheus_client import generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from tempocast.service.api.dependencies import Service
from tempocast.service.forecasting.admin import monitoring

router = APIRouter(tags=["server"])


@router.get("/health")
def health(service: Service) -> dict[str, str]:
    """200 when requests can be served."""
    service.database.ping()
    return {"status": "ok"}


@router.get("/ready", include_in_schema=False)
def ready(service: Service) -> dict[str, str]:
    monitoring.check_ready(service)
    return {"status": "ready"}


@router.get("/metrics", include_in_schema=False)
def metrics(request: Request) -> Response:
    return Response(generate_latest(request.app.state.metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)
