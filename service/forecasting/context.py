import threading
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from tempocast.service.forecasting.broker import Broker
from tempocast.service.forecasting.cache import Cache
from tempocast.service.settings import Settings
from tempocast.service.store.database import Database

if TYPE_CHECKING:
    from tempocast.models.artifact.card import ModelCard
    from tempocast.models.evaluation.metrics import ErrorSums
    from tempocast.models.evaluation.sensitivity import LagSensitivity
    from tempocast.models.forecaster import Forecaster
    from tempocast.service.forecasting.forecast_writer import Made, Source


class Context:
    """What the use cases of one process share. The caches hang on ids and stamps, so nothing invalidates them."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(settings.database)
        self.broker = Broker(settings.broker)
        self.background = ThreadPoolExecutor(1, "background")
        self.unstored: deque[tuple[Source, list[Made]]] = deque()  # forecasts that wait for that thread
        self.stopping = threading.Event()  # the process has been asked to end
        sixteenth = settings.cache_bytes // 16
        self.cards: Cache[ModelCard] = Cache(sixteenth // 2)
        self.lookbacks: Cache[LagSensitivity] = Cache(sixteenth // 2)
        self.forecasters: Cache[Forecaster] = Cache(3 * sixteenth)
        self.states: Cache[tuple[int, bytes]] = Cache(9 * sixteenth)  # the last position fed, and the state
        self.tallies: Cache[tuple[list[str], ErrorSums]] = Cache(sixteenth)
        self.answer_bytes = 2 * sixteenth
