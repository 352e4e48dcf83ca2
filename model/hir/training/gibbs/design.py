"""A log and its side relations, as observations about the rows of one table of vectors."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hir.arrays import Floats, Indices, paired
from hir.data.log import Log
from hir.entity import Entity
from hir.model import Link
from hir.options import Options
from hir.training.gibbs.kernels import Evidence

_ZEROS_PER_LISTED = 30  # past this, the unlisted rows of a relation with no target are sampled


@dataclass(frozen=True)
class Block:
    """An entity type, whose vectors are the table's rows from `offset` on."""

    entity: Entity
    offset: int

    @property
    def rows(self) -> slice:
        return slice(self.offset, self.offset + len(self.entity))


@dataclass(frozen=True)
class Relation:
    """Observed values of tuples of entities."""

    blocks: list[int]
    """The type of each column."""
    cells: Indices
    """`[observations, columns]`: rows of the table."""
    target: Floats
    weight: Floats


@dataclass(frozen=True)
class Design:
    """What is fitted. The log is relation 0, and its entities are the first blocks."""

    blocks: list[Block]
    relations: list[Relation]

    @property
    def height(self) -> int:
        return int(self.blocks[-1].rows.stop)

    def counts(self, block: int) -> Indices:
        """How many observations each id of a type has."""
        rows = self.blocks[block].rows
        counts = np.zeros(rows.stop - rows.start, np.int32)
        for _, relation, column in self._uses(block):
            counts += np.bincount(relation.cells[:, column] - rows.start, minlength=len(counts))
        return counts

    def evidence(self, block: int) -> Evidence:
        """A type's observations in every relation, copied in order of id, which a sweep follows."""
        uses = self._uses(block)
        order = max(len(relation.blocks) for _, relation, _ in uses)
        others = [np.delete(relation.cells, column, 1) for _, relation, column in uses]
        by_id = _grouping(np.concatenate([relation.cells[:, column] for _, relation, column in uses]))
        columns: tuple[list[NDArray[Any]], ...] = (
            [np.pad(cells, [(0, 0), (0, max(order - 1, 1) - cells.shape[1])]) for cells in others],
            [np.full(len(relation.target), number, np.uint8) for number, relation, _ in uses],
            [relation.target for _, relation, _ in uses],
            [np.sqrt(relation.weight) for _, relation, _ in uses],
        )
        starts = np.concatenate([[0], self.counts(block).cumsum()])
        return Evidence(starts, *(np.concatenate(parts).take(by_id, 0) for parts in columns))

    def meets_itself(self, block: int) -> bool:
        """Whether a type stands twice in one relation, so that its rows depend on each other."""
        return any(relation.blocks.count(block) > 1 for relation in self.relations)

    def main_pair(self) -> list[int]:
        """The log's two entities with the most ids, whose pairs say who rated what. There may be fewer."""
        ids = [k for k in self.relations[0].blocks if self.blocks[k].entity.edges is None]
        return sorted(sorted(ids, key=lambda k: -len(self.blocks[k].entity))[:2])

    def raw(self, links: list[Link]) -> "Design":
        """With each relation's targets as raw scores under its link."""
        relations = [
            replace(each, target=((each.target.astype(float) - link.shift) / link.scale).astype(np.float32))
            for each, link in zip(self.relations, links, strict=True)
        ]
        return replace(self, relations=relations)

    def _uses(self, block: int) -> list[tuple[int, Relation, int]]:
        return [
            (number, relation, column)
            for number, relation in enumerate(self.relations)
            for column, used in enumerate(relation.blocks)
            if used == block
        ]


def lay_out(log: Log, options: Options) -> Design:
    """The log's observations and its relations', with the targets as they were read."""
    blocks: dict[str, Block] = {}
    relations = []
    for name, each in [(None, log), *log.relations.items()]:
        source = None if name is None else options.relations[name]
        types = [source.types.get(e.name, e.name) if source else e.name for e in each.entities]
        for kind, entity in zip(types, each.entities, strict=True):
            blocks.setdefault(kind, Block(entity, max((b.rows.stop for b in blocks.values()), default=1)))
        indices, target = each.indices, each.target
        weight = np.ones(len(each), np.float32) if each.weight is None else each.weight
        if source and source.target is None:
            indices, target, weight = _with_zeros(each, np.random.default_rng(options.seed))
        cells = indices + np.array([blocks[kind].offset for kind in types], np.int32)
        kept = weight > 0
        if len(set(types)) < len(types):  # a score is quadratic in a vector that meets itself
            kept &= np.diff(np.sort(cells), axis=1).all(1)
        weight = weight[kept]
        numbers = [list(blocks).index(kind) for kind in types]
        scaled = (weight * (len(weight) / (weight.sum(dtype=float) or 1))).astype(np.float32)
        relations.append(Relation(numbers, cells.compress(kept, 0), target[kept], scaled))
    return Design(list(blocks.values()), relations)


def standard_link(relation: Relation) -> Link:
    """The link under which a relation's raw scores have mean 0 and variance 1, whatever its units."""
    if not len(relation.target):
        return Link()
    target = relation.target.astype(np.float64)
    mean = np.average(target, weights=relation.weight)
    spread = np.sqrt(np.average((target - mean) ** 2, weights=relation.weight))
    low, high = float(target.min()), float(target.max())
    return Link(float(mean), float(spread) if low < high else 1.0, bounds=(low, high))


def _with_zeros(listed: Log, random: np.random.Generator) -> tuple[Indices, Floats, Floats]:
    """Listed rows with the value 1, and the other tuples of the same ids with 0."""
    ones = np.unique(listed.indices, axis=0)
    ids = [np.unique(column) for column in ones.T]
    grid, most = prod(map(len, ids)), _ZEROS_PER_LISTED * len(ones)
    if grid <= most:
        others = np.stack(np.meshgrid(*ids), -1).reshape(-1, len(ids))
    else:
        others = np.stack([random.choice(column, most) for column in ids], 1)
    indices, first = np.unique(np.concatenate([ones, others]), axis=0, return_index=True)
    target = (first < len(ones)).astype(np.float32)
    return indices, target, np.ones_like(target)


def _grouping(keys: Indices) -> Indices:
    """A stable argsort. Sorting the positions inside the keys is several times faster."""
    packed = paired(keys, np.arange(len(keys)))
    packed.sort()
    return packed.astype(np.int32)
