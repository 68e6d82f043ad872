"""Time loading pictures with a table of labels, against only decoding them on the same cores."""

import argparse
import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.timing import CORES
from sweep import data

# A file type, a height and width, and the size to load at. HAM10000's would not fit unresized.
CASES = {
    "small": ("png", (32, 32), None),
    "medium": ("jpg", (128, 128), None),
    "large": ("jpg", (450, 600), (28, 28)),
}


def write(folder: Path, suffix: str, size: tuple[int, int], count: int) -> list[Path]:
    """Write smooth pictures with some grain and their labels, and return the pictures' paths."""
    rng = np.random.default_rng(0)
    grain = rng.integers(0, 16, (*size, 3), dtype=np.uint8)
    paths = [folder / f"images_part_{at % 2}" / f"ISIC_{at:07}.{suffix}" for at in range(count)]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        coarse = Image.fromarray(rng.integers(0, 240, (6, 6, 3), dtype=np.uint8))
        Image.fromarray(np.asarray(coarse.resize(size[::-1])) // 16 * 15 + grain).save(path)
    rows = (f"L{at // 2},{path.stem},c{at % 7},{at % 80}\n" for at, path in enumerate(paths))
    (folder / "metadata.csv").write_text("lesion_id,image_id,dx,age\n" + "".join(rows))
    return paths


def decode(paths: list[Path], resize: tuple[int, int] | None = None) -> None:
    """Decode each picture to an array with Pillow, and keep none."""
    for path in paths:
        with Image.open(path) as picture:
            np.asarray(picture.resize(resize, Image.Resampling.BILINEAR) if resize else picture)


def seconds(job: Callable[[], object]) -> float:
    """Return the wall time of one call."""
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def measure(name: str, count: int, repeats: int) -> dict[str, float]:
    """Return the median seconds of loading and of each way to decode, timed in turns."""
    suffix, size, resize = CASES[name]
    with (
        tempfile.TemporaryDirectory() as folder,
        ThreadPoolExecutor(len(CORES)) as threads,
        ProcessPoolExecutor(len(CORES), multiprocessing.get_context("spawn")) as processes,
    ):
        paths = write(Path(folder), suffix, size, count)
        shares = [paths[at :: len(CORES)] for at in range(len(CORES))]
        jobs: dict[str, Callable[[], object]] = {
            "load": lambda: data.load(folder, resize=resize),
            "one thread": lambda: decode(paths),
            "threads": lambda: list(threads.map(decode, shares)),
            "processes": lambda: list(processes.map(decode, shares)),
        }
        if resize:
            sizes = [resize] * len(shares)
            jobs["processes that resize too"] = lambda: list(processes.map(decode, shares, sizes))
        rounds = [{way: seconds(job) for way, job in jobs.items()} for _ in range(repeats + 1)]
    # The first round pays for imports and for starting the processes.
    return {way: statistics.median(times[way] for times in rounds[1:]) for way in jobs}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.pictures", description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    for name in given.cases:
        times = measure(name, given.count, given.repeats)
        load = times.pop("load")
        ways = ", ".join(f"{way} {s:.2f} s (ratio {load / s:.2f})" for way, s in times.items())
        print(f"{name} {CASES[name]}: load {load:.2f} s; decoding with {ways}", flush=True)


if __name__ == "__main__":
    main()
