"""`qpf status`: how many trials are done, failed and left."""

import os

import pandas as pd

from sweep.storage.folder import Folder, Tally


def status(folder: str | os.PathLike[str]) -> pd.DataFrame:
    """Count the trials in the results folder at the path `folder`, also while a run is going.

    Returns:
        One row for each setting, oldest first: its `setting_id` and `title`, and how many of its
        trials are `done`, `failed`, `stopped` by halving, and `left`.
    """
    return pd.DataFrame(Folder(folder).tallies(), columns=Tally._fields)
