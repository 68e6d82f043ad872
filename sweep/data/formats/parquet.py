"""Parquet files, with the class names that Hugging Face records in them."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from filters.errors import InputError
from sweep.data.formats.table import Chunk, Table, chunk_rows
from sweep.data.labels import object_array, with_class_names
from sweep.data.reading import Array, read_errors


class ParquetTable(Table):
    """The rows of one Parquet file."""

    def __init__(self, path: Path) -> None:
        self.origin = str(path)
        with self._opened() as file:
            self._schema = file.schema_arrow
            self._metadata = json.loads((self._schema.metadata or {}).get(b"huggingface", "{}"))
            super().__init__(str(path), self._schema.names, file.metadata.num_rows)

    def first(self, column: int) -> object:
        kind = self._schema.field(column).type
        has_bytes = pa.types.is_struct(kind) and kind.get_field_index("bytes") >= 0
        if has_bytes or kind in (pa.binary(), pa.large_binary(), pa.binary_view()):
            return b""
        if not self.count or pa.types.is_primitive(kind):
            return None
        with self._opened() as file:
            return next(file.iter_batches(1, columns=[self.names[column]])).column(0)[0].as_py()

    def labels(self, column: int, cells: list[Any]) -> Array:
        with suppress(KeyError, TypeError):
            feature = self._metadata["info"]["features"][self.names[column]]
            return with_class_names(cells, feature["names"])
        return object_array(cells)

    def chunks(self, numbers: Sequence[int], cells: Sequence[int]) -> Iterator[Chunk]:
        for kind in {self._schema.field(at).type for at in numbers}:
            if not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or kind == pa.bool_()):
                raise InputError(
                    f"{self.origin} has pixel columns of type {kind}. Expected numbers."
                )
        wanted = list(dict.fromkeys(self.names[at] for at in (*numbers, *cells)))
        start = 0
        with self._opened() as file:
            rows = 2 * chunk_rows(len(numbers))
            for batch in file.iter_batches(rows, columns=wanted, use_threads=False):
                columns = [batch[self.names[at]].to_numpy(zero_copy_only=False) for at in numbers]
                yield Chunk(
                    np.stack(columns).T if columns else np.empty((len(batch), 0)),
                    {at: batch[self.names[at]].to_pylist() for at in cells},
                    range(start, start + len(batch)),
                )
                start += len(batch)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        path = self.origin
        with read_errors(path, "Parquet"), pq.ParquetFile(path, pre_buffer=False) as file:
            yield file
