"""The database, broker and caches that the use cases of one process share."""

import threading
from typing import TYPE_CHECKING

from tempocast.service.forecasting.broker import Broker
from tempocast.service.forecasting.cache import Cache
from tempocast.service.forecasting.forecast_writer import ForecastWriter
from tempocast.service.settings import Settings
from tempocast.service.store.database import Database

if TYPE_CHECKING:
    from tempocast.models.card import ModelCard
    from tempocast.models.evaluation.metrics import ErrorSums
    from tempocast.models.evaluation.sensitivity import LagSensitivity
    from tempocast.models.forecaster import Forecaster


class Context:
    """The caches are keyed by ids and revisions, so nothing has to invalidate them."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(settings.database, reserve_disk=True)
        self.broker = Broker(settings.broker)
        self.stopping = threading.Event()  # the process has been asked to end
        self.forecast_writer = ForecastWriter(self.database, self.stopping)
        sixteenth = settings.cache_bytes // 16
        self.cards: Cache[ModelCard] = Cache(sixteenth // 2)
        self.sensitivities: Cache[LagSensitivity] = Cache(sixteenth // 2)
        self.forecasters: Cache[Forecaster] = Cache(3 * sixteenth)
        self.states: Cache[tuple[int, bytes]] = Cache(9 * sixteenth)  # the last position fed, and the state
        self.error_sums: Cache[tuple[list[str], ErrorSums]] = Cache(sixteenth)
        self.response_cache_bytes = 2 * sixteenth
