"""Packing trainings into cohorts that share channels, fit in memory and keep every worker busy."""

import itertools
import math
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from filters.arrays import chunks
from filters.errors import InputError
from filters.evaluation.images import seconds_for_a_patch
from sweep.spec.classifiers import MOST_WEIGHTS
from sweep.spec.jobs import READ_COST, Job
from sweep.spec.metrics import MOST_CLASSES_FOR_AUC
from sweep.spec.trials import Training

_MOST_MEMBERS = {"cpu": 64, "gpu": 2048}
_MOST_LEARNERS = {"cpu": 16, "gpu": 256}
_ENOUGH_BANK_BYTES = {"cpu": 3 << 30, "gpu": 7 << 30}
"""More than this buys no speed, so it is only used when a single filter needs it."""
_SMALL_BANK_BYTES = {"cpu": 700 << 20, "gpu": 7 << 30}
"""A bank is larger than this only to hold a few channels that its filters share."""
_FEW_CHANNELS, _ENOUGH_CHANNELS = 20, 16
"""A group with more than the first is cut into banks of the second.

Three times as many would save a small part of the time, and double a worker's memory.
"""
_LEAST_SHARING = 1.5
"""Filters for each channel."""
_WINDOW = 4096

BYTES_PER_WEIGHT = 4 * 18
"""The weight, its moments and gradient, and their copies on the way into a checkpoint."""

# Rough times on one core, in units of one multiply-add of a wide product.
_UNIT_S = 2e-11
_FILTER, _LEARN, _UPDATE, _STEP = 100, 250, 30, 2e6


@dataclass(frozen=True)
class Capacity:
    workers: int
    device: str
    bytes: int
    """What each worker may spend on filtered images and a cohort's weights."""


def pack(
    trainings: Iterable[Training], until: int | None, started: Mapping[str, int], capacity: Capacity
) -> list[Job]:
    """Return jobs that bring `trainings` to epoch `until` or to their end, longest first.

    `started` gives the epoch of those that have a checkpoint. Jobs with `until` are rungs.
    """
    groups: dict[object, list[Training]] = defaultdict(list)
    for t in trainings if until else _longest(trainings, started):
        alone = None if t.recipe.in_cohorts and not t.fit else t.id
        start = started.get(t.id, 0)
        groups[t.split.id, t.split.seed, t.recipe.shared, t.inputs.family, start, alone].append(t)
    # Groups of the same filters, for other seeds or classes, are cut alike and compile once.
    shapes = [(bank_bytes(g[0], 1), *(t.inputs.id for t in g)) for g in groups.values()]
    copies, cuts, jobs = Counter(shapes), {}, []
    for shape, group in zip(shapes, groups.values(), strict=True):
        if shape not in cuts:
            cuts[shape] = _cut(group, copies[shape], capacity)
        start = started.get(group[0].id, 0)
        for places in cuts[shape]:
            members = tuple(group[place] for place in places)
            room = _bank_budget(members[0], len(members), capacity)
            last = until or max(member.recipe.epochs for member in members)
            jobs.append(Job(members, last, room, start, rung=bool(until)))
    return sorted(jobs, key=lambda job: -seconds(job))


def _longest(trainings: Iterable[Training], started: Mapping[str, int]) -> Iterator[Training]:
    """Yield the trainings that must be run, each with the `shorter` ones to read off it."""
    alike: dict[object, list[Training]] = defaultdict(list)
    for t in trainings:
        rates = (t.recipe.learning_rate, t.recipe.weight_decay)
        alike[t.split.id, t.split.seed, t.inputs.id, t.recipe.shared, rates].append(t)
    for group in alike.values():
        group.sort(key=lambda t: -t.recipe.epochs)
        while group:
            longest, *rest = group
            # A checkpoint has left the epochs before it behind.
            shorter = tuple(t for t in rest if t.recipe.epochs > started.get(longest.id, 0))
            yield replace(longest, shorter=shorter) if shorter else longest
            group = rest[len(shorter) :]


