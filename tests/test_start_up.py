"""The import contract reads import statements, so it cannot see a use of `filters.lazy`."""

import subprocess
import sys
import tomllib
from pathlib import Path

IMPORT_ALL = """
import importlib, pkgutil, sys
for name in sys.argv[1:]:
    for module in pkgutil.walk_packages(importlib.import_module(name).__path__, name + "."):
        importlib.import_module(module.name)
print(*sys.modules)
"""


def test_what_must_start_fast_loads_nothing_slow_as_it_is_imported():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
    contracts = project["tool"]["importlinter"]["contracts"]
    (contract,) = (one for one in contracts if "start fast" in one["name"])
    command = [sys.executable, "-P", "-c", IMPORT_ALL, *contract["source_modules"]]
    loaded = set(subprocess.check_output(command, text=True).split())
    assert "sweep.commands.run" in loaded
    assert not loaded & set(contract["forbidden_modules"])
