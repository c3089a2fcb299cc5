"""The service around the forecasting library: HTTP, commands, use cases, storage and file reading."""
