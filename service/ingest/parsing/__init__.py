"""Parsing numbers and times from text, and inferring the types of cells."""
