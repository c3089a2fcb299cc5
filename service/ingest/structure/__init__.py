"""Where a table's header, data rows and periods are."""
