"""Forecasts from stored versions, and the scenarios, totals and tables made from them."""
