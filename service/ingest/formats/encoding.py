"""Decoding text files to UTF-8."""

import codecs
from collections import deque

from bs4 import UnicodeDammit

from tempocast.service.errors import quoted
from tempocast.service.ingest.context import ReadContext
from tempocast.service.ingest.errors import IngestError
from tempocast.service.ingest.formats.archives import Payload, as_file, read_chunks, spool


def as_utf8(payload: Payload, context: ReadContext) -> tuple[Payload, str]:
    """The text as UTF-8, and its original encoding, which is the first likely one that fits.

    Statistical detectors see too few words in a table: they take "Orléans" and "£" for Japanese.
    """
    if not (context.given.encoding or (sample := _sample(payload))):
        return payload, "utf-8"
    own = context.options.encoding or (context.append_to and context.append_to.encoding)
    likely = ["utf-8", own or "cp1252", "cp932"]
    encoding = context.given.encoding or UnicodeDammit(sample, user_encodings=likely).original_encoding or ""
    try:
        "".encode(encoding)  # refuses codecs that are not text encodings
        encoding = codecs.lookup(encoding).name
        texts = codecs.iterdecode(read_chunks(as_file(payload)), encoding)
        if encoding == "utf-8":
            deque(texts, maxlen=0)  # only to find a bad byte
        return payload if encoding == "utf-8" else spool(map(str.encode, texts), context), encoding
    except (LookupError, UnicodeError) as error:
        message = f"The file cannot be read as {quoted([encoding])} ({error}). Save it as UTF-8, or give its encoding."
        raise IngestError(message, option="encoding") from error


def _sample(payload: Payload) -> bytes:
    """The first lines that go beyond ASCII, which may lie a million rows down."""
    file = as_file(payload)
    blocks = (chunk + file.readline().rstrip(b"\n") for chunk in read_chunks(file))
    return next((block for block in blocks if not block.isascii()), b"")
