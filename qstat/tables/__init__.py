"""A user's table as a numeric matrix and back. Files are read and written by `qstat.tables.files`."""

from qstat.tables.coded import frame_from_codes, frame_to_codes
from qstat.tables.column import Column
from qstat.tables.roles import MAX_LEVELS
from qstat.tables.schema import MAX_COLUMNS, Schema

__all__ = ["MAX_COLUMNS", "MAX_LEVELS", "Column", "Schema", "frame_from_codes", "frame_to_codes"]
