"""Gradient descent one row at a time, for ratings and clicks with no core or a diagonal one, on a CPU.

It takes the steps that `Batches` would take with batches of one row, and a test holds it to that. It never
writes a batch's states and gradients to memory, which is where autograd spends its time.
"""

from typing import NamedTuple

import numpy as np
import torch

from hir.arrays import Floats, Indices, Longs
from hir.jit import inner, kernel, prefetch
from hir.lanes import LANES, load, repeat, store, total
from hir.training.sgd.adagrad import Adagrad
from hir.training.sgd.blocks import Block
from hir.training.sgd.network import Network
from hir.training.sgd.problem import Problem

_STEPS = 100  # of the gates in an epoch, unless that puts too few or too many rows between them
_FEWEST, _MOST = 128, 8192
_MASKS = 251  # rows take dropout masks in turn; a fresh one each would cost as much as the step
_AHEAD = 4  # rows between asking for a vector and using it
_ONE = np.float32(1)


class _Table(NamedTuple):
    vectors: Floats
    squares: Floats
    decay: Floats
    rate: np.float32
    starts: Longs
    features: Indices
    shares: Floats


class _Rows(NamedTuple):
    own: Indices
    owners: Indices
    offset: Floats
    target: Floats
    weight: Floats


def descend(
    problem: Problem, network: Network, adagrad: Adagrad, block: Block, random: np.random.Generator
) -> float:
    """Learn from a block. Returns its summed loss."""
    bags, cores, width = problem.layout.bags, network.chain.cores.detach().numpy(), network.table.size(1) - 1
    vectors, squares, decay = network.table.numpy(), adagrad.squares["table"].numpy(), adagrad.decay.numpy()
    table = _Table(
        vectors, squares, decay, np.float32(adagrad.rate), bags.rows.starts, bags.rows.values, bags.weights
    )
    keep = np.float32(1 - network.settings.dropout)
    masks = (random.spawn(1)[0].random((_MASKS, width), np.float32) < keep).astype(np.float32) / keep
    gates, gradient = np.zeros((2, block.indices.shape[1], width), np.float32)
    intercept = (network.intercept.detach().numpy(), adagrad.squares["intercept"].numpy())
    logistic, loss = problem.log.task == "click", 0.0
    size = min(max(len(problem.log) // _STEPS, _FEWEST), _MOST) if cores.size else _MOST
    for batch in block.batches(size):
        if cores.size:
            gates[1:-1], gradient[:] = cores, 0
        rows = _Rows(*problem.layout.place(batch.indices, random), batch.offset, batch.target, batch.weight)
        loss += _descend(table, *intercept, gates, gradient, masks, rows, logistic)
        if cores.size:
            adagrad.step_shared("chain.cores", torch.from_numpy(gradient[1:-1]), len(batch))
    return loss


def raw_scores(problem: Problem, network: Network, block: Block) -> Floats:
    bags, vectors, cores = problem.layout.bags, network.table.numpy(), network.chain.cores.detach().numpy()
    unused = np.empty((0, 2), np.float32)
    table = _Table(vectors, unused, unused, np.float32(0), bags.rows.starts, bags.rows.values, bags.weights)
    gates = np.zeros((block.indices.shape[1], vectors.shape[1] - 1), np.float32)
    if cores.size:
        gates[1:-1] = cores
    return _score(table, gates, np.ones_like(gates), *problem.layout.place(block.indices))


@kernel
def _score(table: _Table, gates: Floats, ones: Floats, own: Indices, owners: Indices) -> Floats:
    vectors, states, scores = np.empty_like(gates), np.empty_like(gates), np.empty(len(own), np.float32)
    for i in range(len(own)):
        scores[i] = _read(table, own, owners, i, vectors) + _forward(vectors, gates, ones, 0, states)
    return scores


@kernel
def _descend(
    table: _Table,
    intercept: Floats,
    intercept_squares: Floats,
    gates: Floats,
    gate_gradient: Floats,
    masks: Floats,
    rows: _Rows,
    logistic: bool,
) -> float:
    own, owners, offset, target, weight = rows
    vectors, states = np.empty_like(gates), np.empty_like(gates)
    back, sizes = np.empty_like(gates[:1]), np.empty(len(gates), np.float32)
    loss = 0.0
    for i in range(len(own)):
        mask = i % len(masks)
        score = intercept[0] + offset[i] + _read(table, own, owners, i, vectors)
        score += _forward(vectors, gates, masks, mask, states)
        if logistic:
            tail = np.exp(-abs(score))
            error = (_ONE if score > 0 else tail) / (_ONE + tail) - target[i]
            loss += weight[i] * (max(score, 0) + np.log(_ONE + tail) - target[i] * score)
        else:
            error = score - target[i]
            loss += weight[i] * error * error / 2
        error *= weight[i]
        _backward(vectors, gates, masks, mask, states, error, back, gate_gradient, sizes)
        _write(table, own, owners, i, vectors, sizes, error)
        intercept_squares[0] += error * error
        intercept[0] -= table.rate * error / np.sqrt(intercept_squares[0])
    return loss


@inner
def _read(table: _Table, own: Indices, owners: Indices, i: int, vectors: Floats) -> np.float32:
    """Fill `vectors` with each entity's `e`. Returns the sum of their biases."""
    entities, dim = vectors.shape
    rows, biases, ahead = table.vectors, np.float32(0), min(i + _AHEAD, len(own) - 1)
    for k in range(entities):
        _ask_for_row(table, own[ahead, k])
        row = own[i, k]
        biases += rows[row, dim]
        for j in range(0, dim, LANES):
            store(vectors, k, j, load(rows, row, j))
        if len(table.features):
            _ask_for_features(table, owners, i, k)
            for at in range(table.starts[owners[i, k]], table.starts[owners[i, k] + 1]):
                row, share = table.features[at], table.shares[at]
                biases += share * rows[row, dim]
                for j in range(0, dim, LANES):
                    part = repeat(share) * load(rows, row, j)
                    store(vectors, k, j, load(vectors, k, j) + part)
    return biases


@inner
def _ask_for_row(table: _Table, row: int) -> None:
    width = table.vectors.shape[1]
    for j in range(0, width, 2 * LANES):
        prefetch(table.vectors, row * width + j)
    prefetch(table.squares, row * 2)
    prefetch(table.decay, row * 2)


@inner
def _ask_for_features(table: _Table, owners: Indices, i: int, k: int) -> None:
    """A bag's start leads to its features, and they to their rows. Each is asked for before the next."""
    starts, last = table.starts, len(owners) - 1
    prefetch(starts, owners[min(i + 2 * _AHEAD, last), k])
    later, soon = owners[min(i + _AHEAD, last), k], owners[min(i + 1, last), k]
    for at in starts[later], starts[later + 1] - 1:
        prefetch(table.features, at)
        prefetch(table.shares, at)
    for at in range(starts[soon], starts[soon + 1]):
        _ask_for_row(table, table.features[at])


@inner
def _forward(vectors: Floats, gates: Floats, masks: Floats, mask: int, states: Floats) -> np.float32:
    """The interactions' part of the score. `states[k]` becomes `r` before entity `k`."""
    dim, score = vectors.shape[1], repeat(0)
    for j in range(0, dim, LANES):
        r = s = repeat(0)
        for k in range(len(vectors)):
            e = load(vectors, k, j)
            store(states, k, j, r)
            s, r = s + r * e, r * (repeat(1) + load(gates, k, j) * e) + e
        score = score + s * load(masks, mask, j)
    return np.float32(total(score))


@inner
def _backward(
    vectors: Floats,
    gates: Floats,
    masks: Floats,
    mask: int,
    states: Floats,
    error: float,
    back: Floats,
    gate_gradient: Floats,
    sizes: Floats,
) -> None:
    """Replace `vectors` with their gradients, whose mean squares go in `sizes`."""
    entities, dim = vectors.shape
    for j in range(0, dim, LANES):
        store(back, 0, j, repeat(0))
    for k in range(entities - 1, -1, -1):
        size = repeat(0)
        for j in range(0, dim, LANES):
            q, r, e = load(back, 0, j), load(states, k, j), load(vectors, k, j)
            through = repeat(error) * load(masks, mask, j) + q * load(gates, k, j)
            gradient = q + through * r
            store(gate_gradient, k, j, load(gate_gradient, k, j) + q * r * e)
            store(back, 0, j, q + through * e)
            store(vectors, k, j, gradient)
            size = size + gradient * gradient
        sizes[k] = total(size) / np.float32(max(dim, 1))


@inner
def _write(
    table: _Table, own: Indices, owners: Indices, i: int, gradients: Floats, sizes: Floats, error: float
) -> None:
    """Adagrad's step on each entity's own row, and on the rows of its features."""
    entities, dim = gradients.shape
    rows, squares, decay, rate = table.vectors, table.squares, table.decay, table.rate
    for k in range(entities):
        first = last = 0
        if len(table.features):
            first, last = table.starts[owners[i, k]], table.starts[owners[i, k] + 1]
        for at in range(first - 1, last):
            row, share = (own[i, k], _ONE) if at < first else (table.features[at], table.shares[at])
            squares[row, 0] += share * share * sizes[k]
            squares[row, 1] += share * share * error * error
            step = rate / (np.sqrt(squares[row, 0]) + rate * decay[row, 0])
            keep, move = repeat(_ONE - step * decay[row, 0]), repeat(step * share)
            for j in range(0, dim, LANES):
                store(rows, row, j, keep * load(rows, row, j) - move * load(gradients, k, j))
            step = rate / (np.sqrt(squares[row, 1]) + rate * decay[row, 1])
            rows[row, dim] -= step * (share * error + decay[row, 1] * rows[row, dim])
