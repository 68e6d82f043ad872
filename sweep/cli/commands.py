"""The commands. Each imports what it needs when it runs, so that the others start quickly."""

import atexit
import gc
import io
import os
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

import sweep
from filters.errors import InputError
from sweep.cli.flags import EachFlagOnce, with_options
from sweep.execution import stopping as messages
from sweep.execution.errors import RayFailed
from sweep.options import VIEW, Options, flags

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
command = app.command(cls=EachFlagOnce)

_LEADERS = 10
_VIEW = [name for name, flag in flags().items() if flag.group == VIEW]
_READING = ["data", "resize", "range", "group_column", "test_size", "memory"]
_READING += ["labels", "label_column", "keep_duplicates"]

Spec = Annotated[Path | None, Argument(metavar="[SPEC.toml]", help="Options. Flags override it.")]
Dir = Annotated[Path, Argument(metavar="DIR", help="A results folder.")]
Dirs = Annotated[list[Path], Argument(metavar="DIR...", help="One or more results folders.")]
Text = Annotated[str, Argument(metavar="FILTER", help="Such as 'CNOT(0,3) CNOT(1,2)'.")]
Metric = Annotated[
    str | None, Option(help="accuracy, balanced_accuracy or macro_f1. Default: the sweep's")
]
Model = Annotated[str | None, Option(metavar="FILE.py:FUNCTION", help="The sweep's own model.")]


def run_command() -> None:
    # Imports make millions of lasting objects. Searching them for garbage, as they are made and
    # again at exit, would take a fifth of a short command's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with messages.speaking():
            app(prog_name="qpf")
    except (InputError, RayFailed) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(3 if isinstance(error, RayFailed) else 2)


def _version(wanted: bool) -> None:
    if wanted:
        print(f"qpf-sweep {sweep.__version__}")
        raise typer.Exit


@app.callback()
def _qpf(
    version: Annotated[
        bool, Option("--version", callback=_version, help="Print the version.")
    ] = False,
) -> None:
    """Sweep quantum pre-processing filters in front of an image classifier, and rank them."""


@command
@with_options()
def run(spec: Spec = None, **given: Any) -> None:
    """Run what is missing and print the leaders. The same command again resumes."""
    options = Options.of(spec, **given)
    from sweep.commands import run as running
    from sweep.execution import launch

    try:
        ran = running.run(options)
    except messages.Stopped as stop:
        if launch.stuck():
            # The rows are stored, and the janitor clears Ray away.
            os._exit(128 + stop.number)
        raise typer.Exit(128 + stop.number) from None
    from sweep.report import formats as ranking

    out = ran.folder.path
    if len(ran.folder.results.read(["trial_id"], setting_id=ran.setting_ids)):
        print(
            ranking.render(
                ran.folder, metric=options.metric, top=_LEADERS, settings=ran.setting_ids
            )
        )
    quoted = shlex.quote(str(out))
    print(f"\nResults are in {out / 'results'}. Next: qpf rank {quoted}, qpf report {quoted}")
    if ran.failed:
        print(f"{ran.failed:,} trials failed. See: qpf status {quoted}", file=sys.stderr)
        raise typer.Exit(1)


@command
@with_options()
def plan(spec: Spec = None, **given: Any) -> None:
    """Count the variants, distinct filters and trials left, and estimate memory and time."""
    options = Options.of(spec, **given)
    from sweep.commands.plan import estimate

    print(estimate(options))


