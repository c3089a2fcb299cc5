"""The reader for Parquet files."""

from collections.abc import Iterator
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from tempocast.service.ingest.budget import CELL_BYTES
from tempocast.service.ingest.context import ReadContext
from tempocast.service.ingest.errors import IngestError, check_limit
from tempocast.service.ingest.formats.archives import Payload
from tempocast.service.ingest.table.column import TextColumn, compact_column, concatenate
from tempocast.service.ingest.table.table import SourceInfo, Table

_BATCH_ROWS = 262_144
_CODE_BYTES = 2  # of a cell in a column that repeats its values
_BATCH_BYTES = 256  # of one column's batch, however short
_DISCARDED_SHARE = 8  # repeats are decoded and dropped, which takes time but little memory


def read_parquet(payload: Payload, context: ReadContext) -> Table:
    try:
        return _table(payload, context)
    except (pa.ArrowException, OSError) as error:
        raise IngestError(f"The Parquet file cannot be read ({str(error)[:200]}). Write it again.") from error


def _table(payload: Payload, context: ReadContext) -> Table:
    file = pyarrow.parquet.ParquetFile(pa.BufferReader(payload))
    fields = []
    for field in file.schema_arrow:
        if pa.types.is_nested(getattr(field.type, "storage_type", field.type)):
            context.leave_out_column(field.name, "it holds lists or records")
        else:
            fields.append(field)
    rows = sum(file.metadata.row_group(group).num_rows for group in range(file.num_row_groups))
    check_limit(len(fields), context.limits, "max_columns", "columns")
    check_limit(rows * len(fields), context.limits, "max_cells", "cells")
    context.budget.charge(rows * (CELL_BYTES + len(fields) * _CODE_BYTES), f"its {rows:,} rows")
    parts: dict[str, list[TextColumn]] = {field.name: [] for field in fields}
    expanded = 0
    for block in _blocks(file, list(parts), _longest_row(payload, file, set(parts), context), context):
        for name, values in zip(block.column_names, block.columns, strict=True):
            expanded += values.nbytes
            check_limit(expanded, context.limits, "max_expanded_bytes", "bytes after decompression")
            cells = compact_column(values)
            context.budget.charge(cells.texts.nbytes, "the text of its cells")
            parts[name].append(TextColumn(cells.texts.fill_null(""), cells.codes))  # only JSON's null clears a value
    zones = [field.type.tz for field in fields if pa.types.is_timestamp(field.type) and field.type.tz]
    columns = {name: concatenate(blocks) for name, blocks in parts.items()}
    return Table(SourceInfo("parquet", timezone=next(iter(zones), None)), columns)


def _blocks(
    file: pyarrow.parquet.ParquetFile, names: list[str], row_bytes: int, context: ReadContext
) -> Iterator[pa.RecordBatch]:
    """The decoded rows, in batches that fit the budget whatever they hold. Those that turn out small are joined."""
    most_bytes = context.budget.left // 4  # a block is copied a few times
    batch_rows = min(max(most_bytes // max(row_bytes, 1), 1), _BATCH_ROWS)
    has_codes = any(pa.types.is_dictionary(field.type) for field in file.schema_arrow)
    held, rows, size = [], 0, 0
    for encoded in file.iter_batches(batch_rows, columns=names, use_threads=False):
        batch = pa.record_batch(list(map(_decoded, encoded.columns)), encoded.column_names) if has_codes else encoded
        batch_bytes = max(batch.get_total_buffer_size(), encoded.get_total_buffer_size())
        context.budget.charge(batch_bytes // _DISCARDED_SHARE + len(names) * _BATCH_BYTES, "the text of its cells")
        held.append(batch)
        rows, size = rows + len(batch), size + batch_bytes
        if rows * 4 >= _BATCH_ROWS or size * 2 >= most_bytes:
            yield pa.concat_batches(held) if len(held) > 1 else batch
            held, rows, size = [], 0, 0
    if held:
        yield pa.concat_batches(held)


def _decoded(values: pa.Array) -> pa.Array:
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


def _longest_row(payload: Payload, file: pyarrow.parquet.ParquetFile, names: set[str], context: ReadContext) -> int:
    """The bytes that one decoded row can take. A text that is stored once may stand in every row of a batch."""
    metadata, schema = file.metadata, file.schema
    leaves = {index: leaf for index in range(len(schema)) if (leaf := schema.column(index)).path in names}
    longest = {leaf.path: max(leaf.length or 0, CELL_BYTES) for leaf in leaves.values()}
    texts = [index for index, leaf in leaves.items() if leaf.physical_type == "BYTE_ARRAY"]
    encoded = pyarrow.parquet.ParquetFile(pa.BufferReader(payload), metadata=metadata, read_dictionary=texts)
    for group in range(metadata.num_row_groups):
        chunks = list(map(metadata.row_group(group).column, leaves))
        context.budget.charge(sum(chunk.total_uncompressed_size for chunk in chunks), "its pages after decompression")
        with_dictionary = []
        for chunk in (chunk for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"):
            name, encodings = chunk.path_in_schema, " ".join(chunk.encodings)
            if "DELTA_BYTE_ARRAY" in encodings or ("DELTA" in encodings and "DICTIONARY" in encodings):
                longest[name] = max(longest[name], chunk.total_uncompressed_size // 4)  # it shares prefixes
            elif "DICTIONARY" in encodings:
                with_dictionary.append(name)
        # The first row brings the whole dictionary.
        batches = encoded.iter_batches(1, [group], with_dictionary, use_threads=False) if with_dictionary else []
        for batch in islice(batches, 1):
            for name, values in zip(batch.column_names, batch.columns, strict=True):
                size = metadata.row_group(group).total_byte_size  # for a type that Arrow decodes regardless
                if pa.types.is_dictionary(values.type):
                    size = pc.max(pc.binary_length(values.dictionary)).as_py() or 0
                longest[name] = max(longest[name], size)
    context.budget.charge(row_bytes := sum(longest.values()), "one row")
    return int(row_bytes)
