"""Measuring an xlsx workbook before it is opened.

Calamine allocates the whole rectangle up to the farthest cell, copies a shared string into every cell that uses it,
and ends the process if it runs out of memory.
"""

import re
import zipfile
from collections import Counter
from collections.abc import Iterable
from typing import IO
from xml.etree import ElementTree

from tempocast.service.ingest.budget import CELL_BYTES, OBJECT_BYTES
from tempocast.service.ingest.context import ReadContext
from tempocast.service.ingest.errors import IngestError, check_limit
from tempocast.service.ingest.formats.archives import Payload, as_file, read_chunks

_ADDRESS = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{0,9})(\d{1,18})([^<>/]{0,99}/>)?""")  # the last marks an empty cell
_ROW_OR_BARE_CELL = re.compile(rb"[<:](?:(row)|c(?!\s(?:[^<>]{0,999}\s)?r\s*=))[\s/>]")
_SHARED_STRING = re.compile(rb't="s"(?: s="\d+")?><v>(\d{1,9})</v></c>')
_COPIES = 4  # of a cell's text, between Calamine, Python and Arrow


def check_workbook_size(payload: Payload, context: ReadContext) -> None:
    with zipfile.ZipFile(as_file(payload)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise IngestError("This kind of workbook is not read. Save it as xlsx or CSV.")
        total = sum(info.file_size for info in archive.infolist())
        for limit in ("max_expanded_bytes", "max_document_bytes"):
            check_limit(total, context.limits, limit, "bytes in the workbook after decompression")
        context.budget.charge(total, "its content after decompression")
        lengths: list[int] = []
        for info in archive.infolist():
            if info.filename.lower().endswith("sharedstrings.xml"):
                with archive.open(info) as member:
                    lengths += _string_lengths(member, context)
        longest = max(lengths, default=0)
        for info in archive.infolist():
            with archive.open(info) as member:
                scan = _SheetScan(read_chunks(member))
            check_sheet_size(*scan.extent, 0, context)
            check_sheet_size(*scan.filled_extent, OBJECT_BYTES // 2, context)
            known = {index: count for index, count in scan.strings.items() if index < len(lengths)}
            text = sum(lengths[index] * count for index, count in known.items())
            text += longest * (scan.string_cells - sum(known.values()))
            context.budget.charge(text * _COPIES, "the texts that its cells repeat")


def check_sheet_size(height: int, width: int, cell_bytes: int, context: ReadContext) -> None:
    what = f"a sheet that spans {height:,} rows and {width:,} columns (is a cell astray?)"
    check_limit(height * width * CELL_BYTES, context.limits, "max_document_bytes", f"bytes for {what}")
    context.budget.charge(height * width * cell_bytes, what)


def _string_lengths(member: IO[bytes], context: ReadContext) -> list[int]:
    """The length of each shared string."""
    target = _StringLengths(context)
    parser = ElementTree.XMLParser(target=target)
    for chunk in read_chunks(member):
        parser.feed(chunk)
    return target.lengths


class _StringLengths:
    """A target for the XML parser, which builds no tree."""

    def __init__(self, context: ReadContext) -> None:
        self.context = context
        self.lengths: list[int] = []

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self.context.budget.charge(OBJECT_BYTES, "its shared strings")
        if tag.endswith("}si") or tag == "si":
            self.lengths.append(0)
        elif (declared := attributes.get("uniqueCount", "")).isdecimal():  # room for as many is reserved
            self.context.budget.charge(int(declared[:20]) * CELL_BYTES, "the shared strings that it declares")

    def data(self, text: str) -> None:
        if self.lengths:
            self.lengths[-1] += len(text)


class _SheetScan:
    """How far a sheet's cells reach, and how often they use each shared string."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self.extent = self.filled_extent = (0, 0)
        self.strings: Counter[int] = Counter()
        self.string_cells = 0  # also those whose string could not be told
        tail, rows, run, bare_width = b"", 0, 0, 0
        for chunk in chunks:
            self.strings.update(map(int, _SHARED_STRING.findall(chunk)))
            self.string_cells += chunk.count(b'"s"') + chunk.count(b"'s'")
            text = tail + chunk
            cut = text.rfind(b"<", -2000)  # a tag may go on in the next chunk
            text, tail = (text[:cut], text[cut:]) if cut >= 0 else (text, text[-64:])
            addresses = _ADDRESS.findall(text)
            filled = [address for address in addresses if address[0] and not address[2]]
            self.extent = _reach(self.extent, addresses)
            self.filled_extent = _reach(self.filled_extent, filled)
            for is_row in _ROW_OR_BARE_CELL.findall(text):  # a cell without an address follows the one before it
                rows, run = (rows + 1, 0) if is_row else (rows, run + 1)
                bare_width = max(bare_width, run)
        if bare_width:
            self.filled_extent = max(self.extent[0], rows), self.extent[1] + bare_width


def _reach(extent: tuple[int, int], addresses: list[tuple[bytes, bytes, bytes]]) -> tuple[int, int]:
    if not addresses:
        return extent
    columns, rows = {address[0] for address in addresses}, {address[1] for address in addresses}
    return max(extent[0], *map(int, rows)), max(extent[1], *map(_column_number, columns))


def _column_number(letters: bytes) -> int:
    return sum(26**place * (letter - ord("A") + 1) for place, letter in enumerate(reversed(letters.upper())))
