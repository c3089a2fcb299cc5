"""Exponential smoothers, which give the network its features and its candidate forecasts."""
