"""Training, from a panel and settings to a calibrated forecaster. It starts in `train`."""
