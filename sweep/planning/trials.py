"""The plan: every trial of a sweep, and the trainings that the missing ones need."""

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field, replace

import filters
from sweep.data import Split
from sweep.options import Options
from sweep.planning import variants
from sweep.planning.settings import Setting
from sweep.spec.ids import digest
from sweep.spec.jobs import Inputs, Training


@dataclass(frozen=True, eq=False, slots=True)
class Trial:
    """One row of the results."""

    id: str
    setting: Setting
    split: Split
    filter: filters.Filter
    class_id: str


@dataclass(frozen=True)
class Plan:
    trial_ids: dict[str, list[str]] = field(default_factory=dict)
    """By setting: all trials of the sweep, in every shard, done or not."""
    filters: dict[str, tuple[int, int]] = field(default_factory=dict)
    """By setting: how many variants there are, and how many distinct filters, without controls."""
    trainings: dict[str, Training] = field(default_factory=dict)
    """By id: those of this shard that a missing trial needs."""
    missing: dict[str, list[Trial]] = field(default_factory=lambda: defaultdict(list))
    """By training."""
    fields: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    """By setting and class: the trainings of this shard, done or not."""
    safe: set[tuple[str, str]] = field(default_factory=set)
    """The (setting, class) pairs that halving must not stop: controls, and any partly finished."""


def make_plan(options: Options, settings: list[Setting], finished: Container[str]) -> Plan:
    sources = variants.sources(options)
    generated = {view: variants.generate(options, view, source) for view, source in sources.items()}
    plan = Plan()
    shards: dict[str, int] = {}
    for number, setting in enumerate(settings):
        _add(plan, options, setting, generated[setting.view], finished, shards, number)
    return plan


def _add(
    plan: Plan,
    options: Options,
    setting: Setting,
    generated: list[filters.Filter],
    finished: Container[str],
    shards: dict[str, int],
    number: int,
) -> None:
    recipe, shape = setting.recipe, setting.dataset.images.shape[1:]
    classes: dict[str, list[filters.Filter]] = defaultdict(list)
    inputs: dict[str, Inputs] = {}
    models: dict[str, str] = {}
    unusual: dict[str, tuple[str]] = {}
    for f in generated:
        trained = variants.as_trained(f, recipe, shape, 0)
        seen = variants.inputs_of(trained, recipe)
        key = seen.id
        if recipe.classifier.build:
            features = trained.view.output_shape(shape, len(trained.channels))
            model = recipe.classifier.id_for(features, len(setting.splits[0].classes))
            if features not in setting.shapes:
                # The setting's id does not cover this model, so the class's and trials' ids must.
                unusual[key := digest(key, model)] = (model,)
            models[key] = model
        inputs.setdefault(key, seen)
        classes[key].append(f)
    quantum = [sum(f.kind == "quantum" for f in members) for members in classes.values()]
    plan.filters[setting.id] = (sum(quantum), sum(map(bool, quantum)))

    mine, count = options.shard or (0, 1)
    # Neighbours in this order share channels, so a shard's cohorts stay cheap.
    order = sorted(classes, key=lambda key: ([c.key for c in inputs[key].channels], key))
    by_filter = options.halving or len(order) >= min(4 * count, len(setting.splits))
    ids = plan.trial_ids[setting.id] = []
    entrants = plan.fields[setting.id] = defaultdict(list)
    for place, class_id in enumerate(order):
        members, seen = classes[class_id], inputs[class_id]
        if any(f.kind == "control" for f in members):
            plan.safe.add((setting.id, class_id))
        own = replace(recipe, train_angles=seen.learning is not None)
        if class_id in models:
            own = replace(own, classifier=replace(own.classifier, fingerprint=models[class_id]))
        extra = unusual.get(class_id, ())
        for position, split in enumerate(setting.splits):
            if setting.view.shots:
                sampled = variants.as_trained(members[0], recipe, shape, split.seed)
                seen = variants.inputs_of(sampled, recipe)
            training = digest(split.id, split.seed, own.key, seen.id)
            share = (place, len(order)) if by_filter else (position, len(setting.splits))
            # A training that two settings share stays with the first shard that got it.
            shard = shards.setdefault(training, (share[0] * count // share[1] + number) % count)
            if shard == mine:
                entrants[class_id].append(training)
            for f in members:
                trial = digest(setting.id, split.id, split.seed, f.fingerprint, *extra)
                ids.append(trial)
                if trial in finished:
                    plan.safe.add((setting.id, class_id))
                elif shard == mine:
                    plan.missing[training].append(Trial(trial, setting, split, f, class_id))
            if training in plan.missing and training not in plan.trainings:
                plan.trainings[training] = Training(
                    training, seen, split, own, setting.dataset.digest, shape
                )
