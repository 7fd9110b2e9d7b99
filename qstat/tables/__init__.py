"""A user's table as a numeric matrix and back. Files are read and written by `qstat.tables.files`.

A reader tells of what a file declares through a pandas DataFrame's `attrs`, and leaves the codes in the cells:
`attrs["missing_codes"] = {column: [codes]}` and `attrs["value_labels"] = {column: {code: label}}`.
"""

from qstat.tables.carried import column_keys, column_times
from qstat.tables.coded import frame_from_codes
from qstat.tables.column import MAX_LEVELS, Column
from qstat.tables.encoding import Encoded, Limits
from qstat.tables.inference import MAX_COLUMNS
from qstat.tables.schema import Schema

__all__ = [
    "MAX_COLUMNS",
    "MAX_LEVELS",
    "Column",
    "Encoded",
    "Limits",
    "Schema",
    "column_keys",
    "column_times",
    "frame_from_codes",
]
