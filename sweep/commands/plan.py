"""What a sweep would take: its counts, and rough figures for memory and time."""

import math
from dataclasses import dataclass
from pathlib import Path

from sweep.execution import allocation
from sweep.options import Options
from sweep.planning import cohorts
from sweep.planning.settings import load_data, output_folder, settings
from sweep.planning.trials import make_plan
from sweep.storage.folder import Folder

_START_S = 13


@dataclass(frozen=True)
class Estimate:
    data: list[str]
    out: Path
    settings: int
    variants: int
    distinct: int
    """Variants and distinct filters are summed over the settings, and leave out the controls."""
    trials: int
    done: int
    left: int
    trainings: int
    simulated: list[str]
    """Filters that have no closed form."""
    workers: int
    memory: int
    seconds: float

    def __str__(self) -> str:
        other_shards = self.trials - self.done - self.left
        minutes = self.seconds / 60
        time = f"{minutes:,.0f} min" if minutes < 120 else f"{minutes / 60:,.1f} h"
        time = f"{self.seconds:.0f} s" if minutes < 2 else time
        facts = {
            "Settings": f"{self.settings:,}",
            "Variants": f"{self.variants:,}",
            "Distinct filters": f"{self.distinct:,}",
            "Trials": f"{self.trials:,}, with controls and seeds",
            "Done": f"{self.done:,}, in {self.out}",
            "Left": f"{self.left:,}, in {self.trainings:,} trainings"
            + (f" ({other_shards:,} more in other shards)" if other_shards else ""),
        }
        if self.trainings:
            facts["Memory"] = f"about {self.memory / 1e9:.1f} GB"
            facts["Time"] = f"roughly {time} without halving, on {self.workers} CPU workers"
        lines = [*self.data, *(f"{name:<17} {value}" for name, value in facts.items())]
        if self.simulated:
            lines.append(
                f"{len(self.simulated):,} of the filters, such as {self.simulated[0]}, have no "
                "closed form. They take the slower route through PennyLane's simulator, whose time "
                "is not counted above."
            )
        return "\n".join(lines)


def estimate(options: Options) -> Estimate:
    datasets = load_data(options)
    every_setting = settings(options, datasets)
    out = output_folder(options, datasets)
    folder = Folder.existing(out)
    finished = set(folder.finished().to_pylist() if folder else ())
    plan = make_plan(options, every_setting, finished)
    trained = folder.trainings.keys() if folder else set()
    trainings = [training for key, training in plan.trainings.items() if key not in trained]
    needed = cohorts.least_bytes(trainings)
    workers, spare = allocation.local_share(options, datasets, max(len(trainings), 1), needed)
    jobs = cohorts.pack(trainings, options.epochs, {}, cohorts.Capacity(workers, "cpu", spare))
    each = allocation.WORKER_BYTES + max(map(cohorts.memory, jobs), default=0)
    variants, distinct = map(sum, zip(*plan.filters.values(), strict=True))
    simulated = (own[0].filter for own in plan.missing.values() if not own[0].filter.closed_form)
    return Estimate(
        data=[dataset.describe(gray=every_setting[0].view.color == "gray") for dataset in datasets],
        out=out,
        settings=len(every_setting),
        variants=variants,
        distinct=distinct,
        trials=sum(map(len, plan.trial_ids.values())),
        done=sum(key in finished for ids in plan.trial_ids.values() for key in ids),
        left=sum(map(len, plan.missing.values())),
        trainings=len(trainings),
        simulated=list(dict.fromkeys(f.text for f in simulated)),
        workers=workers,
        memory=allocation.own_bytes(options, datasets) + workers * each,
        seconds=_START_S + math.fsum(map(cohorts.seconds, jobs)) / workers if jobs else 0,
    )
