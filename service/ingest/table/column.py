"""A column of text, optionally dictionary-encoded so that a repeated text is stored and parsed once."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tempocast.service.ingest.table.codes import Codes, Mask, narrow_codes, renumber, spaced_indices

_ZONED_RANGE = np.array(["0002", "9998"], "datetime64[s]")  # a zone's rules cannot be asked beyond Python's years
Scalar = TypeVar("Scalar", bound=np.generic)


@dataclass
class TextColumn:
    """One column: row i holds `texts[codes[i]]`, or `texts[i]` without codes. A null is JSON's null."""

    texts: pa.ChunkedArray
    codes: Codes | None = None
    # Python 3.11's cached_property has one lock for all instances, with which a large upload would stall the others.
    _distinct: tuple[pa.Array, Codes] | None = field(default=None, init=False)

    @classmethod
    def of(cls, texts: Iterable[str | None] | pa.Array | pa.ChunkedArray) -> "TextColumn":
        return cls(texts if isinstance(texts, pa.ChunkedArray) else pa.chunked_array([texts], pa.string()))

    def __len__(self) -> int:
        return len(self.texts if self.codes is None else self.codes)

    @property
    def distinct(self) -> tuple[pa.Array, Codes]:
        """The distinct trimmed texts, and each row's index into them."""
        if self._distinct:
            return self._distinct
        texts, codes = _dictionary_encode(self.texts.fill_null(""))
        trimmed = pc.utf8_trim_whitespace(texts)
        if pc.all(pc.string_is_ascii(trimmed)).as_py() is False:
            trimmed = pa.array(map(normalise_unicode, trimmed.to_pylist()), pa.string())
        if not trimmed.equals(texts):
            texts, merged = _dictionary_encode(pa.chunked_array([trimmed]))
            codes = merged[codes]
        self._distinct = texts, self.per_row(codes)
        return self._distinct

    def nearly_distinct(self) -> tuple[pa.Array, Codes]:
        """Like `distinct`, but may keep a few repeats: the times of one long series are slow to hash, for no gain."""
        if self.codes is None and len(self) > 50_000 and len(self.texts[:20_000].unique()) > 19_900:
            texts = pc.ascii_trim_whitespace(self.texts.fill_null("")).combine_chunks()
            probe = texts.take(np.random.default_rng(0).choice(len(self), int(20 * len(self) ** 0.5), replace=False))
            if len(probe.unique()) > len(probe) - 5 and pc.all(pc.string_is_ascii(texts)).as_py():
                return texts, np.arange(len(texts), dtype=np.int32)
        return self.distinct

    @property
    def filled(self) -> Mask:
        """Which rows are not blank."""
        lengths = pc.binary_length(pc.utf8_trim_whitespace(self.texts)).fill_null(0)
        return self.per_row(lengths.to_numpy() > 0)

    def per_row(self, per_text: NDArray[Scalar]) -> NDArray[Scalar]:
        """Expand an array with an entry for each text into one with an entry for each row."""
        return per_text if self.codes is None else per_text[self.codes]

    def at(self, rows: Sequence[int] | Codes) -> list[str]:
        """The trimmed texts of these rows."""
        indices: Codes = np.asarray(rows, dtype=np.int64)
        if self.codes is not None:  # rows share one copy of their text, which may be long
            indices, places = np.unique(self.codes[indices], return_inverse=True)
            return list(map(TextColumn(self.texts).at(indices).__getitem__, places.tolist()))
        # Taking from many chunks joins them first, which a few rows are not worth.
        few = self.texts.num_chunks > 1 and len(indices) < 1000
        texts = [self.texts[i].as_py() for i in indices.tolist()] if few else self.texts.take(indices).to_pylist()
        return [(text or "").strip() for text in texts]

    def sample(self, size: int = 200) -> list[str]:
        """Texts that are not blank, from all over the column."""
        texts = self.at(spaced_indices(len(self), size))
        if texts.count("") * 2 > len(texts):
            filled = np.flatnonzero(self.filled)
            texts = self.at(filled[spaced_indices(len(filled), size)])
        return [text for text in texts if text]

    def select(self, rows: slice | Mask) -> "TextColumn":
        if self.codes is None:
            return TextColumn(self.texts[rows] if isinstance(rows, slice) else self.texts.filter(rows))
        codes, used = renumber(self.codes[rows], len(self.texts))
        return TextColumn(self.texts if used.all() else self.texts.filter(used), codes)


def concatenate(parts: Sequence[TextColumn]) -> TextColumn:
    """One column with the rows of all parts, in order."""
    texts = pa.chunked_array([chunk for part in parts for chunk in part.texts.chunks], pa.string())
    if all(part.codes is None for part in parts):
        return TextColumn(texts)
    distinct, codes = _dictionary_encode(texts)
    per_part = np.split(codes, np.cumsum([len(part.texts) for part in parts[:-1]], dtype=int))
    rows = [part.per_row(own) for part, own in zip(parts, per_part, strict=True)]
    return TextColumn(pa.chunked_array([distinct]), np.concatenate(rows))


def compact_column(values: pa.Array) -> TextColumn:
    """One block of a column as text, with codes where its values repeat enough to save memory."""
    probe = values[:65_536]
    if len(values) < 1000 or pc.count_distinct(probe).as_py() > 0.6 * len(probe):
        return TextColumn.of(_as_text(values))
    encoded = values.dictionary_encode(null_encoding="encode")
    codes = narrow_codes(encoded.indices.to_numpy(), len(encoded.dictionary))
    return TextColumn(pa.chunked_array([_as_text(encoded.dictionary)]), codes)


def _as_text(values: pa.Array) -> pa.Array:
    if not (pa.types.is_timestamp(values.type) and values.type.tz):
        return values.cast(pa.string())
    # Arrow reads only the system's zone files, which may lack this zone. pandas also reads the tzdata package.
    zone, utc = values.type.tz, values.cast(pa.timestamp(values.type.unit))
    instants = pd.DatetimeIndex(utc.fill_null(0).to_numpy().astype("datetime64[s]").clip(*_ZONED_RANGE))
    try:
        wall = instants.tz_localize("UTC").tz_convert(zone).tz_localize(None)
    except (KeyError, ValueError) as error:
        raise pa.ArrowInvalid(f"{zone!r} is not a time zone") from error
    offsets = pa.array((wall - instants).to_numpy())
    seconds = offsets.cast(pa.int64()).dictionary_encode()
    suffixes = [
        "Z" if zone == "UTC" else f"{'-' if each < 0 else '+'}{abs(each) // 3600:02}{abs(each) // 60 % 60:02}"
        for each in seconds.dictionary.to_pylist()
    ]
    texts = pc.add(utc, offsets).cast(pa.string())
    return pc.binary_join_element_wise(texts, pa.array(suffixes, pa.string()).take(seconds.indices), "")


def normalise_unicode(text: str) -> str:
    """Unicode NFC with ordinary spaces, so that texts which look the same are equal."""
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ")


def _dictionary_encode(texts: pa.ChunkedArray) -> tuple[pa.Array, Codes]:
    chunks = texts.dictionary_encode(null_encoding="encode").chunks
    if not chunks:
        return pa.array([], pa.string()), np.zeros(0, np.uint8)
    distinct = chunks[-1].dictionary
    return distinct, np.concatenate([narrow_codes(chunk.indices.to_numpy(), len(distinct)) for chunk in chunks])
