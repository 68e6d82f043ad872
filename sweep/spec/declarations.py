"""Every option of a sweep, declared once.

An annotation is the type that a Python caller may give, and its `Option` says the rest. The flags,
TOML keys and keywords all come from here. An option in `TrainingOptions` is also a field of
`Recipe`, a column of the results and a part of titles and ids.
"""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias, TypedDict, TypeVar, get_args

from pydantic import BeforeValidator, Field, NonNegativeFloat

from filters import CONTROLS, Filter
from sweep.spec import checks
from sweep.spec.checks import Count, Images, Positive
from sweep.spec.metrics import Metric

_Value = TypeVar("_Value")
Several: TypeAlias = _Value | str | list[_Value]
Function = Callable[..., Any]
FilePath = str | PathLike[str]
Pair = tuple[int, int]
Device = Literal["auto", "cpu", "gpu"]

_ANY_CASE = BeforeValidator(checks.snake_case)


class Option(NamedTuple):
    metavar: str
    """How `--help` shows a value. A switch has none."""
    help: str
    default: Any = None
    check: Any = Any
    """The type that pydantic turns one value into."""
    axis: bool = False
    """Whether it takes several values, each of which makes its own setting."""
    repeats: bool = False
    """Whether it takes a list that is not an axis, and whose text is never split at commas."""


class CircuitOptions(TypedDict, total=False):
    """Which circuits"""

    gates: Annotated[
        Several[str],
        Option(
            "LIST",
            "Gates to combine, such as 'CNOT,CRY[pi/4|pi/2]'. Default: CNOT,CZ",
            check=checks.CommaText,
        ),
    ]
    depth: Annotated[
        int, Option("N", "Operations, or random layers, in each circuit. Default: 2", check=Count)
    ]
    space: Annotated[
        FilePath,
        Option(
            "NAME",
            "two-op, disjoint-cnot, three-cnot, all-cnot, random:N, or a file of filters.",
            check=checks.PathText,
        ),
    ]
    filter: Annotated[
        FilePath | Filter | Function | Sequence[FilePath | Filter | Function],
        Option("TEXT", f"A filter such as 'CNOT(0,3)', or {', '.join(CONTROLS)}.", repeats=True),
    ]
    sample: Annotated[int, Option("N", "Draw this many circuits from the space.", check=Images)]


class ViewOptions(TypedDict, total=False):
    """How they see the image (several values make an axis of the sweep)"""

    encoding: Annotated[
        Several[str], Option("LIST", "ry, rx, ry[SCALE], threshold or amplitude.", "ry", axis=True)
    ]
    readout: Annotated[
        Several[str], Option("LIST", "z, x, y, Pauli words or ones.", "z", axis=True)
    ]
    kernel: Annotated[
        Several[int | Pair | str], Option("LIST", "Patch size, such as 2, 3 or 2x3.", 2, axis=True)
    ]
    noise: Annotated[
        Several[str],
        Option("LIST", "Noise after each gate, such as depolarizing[0.01].", "none", axis=True),
    ]
    shots: Annotated[
        Several[int | str], Option("LIST", "Measurements of each patch.", "exact", axis=True)
    ]
    stride: Annotated[int | Pair | str, Option("N", "Step between patches. Default: the kernel")]
    padding: Annotated[str, Option("NAME", "valid or same.", "valid", str)]
    color: Annotated[str, Option("NAME", "gray, or channels to filter each band.", "gray", str)]


class ReadingOptions(TypedDict, total=False):
    """Which data"""

    data: Annotated[
        Any, Option("NAME|PATH", "A file, a folder, mnist, cifar10, ...", "mnist-5k", repeats=True)
    ]
    resize: Annotated[
        int | Pair | str, Option("HxW", "Resize every image.", check=checks.ImageSize)
    ]
    range: Annotated[
        tuple[float, float] | str,
        Option("LOW,HIGH", "The pixel values of black and white.", check=checks.TwoNumbers),
    ]
    labels: Annotated[
        FilePath,
        Option(
            "FILE", "The pictures' table of labels, or the word folders.", check=checks.PathText
        ),
    ]
    label_column: Annotated[str, Option("NAME", "The column of labels.", check=str)]
    group_column: Annotated[
        str, Option("NAME", "Images with one value here stay in one split.", check=str)
    ]
    keep_duplicates: Annotated[
        bool, Option("", "Let identical images fall in different splits.", False, bool)
    ]


