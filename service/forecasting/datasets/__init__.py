"""Uploading, appending to, describing and deleting datasets, and undoing their writes."""
