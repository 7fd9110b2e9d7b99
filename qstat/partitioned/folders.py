"""A folder of Parquet files as a Dask DataFrame, and back, with every column's type kept."""

import json
import os
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from qstat.atomic import draft_of
from qstat.errors import InputError, QstatError, QstatWarning, require
from qstat.partitioned.survey import Survey
from qstat.partitioned.tasks import dd, delayed, merged, shared
from qstat.tables.files.parquet import NANOSECOND_YEARS

pa = require("pyarrow", "dask")
datasets = require("pyarrow.dataset", "dask")
parquet = require("pyarrow.parquet", "dask")

_CELLS_A_PARTITION = 2_000_000


@dataclass(frozen=True)
class Folder:
    """Dask's own reader takes the first file's columns and types for all, which can lose data."""

    table: Any
    schema: Any  # Arrow's, with room for every file
    n_rows: int

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        try:
            dataset = _open(Path(path).resolve())
            # Dask writes part.9 and then part.10, which sort the other way round as text.
            files = sorted(dataset.get_fragments(), key=lambda file: _counting_order(file.path))
            schemas = [dataset.schema, *(file.physical_schema for file in files)]
            schema = pa.unify_schemas(schemas, promote_options="permissive")
        except pa.ArrowException as error:
            raise InputError(f"Cannot read {path} as one table of Parquet files: {error}") from None
        pieces = [piece for file in files for piece in _pieces(file, len(schema))]
        if not pieces:
            raise InputError(f"The folder {path} holds no Parquet file with rows.")
        parts = [delayed(_read_piece)(piece, schema) for piece in pieces]
        meta = dd.utils.clear_known_categories(_to_pandas(schema.empty_table()))
        with require("dask", "dask").config.set({"dataframe.convert-string": False}):
            table = dd.from_delayed(parts, meta, verify_meta=False)
        return cls(table, schema, sum(file.metadata.num_rows for file in files))

    def survey(self) -> Survey:
        return Survey.of(self.table.to_delayed())

    def write(self, filled: Any, path: str | os.PathLike[str]) -> pd.Series:
        """Write a new folder, whole or not at all. Returns the number of blanks left in each column."""
        check_output(path)
        target, parts, schema = Path(path).resolve(), filled.to_delayed(), shared(self._schema_of(filled))
        with draft_of(target) as draft:
            draft.mkdir()
            # Padded numbers keep the order of the rows for any reader that sorts by name.
            files = [draft / f"part-{n:0{len(str(len(parts)))}}.parquet" for n in range(len(parts))]
            written = [
                delayed(_write_part)(part, schema, file) for part, file in zip(parts, files, strict=True)
            ]
            left = merged(sum, written)
            n_written = sum(parquet.read_metadata(file).num_rows for file in files)
            if n_written != self.n_rows:
                raise QstatError(
                    f"Only {n_written:,} of {self.n_rows:,} rows arrived, so {path} was not made."
                )
            draft.rename(target)
        return left

    def _schema_of(self, filled: Any) -> Any:
        """The input's, except where a saved model's fills needed another type."""
        example = dd.utils.meta_nonempty(dd.utils.make_meta(filled))
        changed = example.loc[:, example.dtypes != self.table.dtypes]
        needed, schema = pa.Schema.from_pandas(changed, preserve_index=False), self.schema
        for field in needed:
            schema = schema.set(schema.get_field_index(field.name), field)
        if notes := schema.pandas_metadata:  # They tell pandas each column's type, and which is the index.
            notes["columns"] = [note for note in notes["columns"] if note["name"] not in needed.names]
            schema = schema.with_metadata({**schema.metadata, b"pandas": json.dumps(notes)})
        return schema


def check_output(path: str | os.PathLike[str]) -> None:
    target = Path(path).resolve()
    if target.exists():
        raise InputError(f"Cannot write the folder {path}: it exists. Remove it, or choose another name.")
    if target.suffix.lower() in (".csv", ".tsv", ".xlsx"):
        raise InputError(
            f"A Parquet folder is filled into a new Parquet folder, so {path} cannot be written."
        )


def _open(folder: Path) -> Any:
    """Arrow would read a folder site=007 as the number 7, so such a column is declared as text."""
    form = _parquet_format(folder)
    dataset = datasets.dataset(folder, format=form, partitioning="hive")
    names = {name for file in dataset.files for name in Path(file).relative_to(folder).parent.parts}
    padded = {name.partition("=")[0] for name in names if re.fullmatch(r"[^=]+=0\w+", name)}
    if not padded:
        return dataset
    keys = [key.with_type(pa.string()) if key.name in padded else key for key in dataset.partitioning.schema]
    layout = datasets.partitioning(pa.schema(keys), flavor="hive")
    return datasets.dataset(folder, format=form, partitioning=layout)


def _parquet_format(folder: Path) -> Any:
    """Arrow reads old INT96 times in nanoseconds, in which a date such as 9999-12-31 wraps round to another."""
    coarse = datasets.ParquetFileFormat(coerce_int96_timestamp_unit="us")
    for file in datasets.dataset(folder, format=coarse).get_fragments():
        old = [leaf.path for leaf in file.metadata.schema if leaf.physical_type == "INT96"]
        names = [name for name in old if name in file.physical_schema.names]
        for batch in file.to_batches(columns=names) if names else ():
            for name, column in zip(names, batch.columns, strict=True):
                micro = column.drop_null().cast("int64").to_numpy()
                if ((micro < NANOSECOND_YEARS[0]) | (micro >= NANOSECOND_YEARS[1])).any():
                    reason = f"Column {name!r} has years before 1678 or after 2261"
                    warnings.warn(
                        f"{reason}, so old-style times are read to the microsecond.", QstatWarning, 2
                    )
                    return coarse
    return "parquet"


def _counting_order(name: str) -> list[Any]:
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", name))]


def _pieces(file: Any, n_columns: int) -> Iterator[Any]:
    """Runs of row groups, each about the size of a partition."""
    run, n_rows = [], 0
    for group in file.row_groups:
        run.append(group.id)
        n_rows += group.num_rows
        if n_rows * n_columns >= _CELLS_A_PARTITION:
            yield file.subset(row_group_ids=run)
            run, n_rows = [], 0
    if n_rows:
        yield file.subset(row_group_ids=run)


def _pandas_type(kind: Any) -> Any:
    """Arrow's types hold blanks in integers, and survive the way back. None leaves the choice to Arrow."""
    plain = pa.types.is_floating(kind) or pa.types.is_dictionary(kind) or pa.types.is_null(kind)
    return None if plain else pd.ArrowDtype(kind)


def _to_pandas(table: Any) -> pd.DataFrame:
    return table.to_pandas(types_mapper=_pandas_type, use_threads=False)


def _read_piece(piece: Any, schema: Any) -> pd.DataFrame:
    return _to_pandas(piece.to_table(schema=schema, use_threads=False))


def _write_part(part: pd.DataFrame, schema: Any, file: Path) -> pd.Series:
    if not file.parent.is_dir():
        raise QstatError(f"A worker cannot reach {file.parent}. Workers must share this machine's folders.")
    table = pa.Table.from_pandas(part, schema, nthreads=1)
    parquet.write_table(table.replace_schema_metadata(schema.metadata), file)
    return part.isna().sum()
