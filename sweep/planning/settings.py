"""Settings: the combinations of data, view and protocol that a sweep's axes span."""

import itertools
import math
import re
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Any

import filters
from filters.errors import InputError
from sweep import data
from sweep.execution import allocation
from sweep.options import Options, flag_name
from sweep.planning import cohorts, variants
from sweep.spec.classifiers import MOST_WEIGHTS, Classifier, Shape
from sweep.spec.ids import digest
from sweep.spec.jobs import Recipe
from sweep.storage.schema import MOST_CLASSES

MOST_SPLITS = 1_000_000
MOST_TRIALS = 10_000_000

_PROTOCOL = ("classes", "per_class", "train_size", "test_size")


@dataclass(frozen=True, eq=False)
class Setting:
    """Everything about a trial but its filter and split. Only trials of one setting compete."""

    id: str
    title: str
    dataset: data.Dataset
    view: filters.View
    recipe: Recipe
    splits: list[data.Split]
    columns: dict[str, Any]
    """The results' `SETTINGS` columns."""
    shapes: tuple[Shape, ...]
    """The input shapes for which `id` covers a user's model: those of the two controls."""


def load_data(options: Options) -> list[data.Dataset]:
    datasets: dict[str, data.Dataset] = {}
    for source in options.data:
        dataset = data.load(
            source,
            resize=options.resize,
            range=options.range,
            labels=options.labels,
            label_column=options.label_column,
            group_column=options.group_column,
            keep_duplicates=options.keep_duplicates,
            memory=options.memory,
        )
        datasets.setdefault(dataset.digest, dataset)
    return list(datasets.values())


def output_folder(options: Options, datasets: list[data.Dataset]) -> Path:
    name = "+".join(re.sub(r"[^\w.-]+", "-", dataset.name).strip(".") for dataset in datasets)
    return options.out.expanduser() if options.out else Path("outputs") / (name[:100] or "data")


def settings(options: Options, datasets: list[data.Dataset]) -> list[Setting]:
    if options.center and options.train_angles:
        raise InputError("--center needs fixed features, so it cannot go with --train-angles.")
    wanted = variants.sources(options)
    _check_counts(options, datasets, wanted)
    classifier = replace(Classifier.of(options.model), most_weights=_most_weights(options))
    found = []
    for dataset, protocol in itertools.product(datasets, protocols(options)):
        splits = data.splits(dataset, protocol, range(options.seeds))
        if (classes := len(splits[0].classes)) > MOST_CLASSES:
            raise InputError(
                f"{dataset.name} has {classes:,} classes, and the limit is {MOST_CLASSES:,}. "
                "Check the labels, or choose some with --classes."
            )
        for view in wanted:
            image = dataset.images.shape[1:]
            pixels = filters.View.of(kernel=1, color=view.color).output_shape(image, 1)
            shapes = (pixels, view.output_shape(image, view.outputs(view.wires)))
            recipe = Recipe(
                _identified(classifier, shapes, classes),
                options.epochs,
                options.batch_size,
                options.learning_rate,
                options.center,
                options.train_angles,
            )
            columns = {
                **view.settings(),
                "model": recipe.classifier.name,
                "epochs": recipe.epochs,
                "batch_size": recipe.batch_size,
                "learning_rate": recipe.learning_rate,
                "center": recipe.center,
                "train_angles": recipe.train_angles,
                "validation": protocol.validation,
                "protocol": _protocol_text(protocol),
            }
            seen = tuple(view.settings().items())
            key = digest(splits[0].id, astuple(protocol), seen, recipe.key)
            title = _title(dataset, columns)
            found.append(Setting(key, title, dataset, view, recipe, splits, columns, shapes))
    return found


def protocols(options: Options) -> list[data.Protocol]:
    classes: Any = options.classes and tuple(sorted(set(options.classes.split(","))))
    if options.classes and options.classes.lower() == "pairs":
        classes = "pairs"
    sizes: list[int | None] = [*dict.fromkeys(options.train_size)] or [None]
    return [
        data.Protocol(options.validation, size, options.test_size, classes, options.per_class)
        for size in sizes
    ]


def _check_counts(
    options: Options, datasets: list[data.Dataset], wanted: dict[filters.View, variants.Sources]
) -> None:
    """Refuse a sweep that is past a limit, before any of its splits or filters is made."""
    for dataset, view in itertools.product(datasets, wanted):
        view.grid(dataset.images.shape[1:])
    every_protocol = protocols(options)
    variants.check_settings(len(datasets) * len(every_protocol) * len(wanted))
    subsets = sum(
        math.comb(len(dataset.class_names), 2) if protocol.classes == "pairs" else 1
        for dataset, protocol in itertools.product(datasets, every_protocol)
    )
    if (splits := subsets * options.seeds) > MOST_SPLITS:
        raise InputError(
            f"{subsets:,} choices of images times {options.seeds:,} seeds is more than the limit "
            f"of {MOST_SPLITS:,}. Use fewer seeds, classes or training sizes."
        )
    trials = 0
    for view, source in wanted.items():
        if (trials := trials + splits * variants.count(options, view, source)) > MOST_TRIALS:
            raise InputError(
                f"This sweep has {trials:,} trials or more, and the limit is {MOST_TRIALS:,}. "
                "Use fewer seeds or settings, or --sample."
            )


def _most_weights(options: Options) -> int:
    """No model with more weights than this could be trained."""
    budget = options.memory or (None if options.address else allocation.memory())
    return min(MOST_WEIGHTS, budget // cohorts.BYTES_PER_WEIGHT) if budget else MOST_WEIGHTS


def _identified(classifier: Classifier, shapes: tuple[Shape, ...], classes: int) -> Classifier:
    """A user's classifier with the fingerprint of the models that it builds for these shapes."""
    if not classifier.build:
        return classifier
    models = (classifier.id_for(shape, classes) for shape in shapes)
    return replace(classifier, fingerprint=digest(classifier.name, *models))


def _protocol_text(protocol: data.Protocol) -> str:
    values = {name: getattr(protocol, name) for name in _PROTOCOL}
    return ", ".join(
        f"{flag_name(name)[2:]} {','.join(map(str, v)) if isinstance(v, tuple) else v}"
        for name, v in values.items()
        if v
    )


def _title(dataset: data.Dataset, columns: dict[str, Any]) -> str:
    """The data set's name, and whatever differs from a default sweep."""
    usual = Options().model_dump() | filters.View.of().settings() | {"stride": columns["kernel"]}
    words = [dataset.name, columns["protocol"]]
    for name, value in columns.items():
        if name in usual and value != usual[name]:
            words.append(flag_name(name)[2:] + ("" if value is True else f" {value}"))
    return ", ".join(filter(None, words))
