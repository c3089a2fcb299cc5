"""Grouping texts by digit pattern: the text with a 9 for each digit, such as "$9,999.99" or "99 Jan 9999".

A column has few patterns. Regular expressions see each one once, and NumPy reads the digits of all its texts together.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tempocast.service.ingest.table.codes import Codes, narrow_codes

_NINES = bytes.maketrans(b"0123456789", b"9" * 10)
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}


@dataclass(frozen=True)
class PatternGroup:
    """The texts that share one digit pattern."""

    pattern: str
    rows: NDArray[np.intp]
    matrix: NDArray[np.uint8]  # (text, byte)

    def bytes_of(self, start: int, stop: int) -> NDArray[np.uint8]:
        """Each text's bytes at the pattern's characters [start, stop)."""
        return self.matrix[:, len(self.pattern[:start].encode()) : len(self.pattern[:stop].encode())]

    def integers(self, start: int, stop: int) -> NDArray[np.int64]:
        values: Codes = np.zeros(len(self.rows), np.int64 if stop - start > 4 else np.uint16)
        for digit in self.bytes_of(start, stop).T:
            values *= 10
            values += digit - ord("0")
        return values.astype(np.int64, copy=False)


def digit_pattern(text: str) -> str:
    text = text if text.isascii() else text.translate(_FULL_WIDTH)
    return text.encode(errors="replace").translate(_NINES).decode()


def group_by_pattern(texts: pa.Array, first_row: int = 0) -> Iterator[PatternGroup]:
    """Groups in the order of their first texts."""
    if not len(texts):
        return
    content = _content(texts).tobytes()
    if b"\xef" in content and b"\xef\xbc" in content:  # how full-width digits begin
        texts = pa.array([text.translate(_FULL_WIDTH) for text in texts.to_pylist()], pa.string())
        content = _content(texts).tobytes()
    offsets = _offsets(texts)
    nines = pa.py_buffer(offsets - offsets[0]), pa.py_buffer(content.translate(_NINES))
    patterns = pc.dictionary_encode(pa.StringArray.from_buffers(len(texts), *nines))
    codes = narrow_codes(patterns.indices.to_numpy(), len(patterns.dictionary))
    order = np.argsort(codes, kind="stable")
    matrix = _content(texts.take(order) if len(patterns.dictionary) > 1 else texts)
    order += first_row
    row = byte = 0
    for pattern, count in zip(patterns.dictionary.to_pylist(), np.bincount(codes).tolist(), strict=True):
        width = len(pattern.encode())
        yield PatternGroup(pattern, order[row : row + count], matrix[byte : byte + count * width].reshape(count, width))
        row, byte = row + count, byte + count * width


def _offsets(texts: pa.Array) -> NDArray[np.int32]:
    return np.frombuffer(texts.buffers()[1], np.int32)[texts.offset : texts.offset + len(texts) + 1]


def _content(texts: pa.Array) -> NDArray[np.uint8]:
    return np.frombuffer(texts.buffers()[2], np.uint8)[slice(*_offsets(texts)[[0, -1]])]
