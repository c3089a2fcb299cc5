"""The series that a write adds, and the ids that they may be misspellings of."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain

from pydantic import BaseModel, Field

from tempocast.service.errors import quoted

MOST_NAMED = 20

# Runs of letters, and numbers without leading zeros or the ".0" that a spreadsheet adds.
_TOKEN = re.compile(r"([^\W\d_]+)|0*(\d+)(?:\.0+(?!\d))?")
_LATIN_ACCENTS = dict.fromkeys(range(0x300, 0x370))


class NearTwin(BaseModel):
    unique_id: str
    resembles: str


class NewSeries(BaseModel):
    new_series: list[str] = Field([], description=f"The first {MOST_NAMED} ids that the dataset did not have.")
    new_series_count: int = 0
    near_twins: list[NearTwin] = Field(
        [], description="New ids that differ from another only in case, accents, punctuation or leading zeros."
    )

    def twin_notes(self) -> list[str]:
        return [
            f"The new series {quoted([twin.unique_id])} looks like {quoted([twin.resembles])}, and is kept apart."
            for twin in self.near_twins
        ]


def describe(new: Sequence[str], stored: Iterable[str]) -> NewSeries:
    """`stored` may hold the new ids too."""
    if not new:
        return NewSeries()
    is_new, twins = set(new), []
    first_with: dict[str, str] = {}
    for name in chain((name for name in stored if name not in is_new), new):
        if (other := first_with.setdefault(_normalised(name), name)) != name and name in is_new:
            twins.append(NearTwin(unique_id=name, resembles=other))
            if len(twins) == MOST_NAMED:
                break
    return NewSeries(new_series=list(new[:MOST_NAMED]), new_series_count=len(new), near_twins=twins)


def _normalised(name: str) -> str:
    text = name if name.isascii() else unicodedata.normalize("NFKD", name).translate(_LATIN_ACCENTS)
    return "".join([letters or f"{number} " for letters, number in _TOKEN.findall(text.casefold())]) or name
