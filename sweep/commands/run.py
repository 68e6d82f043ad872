"""A sweep from start to end: options, plan, cohorts, rows."""

import logging
from collections import Counter
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

import filters
from filters.spaces import is_built_in
from sweep.execution import stopping as messages
from sweep.execution.collector import Collector
from sweep.execution.launch import Launcher
from sweep.execution.progress import Progress
from sweep.execution.ray import scratch
from sweep.execution.scheduler import Scheduler
from sweep.options import Options
from sweep.planning import cohorts, variants
from sweep.planning.settings import Setting, load_data, output_folder, settings
from sweep.planning.trials import Plan, make_plan
from sweep.report import tensorboard
from sweep.storage import rows
from sweep.storage.folder import Folder
from sweep.strategies.halving import Race

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Ran:
    folder: Folder
    setting_ids: list[str]
    trial_ids: pa.ChunkedArray
    failed: int
    """Trials that failed in this run."""


def run(options: Options) -> Ran:
    with messages.speaking(options.quiet):
        try:
            with messages.stoppable():
                return _run(options)
        except KeyboardInterrupt:
            log.warning("Stopped. Finished work is stored: run the same command again to resume.")
            raise
        finally:
            scratch.remove_abandoned()


def _run(options: Options) -> Ran:
    if options.tensorboard:
        tensorboard.check_installed()
    datasets = load_data(options)
    every_setting = settings(options, datasets)
    folder = Folder.create(output_folder(options, datasets))
    for dataset in datasets:
        log.info("%s", dataset.describe(gray=every_setting[0].view.color == "gray"))
    for sizes in dict.fromkeys(_sizes(setting) for setting in every_setting):
        log.info("%s", sizes)

    finished = folder.finished()
    sweep_id = rows.sweep_id(options, every_setting)
    setting_ids = [setting.id for setting in every_setting]
    recorded = _recorded_trials(folder, options, sweep_id, setting_ids)
    trial_ids = pa.chunked_array(recorded.values(), pa.string())
    failed = 0
    if recorded and _all_settled(folder, options, trial_ids, finished):
        rows.record(folder, options, every_setting, recorded)
        log.info("All %s trials are done.", f"{len(trial_ids):,}")
    else:
        with Launcher(options, datasets) as launcher:
            if not len(finished):
                # There is sure to be work, so Ray and Keras can load while PennyLane does.
                launcher.begin(_most_trainings(options, every_setting))
            plan = make_plan(options, every_setting, set(finished.to_pylist()))
            messages.raise_if_stopped()
            trial_ids = pa.chunked_array(plan.trial_ids.values(), pa.string())
            rows.record(folder, options, every_setting, plan.trial_ids)
            failed = _train(folder, options, every_setting, plan, launcher)
    if options.tensorboard:
        tensorboard.write(folder, setting_ids)
    return Ran(folder, setting_ids, trial_ids, failed)


def _train(
    folder: Folder, options: Options, every_setting: list[Setting], plan: Plan, launcher: Launcher
) -> int:
    collector = Collector(folder, plan, options.checkpoint_every)
    reused = collector.reuse()
    trainings = {key: training for key, training in plan.trainings.items() if key not in reused}
    counts = [f"{sum(column):,}" for column in zip(*plan.filters.values(), strict=True)]
    total = sum(map(len, plan.trial_ids.values()))
    left = sum(len(plan.missing[key]) for key in trainings)
    log.info(
        "Variants: %s. Distinct filters: %s. Trials, with controls and seeds: %s. "
        "To run: %s, in %s trainings.",
        *counts,
        *(f"{count:,}" for count in (total, left, len(trainings))),
    )
    if not trainings:
        return 0
    with Progress(trainings.values(), options.quiet) as progress:
        pool = launcher.pool(len(trainings), cohorts.least_bytes(trainings.values()))
        scheduler = Scheduler(pool, collector, progress.advance)
        try:
            if options.halving:
                race = Race(plan, collector, folder.rungs, options.metric)
                trainings = race.run(every_setting, trainings, scheduler, progress)
            scheduler.train(trainings.values(), options.epochs)
        finally:
            collector.flush()
    causes: Counter[str] = Counter()
    for training, cause in collector.failed.items():
        causes[cause] += len(plan.missing[training])
    for cause, count in causes.most_common(3):
        log.warning("%s trials failed: %s", f"{count:,}", cause)
    return causes.total()


def _sizes(setting: Setting) -> str:
    split = setting.splits[0]
    sizes = (
        f"{len(split.train):,} training, {len(split.val):,} validation, {len(split.test):,} test"
    )
    which = f" for classes {split.label}" if split.label else ""
    return f"{setting.dataset.name}: {sizes} images{which}"


def _recorded_trials(
    folder: Folder, options: Options, sweep_id: str, setting_ids: list[str]
) -> dict[str, pa.Array]:
    """Each setting's trials as this very sweep planned them before, without importing PennyLane.

    Empty if the sweep is new, or if it uses files or objects that may have changed.
    """
    texts = all(
        isinstance(item, str) and not filters.names_file(item)
        for item in (*options.filter, options.model)
    )
    if not texts or (options.space and not is_built_in(options.space)):
        return {}
    plans = folder.plans.read(["setting_id", "trial_ids"], sweep_id=[sweep_id])
    found = dict(zip(plans["setting_id"].to_pylist(), plans["trial_ids"], strict=True))
    return {key: found[key].values for key in setting_ids} if found.keys() == {*setting_ids} else {}


def _all_settled(folder: Folder, options: Options, trials: pa.Array, finished: pa.Array) -> bool:
    settled = pc.is_in(trials, finished)
    if options.halving:
        settled = pc.or_(settled, pc.is_in(trials, folder.stopped.read(["trial_id"])["trial_id"]))
    return bool(pc.all(settled).as_py())


def _most_trainings(options: Options, every_setting: list[Setting]) -> int:
    sources = variants.sources(options)
    counts = {view: variants.count(options, view, source) for view, source in sources.items()}
    return sum(counts[setting.view] * len(setting.splits) for setting in every_setting)
