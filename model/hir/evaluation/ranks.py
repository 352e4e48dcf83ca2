"""Where each relevant id ranks in the whole catalogue."""

import numpy as np

from hir.arrays import Doubles, Floats, Indices, Longs, Ragged, paired
from hir.evaluation.sample import Sample
from hir.jit import kernel
from hir.score.scorer import Scorer
from hir.score.table import NO_INDICES, Column
from hir.vocabulary import UNKNOWN

_SCORES_AT_ONCE = 1 << 22


def rank_rows(
    scorer: Scorer, sample: Sample, rows: Longs, most_contexts: int | None
) -> tuple[Longs, Longs, Doubles]:
    """The distinct relevant rows, their contexts' numbers, and their ranks in the whole catalogue."""
    ranked = scorer.ranked
    rows = rows[np.unique(_groups(sample.identities[rows]), return_index=True)[1]]
    contexts = _groups(np.delete(sample.identities[rows], ranked, 1))
    contexts = np.random.default_rng(0).permutation(contexts.max() + 1)[contexts]
    order = np.argsort(contexts)[: np.count_nonzero(contexts < (most_contexts or len(rows)))]
    rows, contexts = rows[order], contexts[order]
    starts = np.searchsorted(contexts, np.arange(contexts[-1] + 2))
    columns = {
        column: each.take(rows[starts[:-1]].astype(np.int32)) for column, each in sample.columns.items()
    }
    factors = scorer.factor_rows(columns, len(starts) - 1, ranked)
    factors[:, -1] = 1  # a context's constant changes no rank, and this picks up the biases
    left_out = _left_out(scorer, columns, ranked, len(factors))
    vectors, relevant = scorer.tables[ranked].vectors, sample.columns[ranked].indices[rows]
    ranks, step = np.empty(len(rows)), max(_SCORES_AT_ONCE // len(vectors), 16)
    for at in range(0, len(factors), step):
        scores = factors[at : at + step] @ vectors.T
        scores[:, UNKNOWN] = -np.inf
        for row, indices in zip(scores, left_out[at : at + step], strict=True):
            row[indices] = -np.inf
        _fill_ranks(scores, starts[at:], relevant, ranks)
    return rows, contexts, ranks


def _left_out(scorer: Scorer, columns: dict[int, Column], ranked: int, count: int) -> list[Indices]:
    """For each context, what the training rows with that whole context had."""
    positives = scorer.model.positives
    asked = np.zeros((count, len(scorer.names)), np.int32)
    for column, values in columns.items():
        asked[:, column] = values.indices
    if positives is None:
        return [scorer.tables[ranked].seen(first) for first in asked[:, 0].tolist()]
    asked, others = (
        np.delete(asked, ranked, 1),
        [column for column in range(len(scorer.names)) if column != ranked],
    )
    if others:  # narrow a long log first
        positives = positives[np.isin(positives[:, others[0]], asked[:, 0])]
    groups = _groups(np.concatenate([asked, positives[:, others]])).astype(np.int32)
    had = Ragged.from_pairs(groups[count:], positives[:, ranked], groups.max() + 1)
    known = np.count_nonzero(asked, 1) == max(len(others), 1)
    return [
        had[group] if is_known else NO_INDICES for group, is_known in zip(groups[:count], known, strict=True)
    ]


def _groups(rows: Indices) -> Longs:
    """Numbers from 0 that are equal for equal rows."""
    groups = np.zeros(len(rows), np.int64)
    for column in rows.T:
        groups = np.unique(paired(groups, column), return_inverse=True)[1]
    return groups


@kernel
def _fill_ranks(scores: Floats, starts: Longs, relevant: Indices, ranks: Doubles) -> None:
    """Ties go to the lower index, as they do when a catalogue is ranked."""
    for context in range(len(scores)):
        for at in range(starts[context], starts[context + 1]):
            own, ahead = scores[context, relevant[at]], 0
            before, after = scores[context, : relevant[at]], scores[context, relevant[at] :]
            for i in range(len(before)):
                ahead += before[i] >= own
            for i in range(len(after)):
                ahead += after[i] > own
            ranks[at] = ahead + 1 if own > -np.inf else np.inf
