"""The table of text that every format becomes."""
