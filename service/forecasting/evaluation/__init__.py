"""Backtests, and the track record of issued forecasts."""
