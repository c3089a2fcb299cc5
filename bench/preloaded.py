"""What `cluster` has ready before it forks: the imports and compiled loops that take a new process seconds."""

import gc
import importlib

from tempocast.service.forecasting import worker

for module in ("alembic.command", "celery.apps.worker", "psycopg", "torch._dynamo", "uvicorn"):
    importlib.import_module(module)
for module in ("service.api.app", "service.cli", "workers.app"):
    importlib.import_module(f"tempocast.{module}")
worker.warm_up()
gc.freeze()
