"""Parquet files with a column for each pixel, or with encoded pictures as Hugging Face has them."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from filters.errors import InputError
from sweep.data.formats import tables
from sweep.data.formats.pictures import Pictures
from sweep.data.reading import Array, Part, Reading, Request, blaming

_BATCH_VALUES = 1 << 22
_FEWEST_BATCH_ROWS = 256
# A label costs about this much while it is a Python object.
_BYTES_A_ROW = 32


def read(files: list[Path], request: Request) -> Reading:
    """Read one table, or the tables or shards of each split."""
    reading = Reading([])
    roles = tables.roles_of(files, reading.notes)
    total = 0
    for path in roles:
        with _opened(path) as file:
            total += file.metadata.num_rows
        request.require(total * _BYTES_A_ROW, f"{path} claims to bring the rows to {total:,}")
    # All files fill one array, which makes gray or colour, 8 or 16 bits, a single decision.
    pictures = Pictures(total, request)
    pending = []
    for path, role in roles.items():
        with _opened(path) as file:
            names = file.schema_arrow.names
            label = tables.label_column(names, path, role, reading.notes)
            if label is None or not file.metadata.num_rows:
                continue
            labels = _labels(file, names[label])
            if role == "test" and all(value is None for value in labels):
                reading.notes.append(f"{path.name} has its labels withheld and is not used.")
                continue
            group = tables.group_column(names, request.group_column, path)
            groups = None if group is None else _objects(_values(file, names[group]))
            if column := _picture_column(file.schema_arrow, path):
                start = len(pictures.images)
                _decode(file, column, path, pictures)
                pending.append((path, role, slice(start, len(pictures.images)), labels, groups))
                continue
            columns, shape = tables.pixel_columns(names, (label, group), path, reading.notes)
            request.require(total * len(columns), f"{path} claims {total:,} images of {shape}")
            images = _pixel_rows(file, [names[index] for index in columns], path)
            reading.parts.append(Part(str(path), role, images.reshape(-1, *shape), labels, groups))
    for path, role, rows, labels, groups in pending:
        reading.parts.append(Part(str(path), role, pictures.images[rows], labels, groups))
    return reading


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with (
        blaming(path, "Parquet", pa.ArrowException),
        pq.ParquetFile(path, pre_buffer=False) as file,
    ):
        yield file


def _values(file: Any, column: str) -> list[Any]:
    return list(file.read([column]).column(0).to_pylist())


def _objects(values: list[Any]) -> Array:
    return np.fromiter(values, object, len(values))


def _labels(file: Any, column: str) -> Array:
    """Labels, by the class names that Hugging Face records; it writes -1 for a withheld one."""
    values = _values(file, column)
    if all(isinstance(value, list) for value in values) and len(set(map(len, values))) == 1:
        return np.array(values)
    recorded = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
    try:
        names = dict(enumerate(recorded["info"]["features"][column]["names"]))
    except (KeyError, TypeError):
        return _objects(values)
    return _objects([None if value == -1 else names.get(value, value) for value in values])


def _picture_column(schema: Any, path: Path) -> str | None:
    def encoded(kind: Any) -> bool:
        if pa.types.is_struct(kind):
            return bool(kind.get_field_index("bytes") >= 0)
        return kind in (pa.binary(), pa.large_binary(), pa.binary_view())

    found: list[str] = [field.name for field in schema if encoded(field.type)]
    found = [name for name in found if name.lower() in ("image", "img")] or found
    if len(found) > 1:
        raise InputError(
            f"{path} has several columns of pictures: {', '.join(found)}. Name one of them image."
        )
    return found[0] if found else None


def _decode(file: Any, column: str, path: Path, pictures: Pictures) -> None:
    batches = file.iter_batches(_FEWEST_BATCH_ROWS, columns=[column])
    for row, cell in enumerate(cell for batch in batches for cell in batch.column(0).to_pylist()):
        data, name = (cell["bytes"], cell.get("path")) if isinstance(cell, dict) else (cell, None)
        origin = f"row {row} of {path}" + (f" ({name})" if name else "")
        if not isinstance(data, bytes):
            raise InputError(f"There is no picture in {origin}. Export the images as bytes.")
        pictures.add(origin, io.BytesIO(data))


def _pixel_rows(file: Any, columns: list[str], path: Path) -> Array:
    """The pixel columns as (N, columns)."""
    schema = file.schema_arrow
    kinds = {schema.field(name).type for name in columns}
    for kind in kinds:
        if not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or kind == pa.bool_()):
            raise InputError(f"{path} has pixel columns of type {kind}. Expected numbers.")
    blocks = []
    rows = max(_FEWEST_BATCH_ROWS, _BATCH_VALUES // len(columns))
    for batch in file.iter_batches(rows, columns=columns, use_threads=False):
        block = np.stack([batch[name].to_numpy(zero_copy_only=False) for name in columns])
        # uint16 is how 16-bit data is recognised, so it keeps its type.
        block = block if block.dtype == np.uint16 else tables.compact(block)
        blocks.append(block.astype(np.float32) if block.dtype == np.float64 else block)
    return np.concatenate(blocks, axis=1).T
