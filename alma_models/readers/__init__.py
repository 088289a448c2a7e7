"""Files, tables and public data sets into records. `reading` shows the whole path."""
