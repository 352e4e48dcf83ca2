"""What a list adds to the chain's logit for each of its slots.

    logit(i) = chain(i) + layout(i) + Σⱼ strength(j)ᵀ W[relation(i, j)] likeness(i, j) − centre(i)

`layout` is a table by depth and slot, plus the list's own columns. The sum runs over the neighbours `j`:

- `relation`: just above, farther above, just below or farther below.
- `strength`: 1; the neighbour's click rate in the top slot, and in its own; the query's click diversity.
- `likeness`: 1; the cosine of the two vectors, and its fourth power if positive; the product of the two
  rival vectors; the overlap of each attribute.

`centre` is the usual size of the other terms for this position, query and id. It leaves the chain alone
with the average click rate, which is what `/rank` and `/score` need.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from hir.arrays import Doubles, Floats, Indices, Longs
from hir.jit import inner, kernel

REACH = 9  # slots; ads farther apart do not affect each other
DEPTHS, SLOTS = 10, 3  # the layout table's last row and column stand for all beyond them
RELATIONS = STRENGTHS = 4
CONSTANT, COSINE, TWIN, RIVAL, ATTRIBUTES = range(5)


@dataclass(frozen=True)
class ListTerms:
    position: int
    query: int
    """The column of the entity that best tells which ids are shown."""
    longest: int
    """The length of the log's longest list."""
    pairs: Longs
    """The log's sorted pairs of query and ranked index, as `hir.arrays.paired` keys."""
    diversity: Floats
    """For each query index, how widely its clicks are spread, in standard deviations."""
    feature_names: list[str]
    feature_scales: Floats
    """`[2, features]`: the mean and standard deviation of each of the list's own columns."""
    origin: Floats
    """The mean `e` of the ranked entity, from which cosines are taken."""
    groups: Indices
    """The likeness that each attribute feature counts towards, or 0 for none."""
    rivals: Floats
    """`[indices, 2 × rank]`: alike in the first half is to compete, and in the second to complement."""
    cells: Floats
    """`[DEPTHS, SLOTS]`."""
    features: Floats
    """`[2, features]`: in the top slot, and in the others."""
    neighbours: Floats
    """`W`, as `[RELATIONS, STRENGTHS, likenesses]`."""
    centres: list[Floats]
    """For each index of the position, of the query and of the ranked entity."""

    @classmethod
    def blank(cls, position: int, longest: int) -> Self:
        """Terms that add nothing to any slot."""
        nothing = np.zeros(1, np.float32)
        return cls(
            position=position,
            query=position,
            longest=longest,
            pairs=np.empty(0, np.int64),
            diversity=nothing,
            feature_names=[],
            feature_scales=np.empty((2, 0), np.float32),
            origin=nothing[:0],
            groups=np.empty(0, np.int32),
            rivals=np.empty((1, 0), np.float32),
            cells=np.zeros((DEPTHS, SLOTS), np.float32),
            features=np.empty((2, 0), np.float32),
            neighbours=np.zeros((RELATIONS, STRENGTHS, ATTRIBUTES), np.float32),
            centres=[np.zeros(longest + 1, np.float32), nothing, nothing],
        )

    @property
    def coefficients(self) -> Floats:
        """The weights of the columns that `design` gives."""
        return np.concatenate([self.cells, self.features, self.neighbours], None)

    def with_coefficients(self, coefficients: Doubles) -> Self:
        ends = np.cumsum([self.cells.size, self.features.size])
        cells, features, neighbours = np.split(coefficients.astype(np.float32), ends)
        return replace(
            self,
            cells=cells.reshape(self.cells.shape),
            features=features.reshape(self.features.shape),
            neighbours=neighbours.reshape(self.neighbours.shape),
        )

    def standardised(self, values: Floats) -> Floats:
        """A missing value counts as the mean, and a wild one as merely extreme."""
        mean, deviation = self.feature_scales
        spread = (values.astype(np.float64) - mean) / deviation
        return np.where(np.isnan(spread), 0, spread.clip(-10, 10)).astype(np.float32)


class Traits(NamedTuple):
    """What likeness is measured on, with a row for each slot or candidate."""

    units: Floats
    rivals: Floats
    spans: Longs
    """`[rows, 2]`: where a row's attribute features start and end."""
    features: Indices
    shares: Floats
    groups: Indices


def list_starts(lists: Indices) -> Longs:
    """Where each run of equal list numbers starts, and where the last one ends."""
    return np.flatnonzero(np.diff(lists, prepend=-1, append=-2))


def places(starts: Longs) -> tuple[Longs, Longs]:
    """Each row's slot, from 0, and the length of its list."""
    sizes = np.diff(starts)
    return np.arange(starts[-1]) - starts[:-1].repeat(sizes), sizes.repeat(sizes)


def design(terms: ListTerms, starts: Longs, features: Floats, strengths: Floats, traits: Traits) -> Floats:
    """`[rows, coefficients]`. The terms of a row, before centring, are this times the coefficients."""
    slots, depths = places(starts)
    matrix = np.zeros((len(slots), len(terms.coefficients)), np.float32)
    matrix[np.arange(len(slots)), (depths.clip(max=DEPTHS) - 1) * SLOTS + slots.clip(max=SLOTS - 1)] = 1
    top, first = (slots == 0)[:, None], terms.cells.size + terms.features.size
    matrix[:, terms.cells.size : first] = np.hstack([features * top, features * ~top])
    _add_neighbours(matrix, first, starts, strengths, traits)
    return matrix


@inner
def relation(slot: int, neighbour: int) -> int:
    return 2 * (neighbour > slot) + (abs(neighbour - slot) > 1)


@inner
def likeness(traits: Traits, one: int, first: int, last: int, out: Floats) -> None:
    """Compare row `one` with the rows from `first` up to `last`, into `out[likenesses, rows]`."""
    units, rivals, spans, features, shares, groups = traits
    rank = rivals.shape[1] // 2
    out[ATTRIBUTES:] = 0
    for other in range(first, last):
        cosine = rivalry = np.float32(0)
        for k in range(units.shape[1]):
            cosine += units[one, k] * units[other, k]
        for k in range(2 * rank):
            product = rivals[one, k] * rivals[other, k]
            rivalry += product if k >= rank else -product
        at, square = other - first, cosine * max(cosine, np.float32(0))
        out[CONSTANT, at], out[COSINE, at], out[TWIN, at], out[RIVAL, at] = 1, cosine, square**2, rivalry
        a, b = spans[one, 0], spans[other, 0]
        while a < spans[one, 1] and b < spans[other, 1]:
            if features[a] == features[b]:
                out[groups[features[a]], at] += shares[a] * shares[b]
            a, b = a + (features[a] <= features[b]), b + (features[b] <= features[a])


@kernel
def _add_neighbours(matrix: Floats, column: int, starts: Longs, strengths: Floats, traits: Traits) -> None:
    kinds = (matrix.shape[1] - column) // (RELATIONS * STRENGTHS)
    alike = np.empty((kinds, REACH), np.float32)
    for each in range(len(starts) - 1):
        for upper in range(starts[each], starts[each + 1] - 1):
            last = min(upper + 1 + REACH, starts[each + 1])
            likeness(traits, upper, upper + 1, last, alike)
            for lower in range(upper + 1, last):
                for row, neighbour in (upper, lower), (lower, upper):
                    for strength in range(STRENGTHS):
                        at = column + (relation(row, neighbour) * STRENGTHS + strength) * kinds
                        for kind in range(kinds):
                            value = strengths[neighbour, strength] * alike[kind, lower - upper - 1]
                            matrix[row, at + kind] += value
