"""Column names and ids: as a file has them, and as an option refers to them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from tempocast.service.errors import quoted
from tempocast.service.export import FORMULA
from tempocast.service.ingest.context import Context
from tempocast.service.ingest.errors import IngestError
from tempocast.service.ingest.table.column import as_seen
from tempocast.service.ingest.table.table import Origin, Table

_GUARD = re.compile(f"^'(?={FORMULA})")
_UNNAMED = re.compile(r"column \d+")
_LONGEST = 500


def plain(text: str, origin: Origin | None = None) -> str:
    """A name, id or category as it is stored: without the apostrophe that CSV needs before a formula."""
    if len(text) > _LONGEST or "\0" in text:
        raise IngestError(f"{quoted([text])} cannot be a name: it has over {_LONGEST} characters, or a NUL.")
    return _GUARD.sub("", text) if origin and origin.separator and text.startswith("'") else text


def unique_names(names: Iterable[str], origin: Origin) -> list[str]:
    unique: dict[str, None] = {}
    seen: Counter[str] = Counter()
    for number, written in enumerate(names, 1):
        name = stem = plain(as_seen(" ".join(written.split()))[:_LONGEST], origin) or f"column {number}"
        while name in unique:
            seen[stem] += 1
            name = f"{stem} ({seen[stem] + 1})"
        unique[name] = None
    return list(unique)


def is_unnamed(name: str) -> bool:
    return bool(_UNNAMED.fullmatch(name))


def found(table: Table, names: Iterable[str]) -> dict[str, str]:
    """For each of `names` that the table has, in any letter case, its spelling there."""
    spellings = {name.casefold(): name for name in table.columns}
    pairs = ((name, name if name in table.columns else spellings.get(name.strip().casefold())) for name in names)
    return {name: spelling for name, spelling in pairs if spelling is not None}


def named_by(option: str, table: Table, context: Context) -> list[str]:
    """The columns that an option names. One inherited from the dataset counts only where the file has them."""
    text = getattr(context.options, option)
    if not text:
        return []
    wanted: Sequence[str] = [text] if found(table, [text]) else text.split(",")
    present = found(table, wanted)
    absent = [name for name in wanted if name not in present]
    if absent and getattr(context.given, option):
        names = list(table.columns)
        message = f"There is no column {quoted(absent)} for {option}. The columns are {quoted(names, 30)}."
        raise IngestError(message, option=option, value=absent[0], choices=names[:100])
    return list(dict.fromkeys(present.values())) if not absent or option in ("ignore", "covariates") else []
