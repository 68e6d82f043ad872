"""`sweep.run`, `sweep.plan` and `sweep.status`: the commands of those names, for Python."""

import os
from typing import Any

import pandas as pd

from sweep.commands import run as running
from sweep.commands.plan import Estimate, estimate
from sweep.options import Options
from sweep.storage.folder import Folder

Spec = str | os.PathLike[str] | None


def run(spec: Spec = None, /, **options: Any) -> pd.DataFrame:
    """Run what is missing of a sweep, and return its rows, one for each variant and seed.

    `spec` is a TOML file. The keywords are the options of `qpf run`, and override the file.
    Trials that failed have no row. `frame.attrs["out"]` is the results folder.
    """
    ran = running.run(Options.of(spec, **options))
    frame: pd.DataFrame = ran.folder.results.read(trial_id=ran.trial_ids).to_pandas()
    frame = frame.sort_values(["setting_id", "classes", "filter", "seed"], ignore_index=True)
    frame.attrs["out"] = str(ran.folder.path)
    return frame


def plan(spec: Spec = None, /, **options: Any) -> Estimate:
    """What `run` would do with these options. Trains and writes nothing."""
    return estimate(Options.of(spec, **options))


def status(folder: str | os.PathLike[str]) -> pd.DataFrame:
    """For each setting, how many trials are done, failed, stopped by halving, and left."""
    return pd.DataFrame(Folder(folder).tallies())