@command
@with_options()
def submit(
    shards: Annotated[int, Option(min=1, max=100_000, help="Tasks in the job array.")],
    rest: Annotated[
        list[str] | None, Argument(metavar="[SPEC.toml] [-- SBATCH OPTIONS]", show_default=False)
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only print the script.")] = False,
    **given: Any,
) -> None:
    """Run the sweep as a Slurm job array."""
    sbatch = list(rest or ())
    spec = sbatch.pop(0) if sbatch and not sbatch[0].startswith("-") else None
    options = Options.of(spec, **given)
    from sweep.execution import slurm

    print(slurm.submit(options, shards, sbatch, dry_run))


@command
def status(folder: Dir) -> None:
    """Show how many trials are done, failed and left, also while a run is going."""
    from sweep.report.status import describe
    from sweep.storage.folder import Folder

    print(describe(Folder(folder)))


@command
def rank(
    folders: Dirs,
    top: Annotated[int | None, Option(min=1, help="Only this many, and the controls.")] = None,
    format: Annotated[Literal["table", "csv", "json", "markdown", "latex"], Option()] = "table",
    metric: Metric = None,
    all: Annotated[bool, Option("--all", help="List each merged variant too.")] = False,
) -> None:
    """Rank the distinct filters, with their gains over the controls."""
    from sweep.report import formats as ranking

    print(ranking.render(*folders, format=format, metric=metric, top=top, all=all))


@command
def report(
    folders: Dirs,
    out: Annotated[Path | None, Option(help="Default: DIR/report.html")] = None,
    figures: Annotated[Path | None, Option(help="Also write PDF and PNG plots here.")] = None,
    metric: Metric = None,
) -> None:
    """Write one HTML file that shows and explains the results."""
    print(sweep.write_report(*folders, out=out, figures=figures, metric=metric))


@command
@with_options(_VIEW)
def explain(text: Text, **given: Any) -> None:
    """Draw a circuit, and give each channel's formula and the shortest equivalent circuit."""
    import filters
    from sweep.planning.variants import sources

    views = sources(Options.of(**given))
    print("\n\n".join(str(filters.explain(filters.parse(text, **v.settings()))) for v in views))


@command
@with_options([*_VIEW, *_READING])
def apply(
    text: Text,
    out: Annotated[Path, Option(metavar="FILE.npz", help="Where to write.")],
    **given: Any,
) -> None:
    """Write filtered images as x_train, y_train, x_test and y_test."""
    from sweep.commands import apply as applying

    print(applying.apply(text, Options.of(**given), out))


@command
def export(
    folder: Dir,
    out: Annotated[Path, Option(metavar="FILE.keras", help="Where to write.")],
    text: Annotated[str | None, Argument(metavar="[FILTER]", help="Default: the best.")] = None,
    seed: Annotated[int | None, Option(help="Default: the lowest.")] = None,
    setting: Annotated[str | None, Option(help="An id from `qpf status`.")] = None,
    classes: Annotated[str | None, Option(help="One pair of a `--classes pairs` sweep.")] = None,
    model: Model = None,
) -> None:
    """Write a filter and its trained classifier as one Keras model."""
    row = sweep.export(
        folder, text, out=out, seed=seed, setting=setting, classes=classes, model=model
    )
    print(
        f"Wrote {out}: {row['filter']} on {row['dataset']} [{row['setting_id'][:6]}], "
        f"seed {row['seed']}, test accuracy {row['test_accuracy']:.2%}.\n"
        f"It takes images of shape {tuple(row['shape'])} with values from {row['scale'][0]:g} to "
        f"{row['scale'][1]:g}, and gives the probabilities of: {', '.join(row['class_names'])}"
    )


@command
def verify(
    folder: Dir,
    rows: Annotated[int, Option(min=1, help="How many rows to recompute.")] = 3,
    data: Annotated[str | None, Option(help="Where the data is, if it has moved.")] = None,
    model: Model = None,
) -> None:
    """Recompute sampled rows with PennyLane's simulator and plain Keras `fit`."""
    lines = sweep.verify(folder, rows=rows, data=data, model=model)
    print(lines.to_string(index=False, float_format="{:.4f}".format))
    if wrong := (~lines["ok"]).sum():
        print(f"\nMISMATCH in {wrong:,} of {len(lines):,} comparisons.")
        raise typer.Exit(1)
    print("\nEvery row matches its stored predictions, and the recomputed rows agree.")