class SplitOptions(TypedDict, total=False):
    """Which of its images"""

    validation: Annotated[
        float,
        Option(
            "SHARE",
            "Training images held out to rank on. With 0, rank on test.",
            0.1,
            Annotated[float, Field(ge=0, lt=1)],
        ),
    ]
    train_size: Annotated[
        Several[int] | tuple[int, ...],
        Option(
            "LIST", "Images to train on. Several give a learning curve.", check=Images, axis=True
        ),
    ]
    test_size: Annotated[
        float, Option("N|SHARE", "Images to test on.", check=Images | checks.Share)
    ]
    classes: Annotated[
        str | Sequence[int | str],
        Option("LIST", "Classes such as 3,5, or pairs for every pair.", check=checks.CommaText),
    ]
    per_class: Annotated[
        Pair | str,
        Option("TRAIN,TEST", "Images a class, drawn anew for each seed.", check=checks.TwoCounts),
    ]


class TrainingOptions(TypedDict, total=False):
    """Training"""

    model: Annotated[
        str | Function, Option("NAME", "dense, mlp:64,32, cnn or file.py:function.", "dense")
    ]
    epochs: Annotated[int, Option("N", "Passes over the training images.", 30, Count)]
    batch_size: Annotated[int, Option("N", "Images in each step.", 128, Images)]
    learning_rate: Annotated[float, Option("X", "Adam's step size.", 0.001, Positive)]
    center: Annotated[bool, Option("", "Subtract each feature's training mean.", False, bool)]
    train_angles: Annotated[bool, Option("", "Let the gates' angles learn too.", False, bool)]


class ComparisonOptions(TypedDict, total=False):
    """Comparing"""

    seeds: Annotated[int, Option("N", "Train with seeds 0 to N-1.", 3, Count)]
    halving: Annotated[bool, Option("", "Stop weak filters early.", False, bool)]
    metric: Annotated[
        Metric,
        Option(
            "NAME",
            "Rank by accuracy, balanced_accuracy or macro_f1.",
            "accuracy",
            Annotated[Metric, _ANY_CASE],
        ),
    ]


class PlacementOptions(TypedDict, total=False):
    """Where (this changes no result)"""

    out: Annotated[
        FilePath, Option("DIR", "The results folder. Default: outputs/<data name>", check=Path)
    ]
    workers: Annotated[
        int,
        Option(
            "N",
            "0 trains in this process. Default: one for each core or GPU",
            check=Annotated[int, Field(ge=0, le=10_000)],
        ),
    ]
    device: Annotated[
        Device, Option("NAME", "auto, cpu or gpu.", "auto", Annotated[Device, _ANY_CASE])
    ]
    address: Annotated[str, Option("HOST:PORT", "Join this Ray cluster.", check=str)]
    shard: Annotated[
        Pair | str, Option("I/N", "Run share I of N, counting from 0.", check=checks.Shard)
    ]
    memory: Annotated[
        int | str,
        Option("SIZE", "Stay within this, such as 8GB. Default: what is free", check=checks.Bytes),
    ]
    timeout: Annotated[
        float, Option("SECONDS", "Replace a worker that is silent this long.", 900, Positive)
    ]
    checkpoint_every: Annotated[
        float, Option("SECONDS", "How often a cohort saves its state.", 30, NonNegativeFloat)
    ]
    tensorboard: Annotated[bool, Option("", "Write the curves for TensorBoard.", False, bool)]
    quiet: Annotated[bool, Option("", "Print no progress.", False, bool)]


class SweepOptions(
    CircuitOptions,
    ViewOptions,
    ReadingOptions,
    SplitOptions,
    TrainingOptions,
    ComparisonOptions,
    PlacementOptions,
):
    """The keywords of `sweep.run` and `sweep.plan`."""


GROUPS = (
    CircuitOptions,
    ViewOptions,
    ReadingOptions,
    SplitOptions,
    TrainingOptions,
    ComparisonOptions,
    PlacementOptions,
)
"""In the order of `--help`, where each docstring is a heading."""


def declared(*groups: type) -> dict[str, Option]:
    """Return the options of these groups, or of all, by name."""
    hints = (item for group in groups or GROUPS for item in group.__annotations__.items())
    return {name: get_args(hint)[1] for name, hint in hints}


def defaults(*groups: type) -> dict[str, Any]:
    return {name: option.default for name, option in declared(*groups).items()}
