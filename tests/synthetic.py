"""Results folders of imaginary classifiers, whose true accuracies are known.

As with real ones, most mistakes fall on images that are hard for every classifier. The rest are
the filter's own, or change with the seed, and each training is a little lucky or unlucky overall.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy.special import ndtri

from sweep.results import schema
from sweep.results.folder import Folder

# With these, two 95% classifiers disagree on about 3% of images, and two seeds of one on about 1%.
SHARED, OWN, RANDOM = 0.85, 0.135, 0.015
SETTINGS = {
    "encoding": "ry",
    "readout": "z",
    "kernel": "2",
    "stride": "2",
    "padding": "valid",
    "color": "gray",
    "noise": "",
    "model": "dense",
    "epochs": 5,
    "batch_size": 128,
    "learning_rate": 0.001,
    "center": False,
    "train_angles": False,
    "validation": 0.1,
    "protocol": "",
}


@dataclass
class Line:
    """A distinct filter: its variants, its true accuracy, and any columns to set in its rows."""

    names: list[str]
    accuracy: float
    columns: dict = field(default_factory=dict)
    seeds: int | None = None


def controls(accuracy=0.92):
    return [Line([name], accuracy, {"kind": "control"}) for name in ("raw", "identity")]


def outcomes(rng, accuracies, seeds, images, luck=0.001):
    """(lines, seeds, images): which images each training gets right. `luck` is an accuracy's SD."""
    accuracies = np.asarray(accuracies)[:, None]
    lucky = accuracies + luck * rng.standard_normal((len(accuracies), seeds))
    hardness = (
        SHARED**0.5 * rng.standard_normal(images, np.float32)
        + OWN**0.5 * rng.standard_normal((len(accuracies), 1, images), np.float32)
        + RANDOM**0.5 * rng.standard_normal((len(accuracies), seeds, images), np.float32)
    )
    return hardness < ndtri(lucky.clip(0, 1))[..., None]


def scores(labels, predictions):
    """The three metrics and a stand-in loss, for labels that cover every class."""
    count = labels.max() + 1
    hits = np.bincount(labels, predictions == labels, count)
    labelled, predicted = np.bincount(labels), np.bincount(predictions, minlength=count)
    accuracy = hits.sum() / len(labels)
    f1 = np.mean(2 * hits / (labelled + predicted))
    return dict(zip(schema.METRICS, [accuracy, np.mean(hits / labelled), f1], strict=True)) | {
        "loss": 1 - accuracy
    }


def append(parts, rows):
    parts.append(pa.Table.from_pylist(rows, parts.schema))


def sweep(
    path: Path,
    lines,
    *,
    dataset="digits",
    setting=None,
    seeds=3,
    val=600,
    test=1000,
    class_names=("0", "1", "2", "3"),
    subsets=("",),
    metric="accuracy",
    random=0,
    test_random=None,
    **columns,
):
    """Add one setting to the folder at `path`. `test_random` draws other test outcomes."""
    folder = Folder.create(path)
    setting = setting or dataset
    rngs = {"val": [random, 0], "test": [random, 1, test_random or 0]}
    rngs = {part: np.random.default_rng(entropy) for part, entropy in rngs.items()}
    sizes = {part: size for part, size in {"val": val, "test": test}.items() if size}
    results, trainings, splits = [], [], []
    for subset in subsets:
        split_id = f"{setting}/{subset}"
        classes = [*map(int, subset.split(","))] if subset else [*range(len(class_names))]
        split = {"split_id": split_id, "classes": classes, "val_images": [], "val_labels": []}
        labels, right = {}, {}
        for part, size in sizes.items():
            labels[part] = split[f"{part}_labels"] = np.arange(size) % len(classes)
            place = np.arange(size) // len(classes) * len(class_names)
            split[f"{part}_images"] = place + np.take(classes, labels[part])
            right[part] = outcomes(rngs[part], [line.accuracy for line in lines], seeds, size)
        splits.append(split)
        for index, line in enumerate(lines):
            for seed in range(line.seeds or seeds):
                training = {"training_id": f"{split_id}/{line.names[0]}/{seed}"}
                row = {
                    **training,
                    **SETTINGS,
                    "dataset": dataset,
                    "data_id": dataset,
                    "setting_id": setting,
                    "split_id": split_id,
                    "classes": subset,
                    "seed": seed,
                    "kind": "quantum",
                    "class_id": f"class of {line.names[0]}",
                    "train_accuracy": line.accuracy,
                    "train_size": 5000,
                    "val_size": val,
                    "test_size": test,
                    "majority_share": 1 / len(classes),
                    "device": "cpu",
                    "versions": "keras 3.16.0, tensorflow 2.22.1",
                    **columns,
                }
                for part, truth in labels.items():
                    correct = right[part][index, seed]
                    predictions = np.where(correct, truth, (truth + 1) % len(classes))
                    training[f"{part}_correct"] = np.packbits(correct).tobytes()
                    training[f"{part}_predictions"] = predictions.astype("<u2").tobytes()
                    row |= {f"{part}_{key}": v for key, v in scores(truth, predictions).items()}
                for part in ("train", "val")[: len(sizes)]:
                    curve = row[f"{part}_accuracy"] * (1 - 0.1 * np.linspace(1, 0, 5) ** 3)
                    row |= {f"{part}_accuracy_curve": curve, f"{part}_loss_curve": 1 - curve}
                trainings.append(training | {"split_id": split_id})
                for name in line.names:
                    trial = {"trial_id": f"{split_id}/{name}/{seed}", "filter": name}
                    results.append(row | trial | {"gate_count": name.count("(")} | line.columns)
    append(folder.splits, splits)
    append(folder.trainings, trainings)
    append(folder.results, results)
    _describe(folder, dataset, class_names)
    trials = [
        f"{setting}/{subset}/{name}/{seed}"
        for subset in subsets
        for line in lines
        for name in line.names
        for seed in range(seeds)
    ]
    plan = {"plan_id": f"{setting}/{seeds}/{metric}", "setting_id": setting, "data_id": dataset}
    plan |= {"title": setting, "metric": metric, "command": f"qpf run --data {dataset}"}
    append(folder.plans, [plan | {"created": datetime.now(UTC), "trial_ids": trials}])
    return path


def _describe(folder, dataset, class_names):
    images = np.random.default_rng(0).integers(0, 256, (2, 8, 8, 1), np.uint8)
    row = {"data_id": dataset, "name": dataset, "description": f"Images from {dataset}"}
    row |= {"class_names": list(class_names), "shape": images.shape[1:], "scale": [0, 255]}
    append(folder.datasets, [row | {"sample_images": images.tobytes(), "sample_labels": [0, 1]}])
