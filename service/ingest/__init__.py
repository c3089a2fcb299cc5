"""A user's bytes -> series on a calendar. `reading.py` calls the steps in this order.

bytes to cells      formats: payload, text, then delimited, workbook, parquet or documents
cells to a table    header, periods
rows with times     time_column, body, date_order, margins
the columns' parts  roles or recast, unassigned, identity, values
places in time      zones, frequency, grid, coverage

What one cell says is read in times and numbers, by the patterns of time_forms, number_forms and vocabulary.
"""
