"""Loading the service's settings from the environment and --data."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from tempocast.service.cli.errors import fail, validation_message

if TYPE_CHECKING:
    from tempocast.service.settings import Settings


def load_settings(data: Path | None = None) -> "Settings":
    from pydantic import ValidationError

    from tempocast.service.settings import Settings

    if data:
        os.environ["TEMPOCAST_DATA"] = str(data)  # for the workers too
    try:
        return Settings()
    except ValidationError as error:
        fail(validation_message(error, lambda field: "TEMPOCAST_" + field.replace(".", "__").upper()))
