"""Serves the models that were stored in format 1. It cannot train, and what it computes must never change."""
