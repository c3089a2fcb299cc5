"""Bytes in any usual encoding -> UTF-8."""

import codecs
import re
from collections import deque

import charset_normalizer

from tempocast.service.ingest.context import Context
from tempocast.service.ingest.errors import IngestError, quoted
from tempocast.service.ingest.payload import Payload, chunks, opened, spooled

# From a few words the detector takes "£" and "März" for Shift_JIS, so that is offered only for what looks Japanese:
# two kana or common kanji in a row, or one of 年, 月, 日 and 円.
_JAPANESE = re.compile(rb"(?:[\x81-\x98][@-\xfc]){2}|[\xa6-\xdf]{4}|\x94N|\x8c\x8e|\x93\xfa|\x89~")
_SAMPLE_BYTES = 32_768


def as_utf8(payload: Payload, context: Context) -> tuple[Payload, str]:
    """The text as UTF-8, and the encoding that it came in."""
    if not (context.given.encoding or (sample := _sample(payload))):
        return payload, "utf-8"
    encoding = context.given.encoding or _detected(sample, context)
    try:
        "".encode(encoding)  # refuses codecs that are not text encodings
        encoding = codecs.lookup(encoding).name
        texts = codecs.iterdecode(chunks(opened(payload)), encoding)
        if encoding == "utf-8":
            deque(texts, maxlen=0)  # only to find a bad byte
        return payload if encoding == "utf-8" else spooled(map(str.encode, texts), context), encoding
    except (LookupError, UnicodeError) as error:
        message = f"The file cannot be read as {quoted([encoding])} ({error}). Save it as UTF-8, or give its encoding."
        raise IngestError(message, option="encoding") from error


def _detected(sample: bytes, context: Context) -> str:
    legacy = context.options.encoding or ("cp932" if _JAPANESE.search(sample) else "cp1252")
    matches = charset_normalizer.from_bytes(sample, cp_isolation=["utf_8", "utf_16", "utf_32", legacy], threshold=100)
    # Its ranking is made for prose: in a column of prices it prefers "Â£" to "£". Bytes are not valid UTF-8 by chance.
    match = next((match for match in matches if match.encoding == "utf_8"), matches.best())
    return match.encoding if match else legacy


def _sample(payload: Payload) -> bytes:
    """From the first byte beyond ASCII, which may lie a million rows down, to the end of a character."""
    file = opened(payload)
    chunk = next((chunk for chunk in chunks(file) if not chunk.isascii()), b"")
    rest = chunk.lstrip(bytes(range(128))) + file.read(_SAMPLE_BYTES)
    whole = re.match(rb"(?:..)*.[\0-?]", rest[:_SAMPLE_BYTES], re.DOTALL) if len(rest) > _SAMPLE_BYTES else None
    return whole[0] if whole else rest
