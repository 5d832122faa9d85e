"""CSV files, as loggers and spreadsheets leave them."""
