"""A sweep as a Slurm job array, one task for each shard."""

import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from filters.errors import InputError
from sweep.options import Options, arguments
from sweep.spec.ids import digest

_WARNING_S = 45
_MOST_REQUEUES = 200

_SCRIPT = """\
#!/bin/bash
{directives}

cd {folder} || exit 2
{command} --shard "$SLURM_ARRAY_TASK_ID/{shards}" &
sweep=$!

# Slurm warns before the time limit. The sweep then stores its work, and the task is queued again.
warned=
trap 'warned=yes; kill -TERM $sweep' USR1
trap 'kill -TERM $sweep' TERM

# A signal interrupts `wait`, so wait again until the sweep has really ended.
while wait $sweep; status=$?; kill -0 $sweep 2>/dev/null; do :; done
if [ -n "$warned" ] && [ $status -gt 128 ] && [ "${{SLURM_RESTART_COUNT:-0}}" -lt {requeues} ]; then
    scontrol requeue "${{SLURM_ARRAY_JOB_ID}}_$SLURM_ARRAY_TASK_ID"
fi
exit $status
"""


def submit(text: str, folder: Path) -> str:
    """Save a script in `folder` and give it to `sbatch`. Returns Slurm's answer."""
    path = folder / f"{digest(text)}.sbatch"
    folder.mkdir(exist_ok=True)
    path.write_bytes(os.fsencode(text))
    answer = subprocess.run(["sbatch", path], capture_output=True, text=True, check=False)
    if answer.returncode:
        raise InputError(f"Slurm refused {path}: {answer.stderr.strip()}")
    return answer.stdout.strip()


def script(options: Options, out: Path, shards: int, sbatch: Sequence[str]) -> str:
    ours = [
        "--job-name=qpf",
        f"--array=0-{shards - 1}",
        f"--output={str(out).replace('%', '%%')}/logs/%A_%a.log",
        "--open-mode=append",
        "--requeue",
        f"--signal=B:USR1@{_WARNING_S}",
    ]
    # The user's options come last, where they override ours.
    lines = [*map(shlex.quote, ours), *([shlex.join(sbatch)] if sbatch else [])]
    if any("\n" in line for line in lines):
        raise InputError("Slurm cannot take a line break in an sbatch option or in --out.")
    # -P keeps a user's own filters.py or sweep.py from shadowing the packages.
    command = [sys.executable, "-P", "-m", "sweep", "run"]
    return _SCRIPT.format(
        directives="\n".join(f"#SBATCH {line}" for line in lines),
        folder=shlex.quote(str(Path.cwd())),
        command=shlex.join([*command, *arguments(options.given() | {"out": str(out)})]),
        shards=shards,
        requeues=_MOST_REQUEUES,
    )
