"""The arithmetic of a cohort of dense classifiers, written once in `keras.ops`.

Members share channels, so the first layer is one wide product for each channel, over all the
members that use it. Each (member, channel) pair is a *slot*. Channels with equally many slots form
a *block*, which is one batched product. Activations are (members, units, batch): with the batch
last, the softmax vectorises however few classes there are.

The positions are one *section*, or two where the images have a margin. Parameters are a flat list:
one (channels, slots x units, positions) kernel for each section and block, the first layer's bias,
then the (members, units, inputs) kernel and the bias of each later layer. Filters that learn add
their (members, parameters) angles or weights at the end, and share no channel.
"""

from collections.abc import Callable
from functools import lru_cache, partial, reduce
from typing import Any, NamedTuple

import numpy as np

from filters.arrays import Array
from filters.keras.trainable import Family
from sweep.training import backend
from sweep.training.backend import Tensor, take

ops = backend.keras().ops

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-7
"""The defaults of `keras.optimizers.Adam`."""


class Wiring(NamedTuple):
    channels: list[Tensor]
    """For each block, (channels,): which channels of the bank it reads."""
    members: list[Tensor]
    """For each block, (channels x slots,): the member that each slot belongs to."""
    slots: Tensor
    """(channels of a member, members): each member's slots, counted across the blocks."""


class Rates(NamedTuple):
    """For each parameter, its members' values, in a shape that broadcasts to the parameter's."""

    learning: list[Tensor]
    decay: list[Tensor]
    """The share of a weight that each step takes away. Empty if no member has weight decay."""


class Schedule(NamedTuple):
    """For each step, what the rates are multiplied by."""

    annealing: Tensor
    correction: Tensor
    """Adam's bias correction."""


class Batches(NamedTuple):
    """With a leading axis of steps, or without for one batch."""

    rows: list[Tensor]
    """For each section, the rows of the bank to compute."""
    taken: list[Tensor]
    """If the margin computes fewer rows than the batch has: which of them each image takes."""
    labels: Tensor
    """A short last batch is padded with rows that have label -1."""


class Patches(NamedTuple):
    """What takes the place of `Batches` for filters that learn."""

    kept: Tensor
    """(pixels, room): a blank patch, the batch's other patches, and blank ones to fill up."""
    columns: Tensor
    """(batch, positions): where each patch is in `kept`."""
    places: Tensor
    """(room - 1,): the way back, to places in the flattened `columns`."""
    count: Tensor
    """How many patches are not blank."""
    labels: Tensor


Backward = Callable[[Tensor], list[Tensor]]
"""From the gradient of the logits to those of the parameters."""


def _on_fixed(
    parameters: list[Tensor], wiring: Wiring, bank: list[Tensor], batch: Batches
) -> tuple[Tensor, Backward]:
    """Return the logits for channels from the bank.

    With a margin, one matrix of (rows, batch) spreads its few computed rows over the batch.
    """
    inputs = []
    for section, rows in zip(bank, batch.rows, strict=True):
        flat, width = ops.reshape(section, (-1, section.shape[2])), section.shape[1]
        inputs.append([take(flat, rows * width + block[:, None]) for block in wiring.channels])
    spread = [_one_hot(taken, batch.rows[-1].shape[0]) for taken in batch.taken]
    layers = _forward(parameters, wiring, inputs, spread)
    return layers[-1], lambda delta: _backward(parameters, wiring, inputs, spread, layers, delta)[0]


def _on_learning(
    family: Family, parameters: list[Tensor], wiring: Wiring, tables: Any, batch: Patches
) -> tuple[Tensor, Backward]:
    """Return the logits for filters that learn."""
    *dense, own = parameters
    table, through_filter = family.channels(own, tables, batch.kept)
    inputs = [[take(table, batch.columns, axis=1)]]
    layers = _forward(dense, wiring, inputs, [])

    def backward(delta: Tensor) -> list[Tensor]:
        gradients, delta = _backward(dense, wiring, inputs, [], layers, delta)
        by_patch = ops.einsum("sup,sub->sbp", dense[0], take(delta, wiring.members[0]))
        inked = take(ops.reshape(by_patch, (table.shape[0], -1)), batch.places, axis=1)
        inked = ops.where(ops.arange(inked.shape[1], dtype="int32") < batch.count, inked, 0.0)
        blank = ops.einsum("sbp,bp->s", by_patch, ops.cast(ops.equal(batch.columns, 0), "float32"))
        return [*gradients, through_filter(ops.concatenate([blank[:, None], inked], axis=1))]

    return layers[-1], backward


def _forward(
    parameters: list[Tensor], wiring: Wiring, inputs: list[list[Tensor]], spread: list[Tensor]
) -> list[Tensor]:
    """Return each layer's activations. `inputs` are (channels, rows, positions) by section."""
    count = sum(map(len, inputs))
    kernels, (bias, *later) = iter(parameters[:count]), parameters[count:]
    sums = []
    for section in inputs:
        products = (ops.einsum("cup,cbp->cub", next(kernels), x) for x in section)
        shape = (-1, bias.shape[1], section[0].shape[1])
        by_slot = ops.concatenate([ops.reshape(product, shape) for product in products])
        sums.append(reduce(ops.add, (take(by_slot, s) for s in ops.unstack(wiring.slots))))
    for matrix in spread:
        sums[-1] = ops.einsum("mur,rb->mub", sums[-1], matrix)
    layers = [sum(sums, bias)]
    for kernel, bias in zip(later[::2], later[1::2], strict=True):
        layers[-1] = ops.relu(layers[-1])
        layers.append(ops.matmul(kernel, layers[-1]) + bias)
    return layers


