"""File formats, from bytes to cells of text."""
