"""Runs each path of a new version once, so that no request is the first to need a page or a kernel."""

import numpy as np

from hir.live import learner
from hir.score.batch import Batch, transpose
from hir.score.explain import explain
from hir.score.ranking import Ranking
from hir.score.scorer import Scorer
from hir.score.search import similar
from hir.score.slate import SHORTLIST, Slate
from hir.score.table import Table
from hir.score.yields import Yields
from hir_service.lift import lift

_PAGE_BYTES = 4096


def warm(scorer: Scorer) -> None:
    """Raises `ValueError`, or torch's `RuntimeError`, if the model cannot score."""
    for table in scorer.tables:
        if table.vectors.shape != (len(table.entity), scorer.width):  # the kernels do not check bounds
            raise ValueError(f"the vectors of {table.entity.name} do not fit its vocabulary")
        _warm_lookups(scorer, table)
    for names in (scorer.names, scorer.names[-2:]):
        Batch.of_instances(scorer, {}, [dict.fromkeys(names)] * (2 * scorer.width + 1)).scores()
    if not np.isfinite(explain(scorer, {}).score):
        raise ValueError("its score is not finite")
    table = scorer.tables[scorer.ranked]
    if table.entity.edges is None and len(table) > 1:
        ids = table.ids([1])
        Ranking(scorer, {}, ids, exclude_seen=True).results(1, explore=1)
        Ranking(scorer, {}, exclude=ids).results(1)
        Ranking(scorer, {}).results(1, explore=1)
        similar(table, ids[0], 1)
    if scorer.model.task == "click" and any(entity.kind == "position" for entity in scorer.model.entities):
        _warm_lists(scorer)
    learner.warm(scorer.model)


def _warm_lookups(scorer: Scorer, table: Table) -> None:
    vocabulary = table.entity.vocabulary
    for array in (vocabulary.table, vocabulary.starts, vocabulary.text, table.slots, table.hidden):
        array.reshape(-1)[:: _PAGE_BYTES // array.itemsize].sum()
    vocabulary.find("a\0")  # an id that holds the separator takes every kernel
    if lifted := lift(b':[{"a":"b"}]', 0):
        vocabulary.lookup(transpose(scorer, lifted[0], {})["a"])
    if table.entity.kind == "text":
        table.column(["a\0"])


def _warm_lists(scorer: Scorer) -> None:
    candidates = list(map(str, range(SHORTLIST)))
    for count in 1, len(candidates):  # each has its own kind of search
        Slate(scorer, {}, candidates[:count], max_slots=3).choose()
    Yields(scorer, {}, [candidates[:1]]).results()
