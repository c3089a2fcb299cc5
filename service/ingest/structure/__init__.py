"""Finding a table's header, time columns and data rows, and melting wide tables."""