def bank_bytes(training: Training, channels: int) -> int:
    split = training.split
    if training.inputs.learning and training.recipe.in_cohorts:
        return 1
    values = channels * math.prod(training.inputs.view.grid(training.image_shape))
    return 4 * values * (len(split.train) + len(split.val) + len(split.test))


def channel_count(trainings: Iterable[Training]) -> int:
    return len({channel.key for t in trainings for channel in t.inputs.channels})


def memory(job: Job) -> int:
    """Return roughly how many bytes a worker holds for the job."""
    bank = min(job.bank_bytes, bank_bytes(job.trainings[0], channel_count(job.trainings)))
    return bank + len(job.trainings) * _member_bytes(job.trainings[0])


def seconds(job: Job) -> float:
    """Return a rough time on one CPU core, for ordering jobs and for `qpf plan`."""
    first, channels = job.trainings[0], channel_count(job.trainings)
    images, weights = len(first.split.train), len(job.trainings) * weight_count(first)
    steps = math.ceil(images / first.recipe.batch_size)
    values = images * channels * first.positions
    epoch: float = 2 * (images * weights + values * READ_COST) + len(first.split.val) * weights
    epoch += steps * (weights * _UPDATE + _STEP)
    if first.inputs.learning:
        epoch += images * len(job.trainings) * first.widths[0] * _LEARN
    if not first.recipe.in_cohorts:
        # Henderson's network. A user's model is unknown, and is taken to be of that size.
        epoch = images * first.positions * 3 * 1250 * (first.width + 16) * 2
    epochs = job.until - job.start
    passes = epochs if bank_bytes(first, channels) > job.bank_bytes else 1
    simulating = seconds_for_a_patch([c for t in job.trainings for c in t.inputs.channels])
    filtering = _UNIT_S * values * _FILTER + simulating * bank_bytes(first, 1) / 4
    return float(_UNIT_S * epochs * epoch + passes * filtering)


def weight_count(training: Training) -> int:
    return sum(a * b for a, b in itertools.pairwise(training.widths))


def least_bytes(trainings: Iterable[Training]) -> int:
    """Return the memory that the largest training needs. Refuses one too large to store."""
    alike = {(t.recipe, t.shape, len(t.split.train), len(t.split.classes)): t for t in trainings}
    for training in alike.values():
        if training.size.weights > MOST_WEIGHTS:
            raise InputError(
                f"The model {training.recipe.model.name} has {training.size.weights:,} "
                f"weights or more, and the limit is {MOST_WEIGHTS:,}. Use a smaller model, or "
                "smaller images with --resize."
            )
    return max(map(_member_bytes, alike.values()), default=0)


def _member_bytes(training: Training) -> int:
    """Return the memory that training one classifier takes, apart from the filtered images."""
    batch, size = min(training.recipe.batch_size, len(training.split.train)), training.size
    if training.recipe.in_cohorts:
        # A filter that learns also has its channels' gradients, and what lies behind them.
        copies = 12 if training.inputs.learning else 1
        values = training.width * (3 * sum(training.widths[1:]) + copies * training.positions)
    else:
        # Each value has a gradient, and convolutions copy theirs into another layout.
        values = 4 * size.activations
    split = training.split
    classes = len(split.classes) if len(split.classes) <= MOST_CLASSES_FOR_AUC else 0
    # The probabilities behind the AUC are held twice while they are joined.
    probabilities = 2 * classes * (len(split.val) + len(split.test))
    return BYTES_PER_WEIGHT * size.weights + 4 * (batch * values + probabilities)


def _bank_budget(training: Training, members: int, capacity: Capacity) -> int:
    """Return the bytes that a cohort of such trainings may spend on filtered images."""
    spare = capacity.bytes - members * _member_bytes(training)
    # `fit` is handed a shuffled copy, and makes another.
    spare //= 1 if training.recipe.in_cohorts else 3
    own = bank_bytes(training, len(training.inputs.channels))
    return max(1, min(spare, max(own, _ENOUGH_BANK_BYTES[capacity.device])))