def _one_hot(indexes: Tensor, count: int) -> Tensor:
    """Return a (count, len(indexes)) matrix with a one in each column."""
    return ops.cast(ops.equal(ops.arange(count, dtype="int32")[:, None], indexes), "float32")


def _cross_entropy(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return the summed loss, the predictions, the probabilities and the loss's gradient.

    The first is (members,), the second (members, batch), and the others are shaped as `logits`.
    """
    count = logits.shape[1]
    classes = ops.arange(count, dtype="int32")[:, None]
    real = ops.cast(labels >= 0, "float32")
    truth = _one_hot(labels, count)
    shifted = logits - ops.max(logits, axis=1, keepdims=True)
    odds = ops.exp(shifted)
    total = ops.sum(odds, axis=1, keepdims=True)
    loss = ops.sum((ops.log(total[:, 0]) - ops.sum(shifted * truth, axis=1)) * real, axis=1)
    # The first class with the largest logit. XLA's own argmax does not vectorise on CPUs.
    predictions = ops.min(ops.where(ops.equal(shifted, 0.0), classes, count - 1), axis=1)
    probabilities = odds / total
    return loss, predictions, probabilities, (probabilities - truth) * (real / ops.sum(real))


def _backward(
    parameters: list[Tensor],
    wiring: Wiring,
    inputs: list[list[Tensor]],
    spread: list[Tensor],
    layers: list[Tensor],
    delta: Tensor,
) -> tuple[list[Tensor], Tensor]:
    """Return the gradients of the parameters, and that of the first layer's sums."""
    later: list[Tensor] = []
    kernels = parameters[sum(map(len, inputs)) + 1 :: 2]
    for kernel, below in reversed(list(zip(kernels, layers[:-1], strict=True))):
        gradient = ops.einsum("mub,mib->mui", delta, below)
        later = [gradient, ops.sum(delta, axis=2, keepdims=True), *later]
        delta = ops.where(below > 0, ops.einsum("mui,mub->mib", kernel, delta), 0.0)
    deltas = [delta, *(ops.einsum("mub,rb->mur", delta, matrix) for matrix in spread)]
    first = [
        ops.matmul(ops.reshape(take(own, members), (x.shape[0], -1, x.shape[1])), x)
        for own, section in zip(deltas, inputs, strict=True)
        for members, x in zip(wiring.members, section, strict=True)
    ]
    return [*first, ops.sum(delta, axis=2, keepdims=True), *later], delta


def adam(
    state: list[list[Tensor]], gradients: list[Tensor], rates: Rates, factors: Schedule
) -> list[list[Tensor]]:
    """Return the parameters and their two moments after one step."""
    (parameters, means, squares), (annealing, correction) = state, factors
    means = [m + (g - m) * (1 - BETA_1) for m, g in zip(means, gradients, strict=True)]
    squares = [v + (g * g - v) * (1 - BETA_2) for v, g in zip(squares, gradients, strict=True)]
    if rates.decay:
        shares = (share * annealing for share in rates.decay)
        parameters = [w - w * share for w, share in zip(parameters, shares, strict=True)]
    parameters = [
        w - m * (rate * annealing * correction) / (ops.sqrt(v) + EPSILON)
        for w, m, v, rate in zip(parameters, means, squares, rates.learning, strict=True)
    ]
    return [parameters, means, squares]


def schedule_of(steps: Array, annealing_steps: int) -> Schedule:
    """Return the factors for these steps, which are counted from 0."""
    way = steps / (annealing_steps or np.inf)
    correction = np.sqrt(1 - BETA_2 ** (steps + 1)) / (1 - BETA_1 ** (steps + 1))
    return Schedule(np.float32((1 + np.cos(np.pi * way)) / 2), np.float32(correction))


def at_step(arrays: Any, index: Tensor) -> Any:
    """Return nested arrays at one index of their first axis."""
    return backend.keras().tree.map_structure(lambda array: take(array, index), arrays)


def _train(
    model: Callable[..., tuple[Tensor, Backward]],
    state: list[list[Tensor]],
    wiring: Wiring,
    source: Any,
    batches: Batches | Patches,
    rates: Rates,
    schedule: Schedule,
) -> tuple[list[list[Tensor]], Tensor, Tensor]:
    """One Adam step for each batch. `state` is the parameters and their two moments.

    Returns the new state, and each member's summed loss and count of right answers.
    """

    def step(index: Tensor, carried: Any) -> Any:
        (state, losses, right), batch = carried, at_step(batches, index)
        logits, backward = model(state[0], wiring, source, batch)
        loss, predictions, _, delta = _cross_entropy(logits, batch.labels)
        state = adam(state, backward(delta), rates, at_step(schedule, index))
        hits = ops.sum(ops.cast(ops.equal(predictions, batch.labels), "int32"), axis=1)
        return state, losses + loss, right + hits

    members = wiring.slots.shape[1]
    start = (state, ops.zeros(members, "float32"), ops.zeros(members, "int32"))
    return ops.fori_loop(0, batches.labels.shape[0], step, start)  # type: ignore[no-any-return]


@lru_cache(maxsize=32)
def compiled(
    shapes: object, family: Family | None, device: str
) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Return `_train`, and a function that scores one batch. `shapes` lets old programs go.

    The second returns the summed loss, the predictions and the probabilities.
    """
    model: Any = partial(_on_learning, family) if family else _on_fixed

    def score(parameters: list[Tensor], wiring: Wiring, source: Any, batch: Any) -> Any:
        return _cross_entropy(model(parameters, wiring, source, batch)[0], batch.labels)[:3]

    # A filter that learns is a loop of small operations, and a GPU waits for each one's launch.
    prepared = backend.compiled if family or device != "cpu" else backend.recorded
    return backend.compiled(lambda *arguments: _train(model, *arguments)), prepared(score)
