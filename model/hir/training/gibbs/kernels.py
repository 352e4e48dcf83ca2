"""The loops of the sampler, of its point estimate and of implicit ALS.

Every entity's vectors are rows of one table, laid out as `[e, a bias for each relation, zeros]`. There is at
least one column of zeros, and the width is a multiple of `LANES`. Row 0 is all zeros, which the chain skips,
so it pads relations of a lower order.
"""

from typing import NamedTuple

import numpy as np

from hir.arrays import Bytes, Floats, Indices, Longs
from hir.jit import inner, kernel, prefetch
from hir.lanes import LANES, broadcast, load, padded, repeat, store, total

_CHUNK = 4096  # floats of design rows that are gathered at once; they stay in the first-level cache
_AHEAD = 12  # how many observations ahead their vectors start to load
_ROUNDING = 2.0**-22


class Form(NamedTuple):
    """What the table's columns mean. Each array is as wide as the table."""

    gate: Floats
    """The diagonal core, which is the same in every layer, so that the entities' order does not matter."""
    latent: Floats
    """1 in the columns of `e`."""
    bias: Floats
    """For each relation, 1 in the column of its bias."""

    @classmethod
    def of(cls, gate: Floats, biases: int) -> "Form":
        """With no biases there is still one relation, which is the dot product alone."""
        dim, width = len(gate), padded(len(gate) + biases + 1)
        bias = np.eye(biases, width, dim, np.float32) if biases else np.zeros((1, width), np.float32)
        return cls(np.pad(gate, (0, width - dim)), (np.arange(width) < dim).astype(np.float32), bias)

    @property
    def dim(self) -> int:
        return int(self.latent.sum())

    @property
    def size(self) -> int:
        """The number of columns in use."""
        return self.dim + int(self.bias.sum())


class Evidence(NamedTuple):
    """The observations of one entity type: those of its id `i` are `starts[i]:starts[i + 1]`."""

    starts: Longs
    others: Indices
    """The table rows of the other entities in each."""
    relation: Bytes
    target: Floats
    root: Floats
    """The square root of each one's weight."""


class Roots(NamedTuple):
    """The square roots of what multiplies an observation's weight."""

    relations: Floats
    rows: Floats
    """For the log, by the table row of its first entity. Every other row has 1."""

    @classmethod
    def even(cls, relations: int, height: int) -> "Roots":
        return cls(np.ones(relations, np.float32), np.ones(height, np.float32))


class Belief(NamedTuple):
    """A Gaussian prior for each of some rows: its precision is `scale[i] * precision + ridge[i] * I`."""

    precision: Floats
    scale: Floats
    ridge: Floats
    pull: Floats
    """Each row's precision times its mean."""


