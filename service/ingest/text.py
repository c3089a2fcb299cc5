"""Bytes in any usual encoding -> UTF-8."""

import codecs
import re
from collections import deque
from contextlib import ExitStack
from itertools import islice

import charset_normalizer

from tempocast.service.ingest.context import Context
from tempocast.service.ingest.errors import IngestError, quoted
from tempocast.service.ingest.payload import Payload, chunks, opened, spooled

# From a few words the detector takes "£" and "März" for Shift_JIS, so that is offered only for what looks Japanese:
# two kana or common kanji in a row, or one of 年, 月, 日 and 円.
_JAPANESE = re.compile(rb"(?:[\x81-\x98][@-\xfc]){2}|[\xa6-\xdf]{4}|\x94N|\x8c\x8e|\x93\xfa|\x89~")


def as_utf8(payload: Payload, context: Context, scratch: ExitStack) -> tuple[Payload, str]:
    """The text as UTF-8, and the encoding that it came in."""
    sample = _telling_lines(payload)
    if not sample:
        return payload, "utf-8"
    encoding = context.given.encoding or _detected(sample, context)
    try:
        "".encode(encoding)  # refuses codecs that are not text encodings
        encoding = codecs.lookup(encoding).name
        with opened(payload) as file:
            parts = (text.encode() for text in codecs.iterdecode(chunks(file), encoding))
            if encoding == "utf-8":
                deque(parts, maxlen=0)  # only to find a bad byte
                return payload, encoding
            return spooled(parts, context, scratch), encoding
    except (LookupError, UnicodeError) as error:
        message = f"The file cannot be read as {quoted([encoding])} ({error}). Save it as UTF-8, or give its encoding."
        raise IngestError(message, option="encoding") from error


def _detected(sample: bytes, context: Context) -> str:
    legacy = context.options.encoding or ("cp932" if _JAPANESE.search(sample) else "cp1252")

    likely = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"] if _is_wide(sample) else ["utf_8", legacy]
    matches = charset_normalizer.from_bytes(sample, cp_isolation=likely, threshold=100, preemptive_behaviour=False)
    # Bytes are not valid UTF-8 by chance, however odd the text looks.
    match = next((match for match in matches if match.encoding == "utf_8"), matches.best())
    if match is None:
        raise IngestError(
            "The file is neither text in UTF-8, UTF-16, cp1252 or Shift_JIS, nor a workbook or Parquet. "
            "Save it as one of these, or give its encoding.",
            option="encoding",
        )
    return match.encoding


def _is_wide(sample: bytes) -> bool:
    return sample.count(0) * 8 > len(sample) or sample.startswith((codecs.BOM_LE, codecs.BOM_BE))


def _telling_lines(payload: Payload) -> bytes:
    """Lines beyond ASCII. The detector looks at little, and one accent may lie a million rows down."""
    with opened(payload) as file:
        earlier = b""
        for chunk in chunks(file):
            if not earlier and _is_wide(chunk[:4096]):
                return chunk[:4096]
            if not chunk.isascii():
                lines = (earlier[-1000:] + chunk + file.readline(65_536)).splitlines()
                return b"\n".join(islice((line for line in lines if not line.isascii()), 50))
            earlier = chunk
    return b""
