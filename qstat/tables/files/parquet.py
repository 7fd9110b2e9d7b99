"""Parquet files. The output is the Arrow table that was read, with only the filled cells replaced."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from qstat.errors import require
from qstat.tables.files.origin import Changes, Origin, warn

NANOSECOND_YEARS = np.array(["1678", "2262"], "M8[us]").view(np.int64)


class ParquetFile(Origin):
    def __init__(self, path: Path) -> None:
        self.pa, self.parquet = require("pyarrow", "files"), require("pyarrow.parquet", "files")
        try:
            self._read(path)
        except (self.pa.ArrowException, OSError) as error:
            raise ValueError(error) from error
        names = self.table.column_names
        if len(set(names)) < len(names):
            raise ValueError(f"two columns are both named {max(names, key=names.count)!r}")
        # pandas stores an index that has no name under such a one.
        shown = [name for name in names if not name.startswith("__index_level_")]
        super().__init__(
            pd.DataFrame({name: self._for_pandas(self.table[name]) for name in shown}, copy=False)
        )

    def _read(self, path: Path) -> None:
        with self.parquet.ParquetFile(path, coerce_int96_timestamp_unit="us") as file:
            self.table, leaves, metadata = file.read(), list(file.schema), file.metadata
        old = {leaf.path for leaf in leaves if leaf.physical_type == "INT96"}
        self.int96 = bool(old) and not any(leaf.logical_type.type == "TIMESTAMP" for leaf in leaves)
        codec = (
            metadata.row_group(0).column(0).compression if metadata.num_row_groups and leaves else "SNAPPY"
        )
        self.compression = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4"}.get(codec, codec)
        # INT96 has nanoseconds for any year, and Arrow only from 1678 to 2261.
        for name in old.intersection(self.table.column_names):
            fine, coarse = self.parquet.read_table(path, columns=[name])[0], self.table[name]
            nano, micro = (column.drop_null().cast("int64").to_numpy() for column in (fine, coarse))
            if ((NANOSECOND_YEARS[0] <= micro) & (micro < NANOSECOND_YEARS[1])).all():
                self.table = self._with(self.table, name, fine)
            elif (nano != micro * 1000).any():
                warn(f"Column {name!r} has years before 1678 or after 2261, so its nanoseconds are dropped.")

    def _for_pandas(self, column: Any) -> pd.Series:
        """Arrow's own types where pandas would change a value, as it does to integers beside a null."""
        kind, types = column.type, self.pa.types
        if types.is_boolean(kind) and column.null_count:
            return column.to_pandas().astype("boolean")
        tests = (types.is_floating, types.is_boolean, types.is_dictionary, types.is_null, types.is_duration)
        if str(kind) in ("string", "large_string", "string_view"):
            return column.cast(self.pa.large_string()).to_pandas()
        if (
            any(test(kind) for test in tests)
            or types.is_timestamp(kind)
            or (types.is_integer(kind) and not column.null_count)
        ):
            return column.to_pandas().rename(None)
        return pd.Series(pd.arrays.ArrowExtensionArray(column))

    def can_patch(self, suffix: str, changes: Changes) -> bool:
        return suffix == ".parquet"

    def patch(self, draft: Path, changes: Changes) -> None:
        table = self.table
        for name, fills in changes.cells.items():
            values = self.pa.array(fills, from_pandas=True)
            values = values.combine_chunks() if isinstance(values, self.pa.ChunkedArray) else values
            if name in self.frame:
                table = self._with(
                    table, name, self._filled(str(name), table[name], fills.index.to_numpy(), values)
                )
            else:
                table = table.append_column(str(name), values)
        self.parquet.write_table(
            table, draft, compression=self.compression, use_deprecated_int96_timestamps=self.int96
        )

    def _filled(self, name: str, column: Any, rows: np.ndarray, values: Any) -> Any:
        pa, kind = self.pa, column.type
        if pa.types.is_dictionary(values.type):
            values = values.dictionary_decode()
        if pa.types.is_dictionary(kind):
            levels = pa.concat_arrays([chunk.dictionary for chunk in column.chunks])
            filled = self._filled(name, column.cast(kind.value_type), rows, values).combine_chunks()
            levels = pa.concat_arrays([levels.cast(filled.type), filled.drop_null()]).unique()
            codes = require("pyarrow.compute", "files").index_in(filled, levels).cast(kind.index_type)
            return pa.DictionaryArray.from_arrays(codes, levels, ordered=kind.ordered)
        if str(kind) == "string_view":  # Arrow cannot take from these.
            return self._filled(name, column.cast(pa.large_string()), rows, values).cast(kind)
        try:
            values = values.cast(kind)
        except pa.ArrowException:
            # A saved model may fill 2.5 into a column that happens to be whole, or empty, in this file.
            warn(f"Column {name!r} is written as {values.type}, since {kind} cannot hold its fills.")
            column = column.cast(values.type)
        places = np.arange(len(column))
        places[rows] = len(column) + np.arange(len(rows))
        return pa.chunked_array([*column.chunks, values]).take(places)

    @staticmethod
    def _with(table: Any, name: Any, column: Any) -> Any:
        field = table.schema.field(name)
        return table.set_column(table.schema.get_field_index(name), field.with_type(column.type), column)


def write(draft: Path, table: pd.DataFrame) -> None:
    pa = require("pyarrow", "files")
    columns = {str(name): pa.array(column, from_pandas=True) for name, column in table.items()}
    require("pyarrow.parquet", "files").write_table(pa.table(columns), draft)
