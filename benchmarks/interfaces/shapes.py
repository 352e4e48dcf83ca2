"""Click logs with positions and a side table, so that every route applies."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Shape:
    name: str
    padding: int = 0
    """Characters added to every id."""
    contexts: int = 1
    """Entities between the user and the item."""
    heavy: float = 0.0
    """The share of the rows that are the first user's."""

    def log(self, rows: int) -> pd.DataFrame:
        random = np.random.default_rng(rows)
        user = random.integers(rows // 30, size=rows) * (random.random(rows) > self.heavy)
        item, position = random.integers(rows // 10, size=rows), random.integers(1, 5, rows)
        user[0], middle = 0, {f"c{k}": random.integers(200, size=rows) for k in range(self.contexts)}
        ids = {name: self.ids(numbers) for name, numbers in {"user": user, **middle, "item": item}.items()}
        clicks = random.random(rows) < (0.1 + 0.5 * (user % 3 == item % 3)) / position**0.5
        return pd.DataFrame(ids | {"position": position, "click": clicks.astype(int)})

    def ids(self, numbers: np.ndarray) -> list[str]:
        return [f"{'x' * self.padding}i{number}" for number in numbers.tolist()]

    def write(self, folder: Path, rows: int) -> dict:
        """Write log.csv and items.csv. Returns the options of `hir.train`."""
        log, items = self.log(rows), np.arange(rows // 10)
        log.to_csv(folder / "log.csv", index=False)
        side = pd.DataFrame({"item": self.ids(items), "genre": [f"g{item % 9}" for item in items]})
        side.to_csv(folder / "items.csv", index=False)
        columns = {"entities": ",".join(log.columns[:-2]), "target": "click", "position": "position"}
        return columns | {"side": f"item={folder / 'items.csv'}", "out": folder / "models"}


SHAPES = [
    Shape("plain"),
    Shape("long ids", padding=240),
    Shape("40 entities", contexts=38),
    Shape("a heavy user", heavy=0.6),
]
