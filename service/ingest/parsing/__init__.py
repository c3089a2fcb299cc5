"""Parsing numbers and times."""
