"""Tables in files. A filled table is written back as the same file, with its blanks filled."""

from qstat.tables.files.formats import check_output
from qstat.tables.files.reading import read_table
from qstat.tables.files.table_file import TableFile, write_table

__all__ = ["TableFile", "check_output", "read_table", "write_table"]
