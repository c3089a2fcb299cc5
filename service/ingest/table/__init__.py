"""The table of text columns that every file format is read into."""
