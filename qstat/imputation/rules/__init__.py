"""Rules that fills obey: read from the options or found in the table, and held wherever a fill is written."""
