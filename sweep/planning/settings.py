"""Settings: the combinations of data, view and protocol that a sweep's axes span."""

import itertools
import math
import re
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import filters
from filters.errors import InputError
from sweep import data
from sweep.digest import digest
from sweep.options import Options, flag_name
from sweep.planning.variants import sources
from sweep.training.jobs import Classifier, Recipe

MOST_SPLITS = 1_000_000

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
    recipe = Recipe(
        Classifier.of(options.model),
        options.epochs,
        options.batch_size,
        options.learning_rate,
        options.center,
        options.train_angles,
    )
    wanted = sources(options)
    found = []
    for dataset, protocol in itertools.product(datasets, protocols(options)):
        _check_splits(dataset, protocol, options.seeds)
        splits = data.splits(dataset, protocol, range(options.seeds))
        for view in wanted:
            view.grid(dataset.images.shape[1:])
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
            found.append(Setting(key, title, dataset, view, recipe, splits, columns))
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


def _check_splits(dataset: data.Dataset, protocol: data.Protocol, seeds: int) -> None:
    pairs = math.comb(len(dataset.class_names), 2) if protocol.classes == "pairs" else 1
    if pairs * seeds > MOST_SPLITS:
        raise InputError(
            f"{pairs:,} pairs of classes times {seeds:,} seeds is more than the limit of "
            f"{MOST_SPLITS:,}. Use fewer seeds or classes."
        )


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