def _cut(group: list[Training], copies: int, capacity: Capacity) -> list[list[int]]:
    """Return cohorts as lists of places in `group`. `copies` groups will be cut this way."""
    first = group[0]
    if len(group) == 1:
        return [[0]]
    fitting = max(1, capacity.bytes // 3 // _member_bytes(first))
    most = (_MOST_LEARNERS if first.inputs.learning else _MOST_MEMBERS)[capacity.device]
    fewest = math.ceil(len(group) / min(most, fitting))
    # A cohort costs about two members more than its size. The slowest worker decides.
    pieces = min(
        range(fewest, min(fewest + capacity.workers, len(group) + 1)),
        key=lambda k: math.ceil(k * copies / capacity.workers) * (math.ceil(len(group) / k) + 2),
    )
    size = math.ceil(len(group) / pieces)
    if first.inputs.learning:
        # Every member takes as many steps through its gates as the longest one.
        order = sorted(range(len(group)), key=lambda place: len(group[place].learning.gates))
        return [order[span] for span in chunks(len(order), size)]
    room = _bank_budget(first, size, capacity)
    width, filters = len(first.inputs.channels), len({t.inputs.id for t in group})
    if (count := channel_count(group)) > _FEW_CHANNELS:
        enough = _ENOUGH_CHANNELS if width * filters >= _LEAST_SHARING * count else 0
        wanted = bank_bytes(first, max(width, enough))
        room = min(room, max(wanted, _SMALL_BANK_BYTES[capacity.device]))
    cut = _gather(group, size, room // bank_bytes(first, 1))
    if len(cut) <= pieces:
        return _balanced(cut, group) if capacity.device == "cpu" and pieces > 1 else cut

    def cost(cut: list[list[int]]) -> float:
        jobs = (Job(tuple(group[p] for p in places), first.recipe.epochs, room) for places in cut)
        return sum(map(seconds, jobs))

    # Either few channels that stay in memory, or many that are filtered anew in each epoch.
    return min(cut, _gather(group, size, math.inf), key=cost)


def _balanced(cut: list[list[int]], group: list[Training]) -> list[list[int]]:
    """Move members from the slowest cohort to the fastest, where they bring no new channel."""
    keys = [{channel.key for channel in t.inputs.channels} for t in group]

    def time(places: list[int]) -> float:
        return seconds(Job(tuple(group[place] for place in places), 1, sys.maxsize))

    times = list(map(time, cut))
    while True:
        slow, fast = int(np.argmax(times)), int(np.argmin(times))
        held = set().union(*(keys[place] for place in cut[fast]))
        place = next((place for place in cut[slow] if keys[place] <= held), None)
        if place is None or len(cut[slow]) == 1 or time([*cut[fast], place]) >= times[slow]:
            return cut
        cut[slow].remove(place)
        cut[fast].append(place)
        times[slow], times[fast] = time(cut[slow]), time(cut[fast])


def _gather(group: list[Training], size: int, most_channels: float) -> list[list[int]]:
    """Return cohorts made greedily, by adding the training that brings the fewest new channels."""
    cohorts = []
    window = max(1, _WINDOW // size) * size
    for offset in range(0, len(group), window):
        keys = [{c.key for c in t.inputs.channels} for t in group[offset : offset + window]]
        users = defaultdict(list)
        for place, own in enumerate(keys):
            for key in own:
                users[key].append(place)
        needs = np.array([len(own) for own in keys], float)
        while np.isfinite(needs).any():
            new, held, cohort = needs.copy(), set[str](), list[int]()
            while len(cohort) < size and np.isfinite(new[place := int(new.argmin())]):
                if cohort and new[place] and len(held) + new[place] > most_channels:
                    break
                cohort.append(offset + place)
                needs[place] = new[place] = np.inf
                for key in keys[place] - held:
                    new[users[key]] -= 1
                held |= keys[place]
            cohorts.append(cohort)
    return cohorts
