"""The columns that told series apart in the user's file, such as store and product."""

from collections.abc import Collection, Sequence

from pydantic_core import from_json
from sqlalchemy import Connection

from tempocast.service.forecasting import stored
from tempocast.service.ingest.layout import ID
from tempocast.service.store import catalog
from tempocast.service.store.catalog import Entry
from tempocast.service.store.database import Record

MEASURE = "measure"  # which of several targets a series is


def columns(connection: Connection, dataset: Record, entries: Sequence[Entry]) -> dict[str, list[str | None]]:
    """Each column's value for each entry. A series that came with only its `unique_id` has none."""
    roles = stored.layout(dataset).roles
    texts = catalog.source_ids(connection, dataset.generation_id, [entry.number for entry in entries])
    rows = [from_json(texts[entry.number] or "{}") for entry in entries]
    found = {name: [row.get(name) for row in rows] for name in roles.id if name != ID}
    if has_measures(dataset):
        targets = sorted(roles.target, key=len, reverse=True)
        measures = [next(filter(entry.name.endswith, targets), None) for entry in entries]
        found[apart(MEASURE, found)] = measures
    return found


def has_measures(dataset: Record) -> bool:
    roles = stored.layout(dataset).roles
    return bool(roles.id) and len(roles.target) > 1


def apart(name: str, taken: Collection[str]) -> str:
    return apart(f"{name} (id)", taken) if name in taken else name
