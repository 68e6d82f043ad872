"""Inject seeded faults into real sweeps. Exits 1 if any sweep ends unlike an undisturbed one."""

import argparse
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

from faults.kinds import KINDS
from faults.trial import Trial, undisturbed, write_data


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/inject-faults", description=__doc__)
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--kind", action="append", choices=KINDS, help="default: each in turn")
    given = parser.parse_args()
    # A shell's background job ignores Ctrl-C, and so would the sweeps that it is to stop.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    kinds, failed = given.kind or list(KINDS), 0
    with tempfile.TemporaryDirectory() as name:
        images = write_data(Path(name, "digits.npz"))
        expected = undisturbed(images, Path(name, "undisturbed"))
        for seed in range(given.first_seed, given.first_seed + given.count):
            kind, began, verdict = kinds[seed % len(kinds)], time.monotonic(), "ok"
            trial = Trial(images, Path(name, str(seed)), seed)
            with trial.closing:
                try:
                    KINDS[kind](trial)
                    trial.check(expected)
                except Exception:
                    failed, verdict = failed + 1, f"FAILED\n{traceback.format_exc()}"
            print(
                f"seed {seed:<4}{kind:<21}{time.monotonic() - began:4.0f} s  {verdict}", flush=True
            )
    print(f"{given.count - failed} passed, {failed} failed")
    return bool(failed)


sys.exit(main())
