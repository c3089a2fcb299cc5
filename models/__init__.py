"""The forecasting library: arrays in, arrays out."""
