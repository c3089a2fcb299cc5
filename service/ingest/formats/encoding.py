"""Bytes in any usual encoding -> UTF-8."""

import codecs
from collections import deque

from bs4 import UnicodeDammit

from tempocast.service.errors import quoted
from tempocast.service.ingest.context import Context
from tempocast.service.ingest.errors import IngestError
from tempocast.service.ingest.formats.archives import Payload, chunks, opened, spooled


def as_utf8(payload: Payload, context: Context) -> tuple[Payload, str]:
    """The text as UTF-8, and the encoding that it came in.

    That is the first which fits. From a table's few words, statistical detectors take "Orléans" and "£" for Japanese.
    """
    if not (context.given.encoding or (sample := _sample(payload))):
        return payload, "utf-8"
    own = context.options.encoding or (context.extended and context.extended.encoding)
    likely = ["utf-8", own or "cp1252", "cp932"]
    encoding = context.given.encoding or UnicodeDammit(sample, user_encodings=likely).original_encoding or ""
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


def _sample(payload: Payload) -> bytes:
    """The first lines that go beyond ASCII, which may lie a million rows down."""
    file = opened(payload)
    blocks = (chunk + file.readline().rstrip(b"\n") for chunk in chunks(file))
    return next((block for block in blocks if not block.isascii()), b"")
