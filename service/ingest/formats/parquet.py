"""The reader for Parquet files."""

import pyarrow as pa
import pyarrow.parquet

from tempocast.service.ingest.context import ReadContext
from tempocast.service.ingest.errors import IngestError, check_limit
from tempocast.service.ingest.formats.archives import Payload
from tempocast.service.ingest.table.column import TextColumn, compact_column, concatenate
from tempocast.service.ingest.table.table import SourceInfo, Table


def read_parquet(payload: Payload, context: ReadContext) -> Table:
    try:
        return _table(pyarrow.parquet.ParquetFile(pa.BufferReader(payload)), context)
    except (pa.ArrowException, OSError) as error:
        raise IngestError(f"The Parquet file cannot be read ({str(error)[:200]}). Write it again.") from error


def _table(file: pyarrow.parquet.ParquetFile, context: ReadContext) -> Table:
    fields = [field for field in file.schema_arrow if not pa.types.is_nested(field.type)]
    for field in file.schema_arrow:
        if field not in fields:
            context.leave_out_column(field.name, "it holds lists or records")
    check_limit(len(fields), context.limits, "max_columns", "columns")
    check_limit(file.metadata.num_rows * len(fields), context.limits, "max_cells", "cells")
    parts: dict[str, list[TextColumn]] = {field.name: [] for field in fields}
    expanded = 0
    for batch in file.iter_batches(262_144, columns=list(parts), use_threads=False):
        for name, values in zip(batch.column_names, batch.columns, strict=True):
            values = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
            expanded += values.nbytes
            check_limit(expanded, context.limits, "max_expanded_bytes", "bytes after decompression")
            cells = compact_column(values)
            parts[name].append(TextColumn(cells.texts.fill_null(""), cells.codes))  # only JSON's null clears a value
    zones = [field.type.tz for field in fields if pa.types.is_timestamp(field.type) and field.type.tz]
    columns = {name: concatenate(blocks) for name, blocks in parts.items()}
    return Table(SourceInfo("parquet", timezone=next(iter(zones), None)), columns)
