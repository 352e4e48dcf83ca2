"""A model made ready to score: its tables, and its chain behind numpy arrays."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

import numpy as np
import torch

from hir.arrays import Doubles, Floats, Indices
from hir.model import Model
from hir.score.table import Column, Table

_NUMBERS_AT_ONCE = 1 << 19  # bounds the temporaries of a large batch, and keeps them in cache


class Scorer:
    """The one way in to a model's scores, for commands, Python and HTTP alike.

    `capacity` is the number of vectors of each entity that may change or be added after training.
    """

    def __init__(self, model: Model, capacity: int = 0) -> None:
        self.model = model
        self.link = model.weights.link
        self.names = model.names
        self.columns = {name: column for column, name in enumerate(self.names)}
        self.ranked = self.columns[model.ranked]
        self.tables = [Table(model, column, capacity) for column in range(len(self.names))]
        self.width: int = self.tables[0].vectors.shape[1]
        chain = model.weights.chain
        if not isinstance(chain, torch.jit.ScriptModule):
            chain = deepcopy(chain).requires_grad_(False)
        self._forward: Callable[..., torch.Tensor] = chain.forward
        self._step: Callable[..., torch.Tensor] = chain.step
        self._factor: Callable[..., torch.Tensor] = chain.factor
        per_row = self.width * (len(self.names) + (self.width if chain.core == "dense" else 0))
        self._rows_at_once = max(_NUMBERS_AT_ONCE // per_row, 64)
        products = self.width ** (3 if chain.core == "dense" else 1)
        self.row_microseconds: float = len(self.names) * (0.1 + products / 30_000)
        """Roughly what one row through the whole chain costs."""
        self._settle()

    def step(self, states: Floats, column: int, indices: Indices) -> Floats:
        """Extend a batch of prefixes, `[batch, width]`, by the trained vectors of one more entity."""
        vectors = self.tables[column].vectors.take(indices, 0)
        return _call(self._step, torch.from_numpy(states), torch.from_numpy(vectors), column)

    def raw(self, vectors: Floats, start: int = 0) -> Floats:
        """`Chain.forward`."""
        return _call(self._forward, torch.from_numpy(vectors), start)

    def factor(self, vectors: Floats, column: int, start: int = 0) -> Floats:
        """`Chain.factor`."""
        return _call(self._factor, torch.from_numpy(vectors), column, start)

    def raw_rows(
        self, columns: Mapping[int, Column], count: int, shared: Floats | None = None, start: int = 0
    ) -> Doubles:
        """Raw scores of `count` rows. Entities not in `columns` come from `shared`, or else are missing."""
        return self._by_slices(columns, np.empty(count), shared, start, self.raw)

    def factor_rows(self, columns: Mapping[int, Column], count: int, column: int) -> Floats:
        """One entity's factor in each of `count` rows. Entities not in `columns` are missing."""
        factors = np.empty((count, self.width), np.float32)
        return self._by_slices(columns, factors, None, 0, lambda vectors, _: self.factor(vectors, column))

    def missing(self) -> Floats:
        """Each entity's vector when it is left out, `[entities, width]`."""
        return np.concatenate([table.gather(table.column([None])) for table in self.tables])

    def _by_slices(
        self,
        columns: Mapping[int, Column],
        out: np.ndarray[Any, Any],
        shared: Floats | None,
        start: int,
        compute: Callable[[Floats, int], Floats],
    ) -> np.ndarray[Any, Any]:
        shared = self.missing() if shared is None else shared
        vectors = np.tile(shared, (min(len(out), self._rows_at_once), 1, 1))
        for at in range(0, len(out), self._rows_at_once):
            rows = slice(at, at + self._rows_at_once)
            part = vectors[: len(out[rows])]
            for column, values in columns.items():
                part[:, column - start] = self.tables[column].gather(values.take(rows))
            out[rows] = compute(part, start)
        return out

    def _settle(self) -> None:
        """TorchScript keeps the plan of a method's first call. An optimising plan stalls on new shapes."""
        vectors = self.missing()[None]
        with torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
            self.raw(vectors)
            self.factor(vectors, 0)
            if len(self.tables) > 2:
                self.step(vectors[:, 0], 1, np.zeros(1, np.int32))


def _call(method: Callable[..., torch.Tensor], *arguments: Any) -> Floats:
    with torch.inference_mode():
        return method(*arguments).numpy()