@kernel
def solve_rows(
    table: Floats,
    offset: int,
    ids: Indices,
    form: Form,
    evidence: Evidence,
    roots: Roots,
    belief: Belief,
    shocks: Floats,
    keep: float,
) -> None:
    """Replace each row `x` of `ids`, in turn, by `keep * x + (1 - keep) * P⁻¹m + U⁻¹ shock`.

    `P = UᵀU` and `m` are the precision and the pull of the row's conditional. With standard normal shocks
    and `keep = 0` that is a draw from it, and with no shocks it is its mean.
    """
    width, size = table.shape[1], shocks.shape[1]
    precision = np.zeros((width, width), np.float32)
    for k in range(size):
        for j in range(size):
            precision[k, j] = belief.precision[k, j]
    chunk = max(_CHUNK // width, 32)
    design = np.empty((chunk, width), np.float32)
    system = np.empty((width, width), np.float32)  # the upper triangle of P, with m in column `size`
    x = np.empty(width, np.float32)
    for i in range(len(ids)):
        first, last = evidence.starts[ids[i]], evidence.starts[ids[i] + 1]
        for k in range(width):
            for j in range(k - k % LANES, width, LANES):
                store(system, k, j, load(precision, k, j) * repeat(belief.scale[i]))
        for start in range(first, last, chunk):
            count = min(chunk, last - start)
            _gather(table, form, evidence, roots, offset + ids[i], start, count, size, design)
            for top in range(0, size, LANES):
                _add_products(system, top, design, count, 1.0)
        # Rounding can make a Gram matrix indefinite, and on a log with no noise the prior is too small to
        # hide that. Raising the diagonal by more than the rounding error keeps every pivot positive.
        lift = 1.0 + _ROUNDING * (width + np.sqrt(last - first))
        for k in range(size):
            system[k, k] = (system[k, k] + belief.ridge[i]) * lift
            system[k, size] += belief.pull[i, k]
        _factorise(system, size)
        for k in range(size):
            system[k, size] = (1.0 - keep) * system[k, size] + shocks[i, k]
        _substitute(system, size, x)
        row = offset + ids[i]
        for j in range(0, width, LANES):
            store(table, row, j, load(table, row, j) * repeat(keep) + load(x, 0, j))


@inner
def _gather(
    table: Floats,
    form: Form,
    evidence: Evidence,
    roots: Roots,
    row: int,
    start: int,
    count: int,
    size: int,
    design: Floats,
) -> None:
    """Weighted design rows `[q, y - c]`, where `c + q·x` is the score as a function of the row `x`."""
    width, others = table.shape[1], evidence.others
    for n in range(count):
        at = np.uint64(start + n)
        relation = evidence.relation[at]
        root = evidence.root[at] * roots.relations[relation]
        if relation == 0:
            root *= roots.rows[row] * roots.rows[others[at, 0]]
        coming = others[np.uint64(min(start + n + _AHEAD, len(others) - 1)), 0] * width
        s = repeat(0.0)
        for j in range(0, width, LANES):
            prefetch(table, coming + j)
            latent, bias = load(form.latent, 0, j), load(form.bias, relation, j)
            r = load(table, others[at, 0], j)
            for k in range(1, others.shape[1]):
                e = load(table, others[at, k], j)
                s = s + r * e * latent
                r = r + e + r * e * load(form.gate, 0, j)
            s = s + r * bias
            store(design, n, j, (r * latent + bias) * repeat(root))
        design[n, np.uint64(size)] = (evidence.target[at] - total(s)) * root


@inner
def _add_products(system: Floats, top: int, rows: Floats, count: int, sign: float) -> None:
    """Add `sign * rows[:count]ᵀ rows[:count]` to eight rows of `system`, from their diagonal rightwards."""
    width = system.shape[1]
    for left in range(top, width, LANES):
        s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = repeat(0.0)
        for n in range(count):
            v = load(rows, n, left)
            s0, s1 = s0 + v * broadcast(rows, n, top), s1 + v * broadcast(rows, n, top + 1)
            s2, s3 = s2 + v * broadcast(rows, n, top + 2), s3 + v * broadcast(rows, n, top + 3)
            s4, s5 = s4 + v * broadcast(rows, n, top + 4), s5 + v * broadcast(rows, n, top + 5)
            s6, s7 = s6 + v * broadcast(rows, n, top + 6), s7 + v * broadcast(rows, n, top + 7)
        for k, sums in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
            store(system, top + k, left, load(system, top + k, left) + sums * repeat(sign))


@inner
def _factorise(system: Floats, size: int) -> None:
    """Cholesky in place, eight rows at a time. Column `size` goes along, and so turns from m into U⁻ᵀm."""
    width = system.shape[1]
    for top in range(0, size, LANES):
        _add_products(system, top, system, top, -1.0)
        bottom = min(top + LANES, size)
        for k in range(top, bottom):
            inverse = repeat(np.float32(1.0) / np.sqrt(system[k, k]))
            for j in range(top, width, LANES):
                row = load(system, k, j) * inverse
                store(system, k, j, row)
                for below in range(k + 1, bottom):
                    store(system, below, j, load(system, below, j) - row * broadcast(system, k, below))


@inner
def _substitute(system: Floats, size: int, x: Floats) -> None:
    """Solve `U x = system[:, size]`. What is left of the diagonal meets only zeros of `x`."""
    width = system.shape[1]
    x[:] = 0.0
    for k in range(size - 1, -1, -1):
        known = repeat(0.0)
        for j in range(width - LANES, k - LANES, -LANES):
            known = known + load(system, k, j) * load(x, 0, j)
        x[k] = (system[k, size] - total(known)) / system[k, k]


@kernel
def add_scores(table: Floats, form: Form, relation: int, cells: Indices, scores: Floats) -> None:
    """Add the chain's raw score for each row of `cells`, which holds table rows, to `scores`."""
    width = table.shape[1]
    for n in range(len(cells)):
        coming = min(n + _AHEAD, len(cells) - 1)
        for k in range(cells.shape[1]):
            for j in range(0, width, 2 * LANES):
                prefetch(table, cells[np.uint64(coming), k] * width + j)
        s = repeat(0.0)
        for j in range(0, width, LANES):
            r, pairs = load(table, cells[n, 0], j), repeat(0.0)
            for k in range(1, cells.shape[1]):
                e = load(table, cells[n, k], j)
                pairs = pairs + r * e
                r = r + e + r * e * load(form.gate, 0, j)
            s = s + pairs * load(form.latent, 0, j) + r * load(form.bias, relation, j)
        scores[n] += total(s)


@kernel
def regress(
    residuals: Floats,
    starts: Longs,
    ids: Indices,
    values: Floats,
    effects: Floats,
    gains: Floats,
    steps: Floats,
) -> None:
    """One pass of coordinate updates over features, keeping `residuals = vectors - features @ effects`.

    Feature `f` has `values` at `ids`, in `starts[f]:starts[f + 1]`. Its effect changes by
    `gains[f] * (values @ residuals[ids]) + steps[f]`.
    """
    width = residuals.shape[1]
    for f in range(len(effects)):
        first, last = np.uint64(starts[f]), np.uint64(starts[f + 1])
        for j in range(0, width, LANES):
            sums = repeat(0.0)
            for n in range(first, last):
                sums = sums + load(residuals, ids[n], j) * repeat(values[n])
            change = sums * load(gains, f, j) + load(steps, f, j)
            store(effects, f, j, load(effects, f, j) + change)
            for n in range(first, last):
                store(residuals, ids[n], j, load(residuals, ids[n], j) - change * repeat(values[n]))
