"""Every option of a sweep, declared once for the command line, TOML files and `sweep.run`."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from filters.errors import InputError
from sweep.options.files import check_names, read_spec
from sweep.options.values import (
    axis,
    each_data,
    each_filter,
    flag_name,
    fraction,
    joined,
    listed,
    lower,
    path_text,
    plain,
    sides,
)


@dataclass(frozen=True)
class Flag:
    """How an option appears on the command line."""

    group: str
    metavar: str
    help: str
    repeat: bool = False


CIRCUITS, VIEW, DATA, TRAINING, WHERE = (
    "Which circuits",
    "How they see the image (several values make an axis of the sweep)",
    "Data",
    "Training",
    "Where",
)


Axis = Annotated[list[Any], BeforeValidator(axis), Field(min_length=1)]
Count = Annotated[int, Field(ge=1, le=100_000)]
Images = Annotated[int, Field(ge=1, le=1_000_000_000)]
Share = Annotated[float, Field(gt=0, lt=1)]


class Options(BaseModel):
    """A sweep as the user describes it."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    gates: Annotated[
        Annotated[str, BeforeValidator(joined)] | None,
        Flag(CIRCUITS, "LIST", "Gates to combine, such as 'CNOT,CRY[pi/4|pi/2]'. Default: CNOT,CZ"),
    ] = None
    depth: Annotated[
        Count | None,
        Flag(CIRCUITS, "N", "Operations, or random layers, in each circuit. Default: 2"),
    ] = None
    space: Annotated[
        Annotated[str, BeforeValidator(path_text)] | None,
        Flag(
            CIRCUITS,
            "NAME",
            "two-op, disjoint-cnot, three-cnot, all-cnot, random:N, or a file of filters.",
        ),
    ] = None
    filter: Annotated[
        list[Any],
        BeforeValidator(each_filter),
        Flag(CIRCUITS, "TEXT", "One filter, such as 'CNOT(0,3) CNOT(1,2)'. Repeatable.", True),
    ] = []
    sample: Annotated[
        PositiveInt | None, Flag(CIRCUITS, "N", "Draw this many circuits from the space.")
    ] = None

    encoding: Annotated[
        Axis, Flag(VIEW, "LIST", "ry, rx, ry[SCALE], threshold or amplitude.", True)
    ] = ["ry"]
    readout: Annotated[Axis, Flag(VIEW, "LIST", "z, x, y, Pauli words or ones.", True)] = ["z"]
    kernel: Annotated[Axis, Flag(VIEW, "LIST", "Patch size, such as 2, 3 or 2x3.", True)] = [2]
    noise: Annotated[
        Axis, Flag(VIEW, "LIST", "Noise after each gate, such as depolarizing[0.01].", True)
    ] = ["none"]
    shots: Annotated[Axis, Flag(VIEW, "LIST", "Measurements of each patch.", True)] = ["exact"]
    stride: Annotated[Any, Flag(VIEW, "N", "Step between patches. Default: the kernel")] = None
    padding: Annotated[str, Flag(VIEW, "NAME", "valid or same.")] = "valid"
    color: Annotated[str, Flag(VIEW, "NAME", "gray, or channels to filter each band.")] = "gray"

    data: Annotated[
        list[Any],
        BeforeValidator(each_data),
        Field(min_length=1),
        Flag(DATA, "NAME|PATH", "A file, a folder, mnist, fashion-mnist, ... Repeatable.", True),
    ] = ["mnist-5k"]
    validation: Annotated[
        float,
        Field(ge=0, lt=1),
        Flag(DATA, "SHARE", "Training images held out to rank on. With 0, rank on test."),
    ] = 0.1
    train_size: Annotated[
        list[Images],
        BeforeValidator(listed),
        Flag(DATA, "LIST", "Images to train on. Several give a learning curve.", True),
    ] = []
    test_size: Annotated[Images | Share | None, Flag(DATA, "N|SHARE", "Images to test on.")] = None
    classes: Annotated[
        Annotated[str, BeforeValidator(joined)] | None,
        Flag(DATA, "LIST", "Classes to keep, such as 3,5, or pairs for every pair."),
    ] = None
    per_class: Annotated[
        Annotated[tuple[Images, Images], BeforeValidator(listed)] | None,
        Flag(DATA, "TRAIN,TEST", "Images a class, drawn anew for each seed."),
    ] = None
    resize: Annotated[
        Annotated[tuple[Count, Count], BeforeValidator(sides)] | None,
        Flag(DATA, "HxW", "Resize every image."),
    ] = None
    range: Annotated[
        Annotated[tuple[float, float], BeforeValidator(listed)] | None,
        Flag(DATA, "LOW,HIGH", "The pixel values that stand for black and white."),
    ] = None
    center: Annotated[bool, Flag(DATA, "", "Subtract each feature's training mean.")] = False
    labels: Annotated[
        Annotated[str, BeforeValidator(path_text)] | None,
        Flag(DATA, "FILE", "The table that labels a folder of pictures, or the word folders."),
    ] = None
    label_column: Annotated[str | None, Flag(DATA, "NAME", "The column of labels.")] = None
    keep_duplicates: Annotated[
        bool, Flag(DATA, "", "Let identical images fall on both sides of a split.")
    ] = False
    group_column: Annotated[
        str | None, Flag(DATA, "NAME", "Keep rows that share this column on one side of a split.")
    ] = None

    model: Annotated[Any, Flag(TRAINING, "NAME", "dense, mlp:64,32, cnn or file.py:function.")] = (
        "dense"
    )
    epochs: Annotated[Count, Flag(TRAINING, "N", "Passes over the training images.")] = 30
    batch_size: Annotated[Images, Flag(TRAINING, "N", "Images in each step.")] = 128
    learning_rate: Annotated[float, Field(gt=0), Flag(TRAINING, "X", "Adam's step size.")] = 0.001
    seeds: Annotated[Count, Flag(TRAINING, "N", "Train with seeds 0 to N-1.")] = 3
    train_angles: Annotated[bool, Flag(TRAINING, "", "Let the gates' angles learn too.")] = False
    halving: Annotated[bool, Flag(TRAINING, "", "Stop weak filters early.")] = False
    metric: Annotated[
        Literal["accuracy", "balanced_accuracy", "macro_f1"],
        BeforeValidator(lower),
        Flag(TRAINING, "NAME", "Rank by accuracy, balanced_accuracy or macro_f1."),
    ] = "accuracy"

    out: Annotated[
        Path | None, Flag(WHERE, "DIR", "The results folder. Default: outputs/<data name>")
    ] = None
    workers: Annotated[
        Annotated[int, Field(ge=0, le=10_000)] | None,
        Flag(WHERE, "N", "0 trains in this process. Default: one for each core or GPU"),
    ] = None
    device: Annotated[
        Literal["auto", "cpu", "gpu"],
        BeforeValidator(lower),
        Flag(WHERE, "NAME", "auto, cpu or gpu."),
    ] = "auto"
    address: Annotated[str | None, Flag(WHERE, "HOST:PORT", "Join this Ray cluster.")] = None
    shard: Annotated[
        Annotated[tuple[NonNegativeInt, Count], BeforeValidator(fraction)] | None,
        Flag(WHERE, "I/N", "Run share I of N, counting from 0."),
    ] = None
    memory: Annotated[
        Annotated[ByteSize, Field(gt=0)] | None,
        Flag(WHERE, "SIZE", "Stay within this, such as 8GB. Default: what is free"),
    ] = None
    timeout: Annotated[
        float,
        Field(gt=0),
        Flag(WHERE, "SECONDS", "Replace a worker that finishes no epoch for this long."),
    ] = 900
    checkpoint_every: Annotated[
        float, Field(ge=0), Flag(WHERE, "SECONDS", "How often a cohort saves its state.")
    ] = 30
    tensorboard: Annotated[bool, Flag(WHERE, "", "Write the curves for TensorBoard.")] = False
    quiet: Annotated[bool, Flag(WHERE, "", "Print no progress.")] = False

    @property
    def has_space(self) -> bool:
        """Listed filters replace the default space, but join one that is asked for."""
        return not self.filter or bool(self.space or self.gates or self.depth)

    @field_validator("*", mode="before")
    @classmethod
    def _true_is_not_one(cls, value: Any, about: ValidationInfo) -> Any:
        if (
            isinstance(value, bool)
            and cls.model_fields[str(about.field_name)].annotation is not bool
        ):
            raise ValueError("This option takes a value, not true or false")
        return value

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        layered = self.space and self.space.lower().startswith("random:")
        if self.space and (self.gates or (self.depth and not layered)):
            raise ValueError(f"--space {self.space} is whole, so it takes no --gates or --depth.")
        if self.sample and not self.has_space:
            raise ValueError("--sample draws from a space, so it needs --gates or --space.")
        if self.shard and self.shard[0] >= self.shard[1]:
            index, count = self.shard
            raise ValueError(f"--shard {index}/{count}: shards are numbered 0 to {count - 1}.")
        if self.halving and not self.validation:
            raise ValueError("--halving chooses on validation images, so --validation cannot be 0.")
        if self.address and self.workers == 0:
            raise ValueError("--workers 0 trains in this process, so it takes no --address.")
        return self

    @classmethod
    def of(cls, spec: str | os.PathLike[str] | None = None, /, **given: Any) -> Self:
        """The options in the TOML file `spec`, overridden by those `given` that are not None."""
        given = {key: value for key, value in given.items() if value is not None}
        from_file = read_spec(Path(spec), cls.model_fields) if spec else {}
        # The options that choose circuits override as a group: --filter means only that filter.
        if given.keys() & {"space", "filter"}:
            from_file = _without(from_file, "gates", "depth", "space", "filter", "sample")
        elif "gates" in given:
            from_file = _without(from_file, "space", "filter")
        check_names(given, cls.model_fields, "option")
        try:
            return cls(**from_file | given)
        except ValidationError as error:
            raise InputError(_explain(error, spec, from_file.keys() - given.keys())) from None

    def given(self) -> dict[str, Any]:
        """The options that were set, as plain values. Objects from Python are only named."""
        names = [name for name in type(self).model_fields if name in self.model_fields_set]
        return {name: plain(name, getattr(self, name)) for name in names}

    def repeatable(self) -> dict[str, Any]:
        """Those of `given` that decide the results, as opposed to where they are made."""
        return {name: value for name, value in self.given().items() if flags()[name].group != WHERE}


@cache
def flags() -> dict[str, Flag]:
    return {
        name: next(item for item in field.metadata if isinstance(item, Flag))
        for name, field in Options.model_fields.items()
    }


def _without(values: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name not in names}


def _explain(error: ValidationError, spec: object, in_file: set[str]) -> str:
    problem = error.errors()[0]
    message = problem["msg"].removeprefix("Value error, ")
    if not problem["loc"]:
        return message
    name = str(problem["loc"][0])
    where = f"{name} in {spec}" if name in in_file else flag_name(name)
    form = f"{flag_name(name)} {flags()[name].metavar}".strip()
    return f"Bad value {problem['input']!r} for {where}. {message}. Usage: {form}"
