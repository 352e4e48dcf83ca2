"""A model as files that need nothing of ours: TorchScript, and the ids' indices."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from torch import Tensor, nn

from hir.files import failing_as, replacing
from hir.model import Model
from hir.store.packing import script_bytes
from hir.vocabulary import UNKNOWN


class Exported(nn.Module):
    """The chain with its tables and its link: `int64[batch, inputs]` to `float32[batch]`."""

    def __init__(self, model: Model, inputs: list[str]) -> None:
        super().__init__()
        link = model.weights.link
        self.tables = nn.ModuleList(
            nn.Embedding.from_pretrained(torch.from_numpy(t)) for t in model.weights.vectors
        )
        self.sources = [inputs.index(name) for name in model.names]
        self.chain = model.weights.chain
        self.shift, self.scale, self.logistic = float(link.shift), float(link.scale), link.logistic
        self.low, self.high = map(float, link.bounds or (-np.inf, np.inf))

    def forward(self, indices: Tensor) -> Tensor:
        if indices.dim() != 2 or indices.size(1) != len(self.sources):
            raise ValueError("expected one column for each of the inputs in inputs.json")
        vectors = []
        for column, table in enumerate(self.tables):
            vectors.append(table(indices[:, self.sources[column]]))
        score: Tensor = self.chain(torch.stack(vectors, 1)) * self.scale + self.shift
        return score.sigmoid() if self.logistic else score.clamp(self.low, self.high)


def export(model: Model, folder: Path) -> list[str]:
    """Write model.pt, vocabulary.parquet and inputs.json. Returns the inputs in order."""
    inputs = list(dict.fromkeys([*model.options.get("entities", []), *model.names]))
    entities = [model.entities[model.column(name)] for name in inputs]
    vocabularies = [
        pa.table(
            {
                "entity": pa.repeat(entity.name, len(entity) - 1),
                "id": pa.array(entity.vocabulary.ids(), pa.string()),
                "index": np.arange(1, len(entity)),
            }
        )
        for entity in entities
    ]
    described = [
        {"name": entity.name, "kind": entity.kind, "missing_index": entity.encode([None]).item()}
        | ({"unknown_index": UNKNOWN} if entity.edges is None else {"edges": entity.edges.tolist()})
        for entity in entities
    ]
    with (  # none takes its place until all are written, since the indices of one fit only the other
        failing_as(f"{folder} cannot be written"),
        replacing(folder / "model.pt") as module,
        replacing(folder / "vocabulary.parquet") as vocabulary,
        replacing(folder / "inputs.json") as description,
    ):
        module.write_bytes(script_bytes(Exported(model, inputs)))
        pq.write_table(pa.concat_tables(vocabularies), vocabulary)
        description.write_text(json.dumps({"task": model.task, "inputs": described}, indent=1))
    return inputs
