"""A series' tail: what an append must know of how its last sums and zeros came about. Plain series have none."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tempocast.service.ingest.result import NEVER, Upload

# It is stored, so a new field needs a migration. A position that does not apply is NEVER.
_FIELDS = (
    "reached",  # the last period that the series has reported, even if its value was cleared since
    "period",  # the last period with rows
    "time",  # of the last of those rows, in epoch seconds
    "rows",  # how many rows the period's sum holds; 0 if that is unknown, or if it came as a total
    "zeros_start",  # the longest run of zeros that the latest append to write any put between rows
    "zeros_stop",
    "was_partial",  # the partial period that this append ended
)
TAIL = np.dtype([(name, "<i8") for name in _FIELDS])
Tails = NDArray[np.void]

_BLANK = np.array([0 if name == "rows" else NEVER for name in _FIELDS], "<i8").tobytes()


def unpack(stored: Sequence[bytes | None]) -> Tails:
    return np.frombuffer(b"".join(tail or _BLANK for tail in stored), TAIL).copy()


def pack(tails: Tails) -> list[bytes | None]:
    return list(tails.view(f"V{TAIL.itemsize}").tolist())


def of_upload(upload: Upload) -> list[bytes | None]:
    if (times := upload.row_times) is None:
        return [None] * len(upload.ids)
    tails = unpack([None] * len(times))
    tails["period"], tails["time"], tails["rows"] = times["last_period"], times["last"], times["last_rows"]
    return pack(tails)
