from fastapi import FastAPI

from tempocast.service.forecasting.context import Context


def install(app: FastAPI, context: Context) -> None:
    pass
