"""The plain sweep: every filter that the options list, under every setting, then tuning."""

from collections import Counter
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from filters.parsing import names_file
from filters.spaces import is_built_in
from sweep.execution.engine import Engine, discard_finished
from sweep.execution.launch import Launcher
from sweep.execution.progress import Progress
from sweep.options import Options
from sweep.planning import variants
from sweep.planning.trials import Plan, make_plan, trainings_of
from sweep.spec.trials import Setting
from sweep.storage import runs
from sweep.storage.checkpoints import Checkpoints
from sweep.storage.folder import Folder
from sweep.strategies import halving, tuning


class RunSummary(NamedTuple):
    folder: Folder
    settings: list[Setting]
    trial_ids: pa.ChunkedArray
    """All of the sweep, in every shard."""
    failures: Counter[str]
    """How many trials failed in this run, by cause."""


def run_sweep(
    folder: Folder, options: Options, settings: list[Setting], progress: Progress
) -> RunSummary:
    """Train whatever the folder lacks."""
    finished = folder.finished()
    if options.halving:
        finished = pa.chunked_array(
            finished.chunks + folder.stopped.read()["trial_id"].chunks, pa.string()
        )
    # Going by the record of the last run spares the seconds that importing PennyLane takes.
    if _is_all_text(options) and (recorded := runs.recorded_trials(folder, options, settings)):
        ids = pa.chunked_array(recorded.values())
        if pc.all(pc.is_in(ids, finished)).as_py() and tuning.is_done(folder, options, settings):
            runs.record(folder, options, settings, recorded)
            checkpoints = Checkpoints(folder.path)
            for stage in (folder, folder.tuning()):
                discard_finished(checkpoints, stage)
            progress.say(f"All {len(ids):,} trials are done.")
            return RunSummary(folder, settings, ids, Counter())

    with Launcher(options, list({setting.dataset for setting in settings})) as launcher:
        if not len(finished):
            # There is sure to be work, so Ray and Keras can load during the planning.
            counts = {view: one.count() for view, one in variants.by_view(options).items()}
            launcher.start_early(sum(counts[s.view] * len(s.splits) for s in settings))
        return run_plan(folder, options, make_plan(options, settings), launcher, progress)


def run_plan(
    folder: Folder, options: Options, plan: Plan, launcher: Launcher, progress: Progress
) -> RunSummary:
    """Record the plan, train what is missing of it, and tune."""
    recorded, settings = plan.ids_by_setting(), list(plan.by_setting)
    runs.record(folder, options, settings, recorded)
    engine = Engine(folder, launcher, progress, options.checkpoint_every)
    left = engine.prepare(plan.own)
    counted = (*plan.count_filters(), len(plan.trials), len(left), len(trainings_of(left)))
    progress.say(
        "Variants: {:,}. Distinct filters: {:,}. Trials, with controls and seeds: {:,}. "
        "To run: {:,}, in {:,} trainings.".format(*counted)
    )
    if left:
        engine.run(halving.survivors(engine, plan.own, options.metric) if options.halving else left)
    failed = engine.failed | tuning.tune(folder, options, plan, launcher, progress)
    ids = pa.chunked_array(recorded.values(), pa.string())
    return RunSummary(folder, settings, ids, Counter(failed.values()))


def _is_all_text(options: Options) -> bool:
    """Return whether the options decide the trials, with no file or object that can change."""
    named = (*options.filter, *options.classical, *options.model)
    plain = all(isinstance(item, str) and not names_file(item) for item in named)
    return plain and (not options.space or is_built_in(options.space))
