"""Predictions, recommendations and metrics for whole files or frames."""

import numpy as np
import pyarrow as pa

from hir.arrays import ranges
from hir.data.rows import Rows, read_rows
from hir.errors import InputError
from hir.evaluation.lists import list_metrics
from hir.evaluation.measure import hold_out
from hir.evaluation.sample import Sample, scores_of
from hir.metrics import Metrics
from hir.options import FileFormat
from hir.score import topk
from hir.score.filters import Filter
from hir.score.scorer import Scorer
from hir.score.search import Rules, shortlist
from hir.score.table import NO_INDICES
from hir.tables.block import fold
from hir.tables.read import Source


def predict(scorer: Scorer, source: Source, file_format: FileFormat) -> pa.Table:
    """The rows, in order, with a `score`."""
    rows = read_rows(source, scorer.model, file_format, labelled=False)
    return _extended(rows.table, {"score": scores_of(scorer, sample(scorer, rows))})


def evaluate(scorer: Scorer, source: Source, file_format: FileFormat) -> Metrics:
    rows = labelled(scorer, source, file_format)
    metrics = hold_out(scorer, rows).metrics(scorer.model.task)
    if rows.lists is not None and scorer.model.weights.lists:
        metrics |= list_metrics(scorer.model, scores_of(scorer, rows), rows)
    return metrics


def labelled(scorer: Scorer, source: Source, file_format: FileFormat) -> Sample:
    rows = read_rows(source, scorer.model, file_format, labelled=True)
    assert rows.target is not None
    if not (rows.target.any() if scorer.model.task == "ranking" else len(rows.target)):
        raise InputError("there are no rows to evaluate on")
    return sample(scorer, rows)


def recommend(
    scorer: Scorer,
    source: Source,
    file_format: FileFormat,
    k: int,
    entity: str | None = None,
    exclude_seen: bool = False,
    wanted: Filter | None = None,
) -> pa.Table:
    """The k best of the catalogue for each row: the row, `rank`, the ranked entity and `score`."""
    name = entity or scorer.model.ranked
    column = scorer.model.column(name)
    table, rows = scorer.tables[column], read_rows(source, scorer.model, file_format, labelled=False)
    contexts, allowed = sample(scorer, rows, optional=name), table.allowed(wanted)
    factors = scorer.factor_rows(contexts.columns, len(contexts), column)
    firsts = contexts.columns[0].indices if exclude_seen and column else np.zeros(len(contexts), np.int32)
    chosen, scores = [NO_INDICES], [np.empty(0)]
    for factor, first in zip(factors, firsts.tolist(), strict=True):
        rules = Rules(table.seen(first), table.hidden, allowed)
        indices = shortlist(table, factor, k, rules)
        raw = table.raw_scores(indices, factor)
        best = topk.best(raw, indices, k, *rules)
        chosen.append(indices[best])
        scores.append(raw[best])
    sizes = np.array([len(each) for each in chosen[1:]], np.int64)
    distinct, places = np.unique(np.concatenate(chosen), return_inverse=True)
    results = {
        "rank": ranges(np.ones_like(sizes), sizes),
        name: pa.array(table.ids(distinct.tolist()), pa.string()).take(places),
        "score": scorer.link(np.concatenate(scores)),
    }
    kept = rows.table.select([each for each in rows.table.column_names if fold(each) != fold(name)])
    return _extended(kept.take(np.repeat(np.arange(len(sizes)), sizes)), results)


def sample(scorer: Scorer, rows: Rows, optional: str | None = None) -> Sample:
    """Look up the rows' ids. In a file, unlike a request, an absent entity is most likely a slip."""
    columns, identities = {}, np.zeros((len(rows.table), len(scorer.names)), np.int32)
    for column, table in enumerate(scorer.tables):
        name, kind = table.entity.name, table.entity.kind
        if name in rows.columns:
            values = rows.columns[name]
            columns[column] = table.column(values.values).take(values.codes)
            identities[:, column] = values.codes if table.entity.edges is None else columns[column].indices
        elif name != optional and kind not in ("time", "position"):
            found = ", ".join(rows.table.column_names)
            raise InputError(
                f"the rows have no column {name!r}, only {found}; an empty one scores it as unknown"
            )
    return Sample(columns, identities, rows.target, rows.weight, rows.lists, rows.list_features)


def _extended(table: pa.Table, columns: dict[str, pa.Array]) -> pa.Table:
    for name, values in columns.items():
        if name in table.column_names:
            raise InputError(
                f"the rows already have a column {name!r}, which the output would overwrite; rename it"
            )
        table = table.append_column(name, pa.array(values))
    return table
