"""Choosing a model by its memory: plans, comparisons and lag sensitivity."""
