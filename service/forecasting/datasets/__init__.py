"""Uploading, appending to, describing and deleting datasets."""
