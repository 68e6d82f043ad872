"""The leading filters up close: circuit, formulas, filtered images and mistakes."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

import filters
from filters.parsing import parse_stored
from sweep.analysis.grid import Floats, Indexes
from sweep.analysis.standings import Standing
from sweep.analysis.stored import read
from sweep.storage.folder import Folder

LEADERS = 5
_SAMPLES = 6
_MOST_WIRES = 16
"""A wider circuit with no closed form would take minutes to simulate on the samples."""


@dataclass(frozen=True, eq=False)
class Data:
    description: str
    class_names: list[str]
    samples: Indexes
    """uint8 (images, height, width, bands)."""
    sample_names: list[str]


@dataclass(frozen=True, eq=False)
class Leader:
    line: dict[str, Any]
    """Its row of the ranking."""
    variants: list[str]
    formulas: list[str]
    trained: str | None
    """The circuit with the angles that its first seed learned."""
    drawing: str | None
    channels: Floats | None
    """The filtered samples, (images, rows, columns, channels)."""
    confusion: pd.DataFrame | None
    """Test images of each true class (rows) by predicted class, added over seeds."""


def data_of(folders: Sequence[Folder], standing: Standing) -> Data | None:
    found = read(folders, "datasets", None, data_id=[standing.setting.shared["data_id"]])
    if not found:
        return None
    row = found.slice(0, 1).to_pylist()[0]
    samples = np.frombuffer(row["sample_images"], np.uint8).reshape(-1, *row["shape"])
    names = [row["class_names"][label] for label in row["sample_labels"]]
    return Data(row["description"], row["class_names"], samples[:_SAMPLES], names[:_SAMPLES])


def leaders(folders: Sequence[Folder], standing: Standing, data: Data | None) -> list[Leader]:
    lines = standing.filters.head(LEADERS)
    variants = standing.setting.variants.groupby("line")
    trials = variants["trial_id"].first()[lines.index].tolist()
    columns = ["trial_id", "formulas", "filter", "trained_filter", "seed"]
    stored = read(folders, "results", columns, trial_id=trials).to_pylist()
    row_of = {row["trial_id"]: row for row in stored}
    confusions = _confusions(folders, standing, lines.index, data.class_names) if data else {}
    found = []
    for (key, line), trial in zip(lines.iterrows(), trials, strict=True):
        row = row_of[trial]
        view = standing.setting.shared | {"seed": row["seed"]}
        circuit = _circuit(row["trained_filter"] or row["filter"], view)
        drawing = channels = None
        formulas = row["formulas"] or []
        if circuit:
            drawing, formulas = filters.draw(circuit), list(circuit.formulas)
            if (
                data
                and len(data.samples)
                and (circuit.closed_form or circuit.view.wires <= _MOST_WIRES)
            ):
                channels = circuit(data.samples)
        names = variants.get_group(key)["filter"].tolist()
        found.append(
            Leader(
                {str(name): value for name, value in line.items()},
                names,
                formulas,
                row["trained_filter"],
                drawing,
                channels,
                confusions.get(str(key)),
            )
        )
    return found


def _circuit(text: str, settings: dict[str, Any]) -> filters.Filter | None:
    """The filter, if its name is plain gate text. A results folder must never name code to run."""
    try:
        view = filters.View.of(**{f.name: settings[f.name] for f in fields(filters.View)})
        return parse_stored(text, view)
    except filters.InputError:
        return None


def _confusions(
    folders: Sequence[Folder], standing: Standing, lines: "pd.Index[str]", names: list[str]
) -> dict[str, pd.DataFrame]:
    trainings = standing.setting.trainings
    trainings = trainings[trainings["line"].isin(lines)]
    line_of = dict(zip(trainings["training_id"], trainings["line"], strict=True))
    split_ids = trainings["split_id"].unique().tolist()
    found = read(folders, "splits", ["split_id", "classes", "test_labels"], split_id=split_ids)
    splits = {row["split_id"]: row for row in found.to_pandas().to_dict("records")}
    columns = ["training_id", "split_id", "test_predictions"]
    counts: dict[str, Indexes] = {}
    for row in read(folders, "trainings", columns, training_id=list(line_of)).to_pylist():
        # Popping counts a training once, although several folders may hold it.
        if (line := line_of.pop(row["training_id"], None)) and row["split_id"] in splits:
            split = splits[row["split_id"]]
            predicted = split["classes"][np.frombuffer(row["test_predictions"], "<u2")]
            if line not in counts:
                counts[line] = np.zeros((len(names), len(names)), np.int32)
            np.add.at(counts[line], (split["classes"][split["test_labels"]], predicted), 1)
    matrices = {}
    for line, matrix in counts.items():
        used = np.flatnonzero(matrix.any(axis=0) | matrix.any(axis=1))
        labels = [names[index] for index in used]
        matrices[line] = pd.DataFrame(matrix[np.ix_(used, used)], labels, labels)
    return matrices
