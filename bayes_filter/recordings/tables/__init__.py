"""CSV files, as loggers and spreadsheets leave them. `readings` takes one through these stages:

1. Rows: `text` decodes the file, `layout` finds its header and separator, `parsing` calls pandas,
   and `stray_rows` finds the rows that are no data. `table` and `long_table` hold the result.
2. Numbers: `decimals` reads a cell, and `cells` a column.
3. Time: `time_columns` finds it, `times` reads it with `time_units` and `dates`, and `time_order`
   and `timeline` sort the rows into runs.
4. Steps: `in_steps`.
"""
