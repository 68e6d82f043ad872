"""Types that check an option's value, and accept the ways in which people write it."""

import os
import re
from typing import Annotated, Any

from pydantic import BeforeValidator, ByteSize, Field, NonNegativeInt


def as_list(value: Any) -> list[Any]:
    """Return a list as it is, and anything else, even a tuple such as `(x, y)`, as one item."""
    return value if isinstance(value, list) else [value]


def split_at_commas(value: Any) -> list[Any]:
    """Return `as_list(value)`, with text also split at the commas outside brackets."""
    return [
        piece.strip() if isinstance(piece, str) else piece
        for item in as_list(value)
        for piece in (re.split(r",(?![^\[(]*[\])])", item) if isinstance(item, str) else [item])
    ]


def items(value: Any) -> list[Any]:
    """Return the items of a list, a tuple or comma-separated text."""
    return split_at_commas(list(value) if isinstance(value, tuple) else value)


def snake_case(value: Any) -> Any:
    return value.strip().lower().replace("-", "_") if isinstance(value, str) else value


def _height_and_width(value: Any) -> list[Any]:
    found = re.split("[xX,]", value) if isinstance(value, str) else items(value)
    return found * 2 if len(found) == 1 else found


Count = Annotated[int, Field(ge=1, le=100_000)]
Images = Annotated[int, Field(ge=1, le=1_000_000_000)]
Share = Annotated[float, Field(gt=0, lt=1)]
Positive = Annotated[float, Field(gt=0)]
Bytes = Annotated[ByteSize, Field(gt=0)]
CommaText = Annotated[str, BeforeValidator(lambda value: ",".join(map(str, items(value))))]
PathText = Annotated[
    str, BeforeValidator(lambda v: os.fspath(v) if isinstance(v, os.PathLike) else v)
]
TwoCounts = Annotated[tuple[Images, Images], BeforeValidator(items)]
TwoNumbers = Annotated[tuple[float, float], BeforeValidator(items)]
ImageSize = Annotated[tuple[Count, Count], BeforeValidator(_height_and_width)]
Shard = Annotated[
    tuple[NonNegativeInt, Count],
    BeforeValidator(lambda value: value.split("/") if isinstance(value, str) else value),
]
