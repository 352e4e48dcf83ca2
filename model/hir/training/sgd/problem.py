"""A log made ready for gradient descent: what every run on it shares."""

from dataclasses import dataclass, replace
from math import log as ln
from typing import Self

import numpy as np

from hir.arrays import Indices, Longs, ranges
from hir.data.disk import release, slices
from hir.data.log import Log, with_counts
from hir.model import Link, Model
from hir.options import Options
from hir.training.cluster import Cluster
from hir.training.sgd.blocks import Block, spread
from hir.training.sgd.layout import Layout

_SAMPLED_CELLS = 1 << 21


@dataclass(frozen=True)
class Summary:
    """The mean row weight, and the target's weighted moments and its range."""

    weight: float
    mean: float
    deviation: float
    ends: tuple[float, float]

    @classmethod
    def of(cls, log: Log) -> Self:
        sums, ends, origin = np.zeros(3), [], float(log.target[0])
        for part in slices(log.target, log.weight):
            target = log.target[part].astype(np.float64) - origin
            weight = np.ones_like(target) if log.weight is None else log.weight[part].astype(np.float64)
            sums += [weight.sum(), weight @ target, weight @ target**2]
            ends += [float(log.target[part].min()), float(log.target[part].max())]
        total = float(sums[0]) or float(len(log))
        mean, square = (sums[1:] / total).tolist()
        return cls(total / len(log), origin + mean, max(square - mean**2, 0) ** 0.5, (min(ends), max(ends)))


@dataclass(frozen=True)
class Problem:
    log: Log
    options: Options
    start: Model | None
    cluster: Cluster
    layout: Layout
    summary: Summary

    @classmethod
    def of(cls, log: Log, options: Options, start: Model | None, cluster: Cluster) -> Self:
        layout = Layout.of(log.entities, start.entities if start else ())
        return cls(log, options, start, cluster, layout, Summary.of(log))

    def thinned(self, share: float) -> Self:
        """The same with about this share of the rows."""
        if share >= 1:
            return self
        size = round(share * len(self.log))
        log = self.log.take(slice(size) if self.log.totals else spread(len(self.log), size))
        log = replace(log, entities=with_counts(log.entities, log.indices))
        return replace(
            self, log=log, layout=Layout.of(log.entities, self.start.entities if self.start else ())
        )

    @property
    def grows(self) -> bool:
        """Whether it adds layers to a stored model, whose own layers and vectors then stay as they are."""
        return self.start is not None and len(self.start.entities) < len(self.log.entities)

    @property
    def calibrates(self) -> bool:
        return self.log.task == "click" and not self.log.totals

    @property
    def intercept(self) -> float:
        """Where the intercept starts."""
        if self.log.task != "click":
            return 0.0
        if self.start:
            link = self.start.weights.link
            return (link.shift - ln(self.options.negative_rate)) / link.scale
        rate = (self.summary.mean * len(self.log) + 0.5) / (len(self.log) + 1)
        return ln(rate / (1 - rate))

    def link(self, shift: float = 0.0, scale: float = 1.0) -> Link:
        """The link of a model whose score in training is `scale * raw + shift`.

        Ratings are learned in standard units, so that the same settings suit any scale.
        """
        if self.log.task == "ranking":
            return Link()
        if self.log.task == "click":
            return Link(shift + ln(self.options.negative_rate), scale, logistic=True)
        units = (
            self.start.weights.link if self.start else Link(self.summary.mean, self.summary.deviation or 1.0)
        )
        ends = [*self.summary.ends, *(units.bounds or ())]
        return Link(units.shift + units.scale * shift, units.scale, bounds=(min(ends), max(ends)))

    def read(self, log: Log, rows: Longs) -> Block:
        lists = None
        if log.totals and log.lists is not None:
            rows, lists = _lists_starting_in(rows, log.lists)
        target, weight, offset = (
            np.full(len(rows), default, np.float32) if column is None else column.take(rows)
            for column, default in [(log.target, 1), (log.weight, self.summary.weight), (log.offset, 0)]
        )
        if log.task == "rating":
            target = (target - self.link().shift) / self.link().scale
        block = Block(log.indices.take(rows, 0), target, weight / self.summary.weight, offset, lists)
        release(*log.arrays.values())
        return block

    def sample(self, log: Log) -> Block:
        return self.read(log, spread(len(log), _SAMPLED_CELLS // len(log.entities)))

    def typical_rows(self) -> Block:
        """A sample whose targets are all the whole log's mean, which its own would miss by chance."""
        rows = self.sample(self.log)
        return replace(rows, target=np.full_like(rows.target, self.summary.mean))


def _lists_starting_in(rows: Longs, lists: Indices) -> tuple[Longs, Longs]:
    """Their rows, and for each row the number of its list among them."""
    starts = rows[(rows == 0) | (lists[rows] != lists[rows - 1])]
    sizes = lists.searchsorted(lists[starts], "right") - starts
    return ranges(starts, sizes), np.arange(len(starts)).repeat(sizes)
