"""Bytes in any usual encoding -> UTF-8."""

import codecs
from contextlib import ExitStack

import charset_normalizer

from tempocast.service.ingest.context import Context
from tempocast.service.ingest.errors import IngestError, quoted
from tempocast.service.ingest.payload import Payload, chunks, opened, spooled

LIKELY_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp932"]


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
            return spooled(parts, context, scratch), encoding
    except (LookupError, UnicodeError) as error:
        message = f"The file cannot be read as {quoted([encoding])} ({error}). Save it as UTF-8, or give its encoding."
        raise IngestError(message, option="encoding") from error


def _detected(sample: bytes, context: Context) -> str:
    stored = context.options.encoding
    likely = ["utf_8", "utf_16", stored] if stored else LIKELY_ENCODINGS
    match = charset_normalizer.from_bytes(sample, cp_isolation=likely, threshold=1.0, preemptive_behaviour=False).best()
    if match is None:
        raise IngestError(
            "The file is neither text in UTF-8, UTF-16, cp1252 or Shift_JIS, nor a workbook or Parquet. "
            "Save it as one of these, or give its encoding.",
            option="encoding",
        )
    return match.encoding


def _telling_lines(payload: Payload) -> bytes:
    """Lines beyond ASCII. The detector looks at little, and one accent may lie a million rows down."""
    with opened(payload) as file:
        earlier = b""
        for chunk in chunks(file):
            if b"\0" in chunk[:4096] and not earlier:
                return chunk[:4096]
            if not chunk.isascii():
                lines = (earlier[-1000:] + chunk + file.readline(65_536)).splitlines()
                return b"\n".join([line for line in lines if not line.isascii()][:200])
            earlier = chunk
    return b""
