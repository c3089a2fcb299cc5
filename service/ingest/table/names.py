"""Cleaning column names and ids, and looking columns up by name."""

import re
from collections import Counter
from collections.abc import Iterable

from tempocast.service.csv_escaping import unescape_formula
from tempocast.service.errors import quoted
from tempocast.service.ingest.errors import IngestError
from tempocast.service.ingest.table.column import normalise_unicode
from tempocast.service.ingest.table.table import SourceInfo, Table

_UNNAMED = re.compile(r"column \d+")
_MAX_LENGTH = 500


def clean_name(text: str, source: SourceInfo | None = None) -> str:
    """A name, id or category as it is stored: checked, and without the apostrophe that escapes a formula in CSV."""
    if len(text) > _MAX_LENGTH or "\0" in text:
        raise IngestError(f"{quoted([text])} cannot be a name: it has over {_MAX_LENGTH} characters, or a NUL.")
    return unescape_formula(text) if source and source.separator else text


def unique_names(names: Iterable[str], source: SourceInfo) -> list[str]:
    """Column names, with "column 3" for a blank one and a number after a repeated one."""
    unique: dict[str, None] = {}
    seen: Counter[str] = Counter()
    for number, written in enumerate(names, 1):
        name = stem = (
            clean_name(normalise_unicode(" ".join(written.split()))[:_MAX_LENGTH], source) or f"column {number}"
        )
        while name in unique:
            seen[stem] += 1
            name = f"{stem} ({seen[stem] + 1})"
        unique[name] = None
    return list(unique)


def is_unnamed(name: str) -> bool:
    return bool(_UNNAMED.fullmatch(name))


def find_columns(table: Table, names: Iterable[str]) -> dict[str, str]:
    """For each of `names` that the table has, in any letter case, its spelling there."""
    spellings = {name.casefold(): name for name in table.columns}
    pairs = ((name, name if name in table.columns else spellings.get(name.strip().casefold())) for name in names)
    return {name: spelling for name, spelling in pairs if spelling is not None}
