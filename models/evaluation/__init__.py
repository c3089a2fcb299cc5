"""Metrics, backtests, the gate between two versions, comparisons and lag sensitivity."""
