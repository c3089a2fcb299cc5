"""Reading an uploaded file into regular time series; `pipeline.py` runs the steps."""
