"""Protection against CSV formula injection: exports escape text that a spreadsheet would run, and uploads undo it."""

import re

import pyarrow as pa
import pyarrow.compute as pc

# A formula that has leading apostrophes already gets one more, so the reader can always take exactly one off.
_FORMULA = r"'*[=+\-@\t\r]"
_ESCAPE = re.compile(f"^'(?={_FORMULA})")


def escape_formulas(column: pa.Array) -> pa.Array:
    """Put an apostrophe before each text that starts like a formula."""
    if not pc.any(pc.match_substring_regex(column.unique(), f"^{_FORMULA}")).as_py():
        return column
    return pc.replace_substring_regex(column, f"^({_FORMULA})", r"'\1")


def unescape_formula(text: str) -> str:
    """Remove the apostrophe that `escape_formulas` adds."""
    return _ESCAPE.sub("", text) if text.startswith("'") else text
