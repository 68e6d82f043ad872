"""The generator: which filters a sweep asks for, and which of them are the same problem."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any

import filters
from filters.circuits.program import Program
from filters.errors import InputError
from filters.evaluation.probing import check_unchanged
from filters.keras.trainable import trainable_forms
from filters.spaces import space_size
from sweep.options import Options
from sweep.spec.ids import digest
from sweep.spec.jobs import Inputs, Recipe

CONTROLS = ("raw", "identity")
MOST_SETTINGS = 10_000

_AXES = ("encoding", "readout", "kernel", "noise", "shots")
_FIXED = ("stride", "padding", "color")


@dataclass(frozen=True)
class Sources:
    """Where the filters of one view come from. Knowing this needs no PennyLane."""

    space: bool
    listed: tuple[Any, ...]


def sources(options: Options) -> dict[filters.View, Sources]:
    """Each view of the sweep. A `Filter` keeps its own, but for the options that were given."""
    given = {name: getattr(options, name) for name in (*_AXES, *_FIXED)}
    given = {name: value for name, value in given.items() if name in options.model_fields_set}
    check_settings(math.prod(len(given[name]) for name in _AXES if name in given))

    def views(base: filters.View) -> list[filters.View]:
        own: dict[str, Any] = base.settings()
        if base.stride == base.kernel:
            del own["stride"]
        axes = [value if name in _AXES else [value] for name, value in given.items()]
        chosen = (dict(zip(given, values, strict=True)) for values in itertools.product(*axes))
        return [filters.View.of(**own | values) for values in chosen]

    usual = views(filters.View.of())
    space = options.has_space
    listed: dict[filters.View, list[Any]] = {view: [] for view in usual if space}
    for item in options.filter:
        for view in views(item.view) if isinstance(item, filters.Filter) else usual:
            listed.setdefault(view, []).append(item)
    return {view: Sources(space and view in usual, tuple(items)) for view, items in listed.items()}


def check_settings(count: int) -> None:
    if count > MOST_SETTINGS:
        raise InputError(
            f"These options combine to {count:,} settings, and the limit is {MOST_SETTINGS:,}. "
            "Give fewer values."
        )


def generate(options: Options, view: filters.View, source: Sources) -> list[filters.Filter]:
    """The controls, then every variant under `view`, each once."""
    found = [filters.control(name, view) for name in CONTROLS]
    if source.space:
        found += filters.space(view, **_space(options))
    for item in source.listed:
        if isinstance(item, filters.Filter):
            check_unchanged(item.channels)
            found.append(item.with_view(view))
        elif callable(item):
            found.append(filters.from_pennylane(item, **view.settings()))
        else:
            found.append(filters.parse(str(item), **view.settings()))
    if options.train_angles:
        _check_angles_learn(found)
    return list({f.fingerprint: f for f in found}.values())


def count(options: Options, view: filters.View, source: Sources) -> int:
    """The most filters that `generate` would return, found without making them."""
    spanned = space_size(view, **_space(options)) if source.space else 0
    return len(CONTROLS) + spanned + len(source.listed)


def _space(options: Options) -> dict[str, Any]:
    chosen = {"gates": options.gates, "depth": options.depth or 2, "sample": options.sample}
    return {"name": options.space, **chosen}


def _check_angles_learn(found: list[filters.Filter]) -> None:
    with_angles = list(filter(has_angles, found))
    if not with_angles:
        raise InputError(
            "--train-angles has nothing to learn, because no gate of these filters has an angle. "
            "Use gates such as CRY[0.5], or leave the option out."
        )
    for f in with_angles:
        trainable_forms(f)


def has_angles(f: filters.Filter) -> bool:
    """A function of the pixels counts as having some."""
    return any(gate.angles for gate in f.gates) or any(isinstance(p, Program) for p in f.parts)


def as_trained(
    f: filters.Filter, recipe: Recipe, shape: tuple[int, ...], seed: int
) -> filters.Filter:
    """The filter whose output the classifier of `f` sees, on images of this `shape`."""
    view = f.view
    if f.text == "raw":
        # To a dense layer, patches that tile the image are the image, and they can join a cohort.
        tiled = view.stride == view.kernel and not (
            shape[0] % view.kernel[0] or shape[1] % view.kernel[1]
        )
        if tiled and recipe.classifier.hidden is not None:
            return f
        return filters.control("raw", filters.View.of(kernel=1, color=view.color))
    return f.with_view(replace(view, seed=seed)) if view.shots else f


def inputs_of(f: filters.Filter, recipe: Recipe) -> Inputs:
    """Order and sign are dropped where the first layer provably absorbs them."""
    if recipe.train_angles and has_angles(f):
        pixels = filters.control("raw", filters.View.of(kernel=1, color="channels"))
        key = digest("learning", f.fingerprint, tuple(f.view.settings().items()))
        return Inputs(key, pixels.view, pixels.channels, pixels.signs, f)
    if recipe.classifier.build:
        key = digest(tuple(channel.key for channel in f.channels), f.signs)
        return Inputs(key, f.view, f.channels, f.signs)
    channels = tuple(sorted(f.channels, key=lambda channel: channel.key))
    return Inputs(f.class_id, f.view, channels, (1,) * len(channels))
