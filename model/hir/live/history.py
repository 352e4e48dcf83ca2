"""Ranking for a visitor: the update that feedback would make, for one request, with nothing kept."""

from collections.abc import Sequence
from typing import Any

from hir.errors import InputError
from hir.live.feedback import gather
from hir.live.update import Beliefs, learn
from hir.score.batch import Entities
from hir.score.ranking import Ranking
from hir.score.scorer import Scorer
from hir.values import spell
from hir.vocabulary import UNKNOWN

MAX_HISTORY = 1000


def personalised(
    scorer: Scorer,
    context: Entities,
    candidates: Sequence[Any] | None,
    history: Sequence[Any] | None,
    **rules: Any,
) -> Ranking:
    """A `Ranking` for a first entity that has just chosen these ids, in this context.

    A choice is a positive, a click or the highest rating. `exclude_seen` drops the history too.
    """
    if not history:
        return Ranking(scorer, context, candidates, **rules)
    name = rules.get("entity") or scorer.model.ranked
    chosen = scorer.model.column(name)
    if chosen == 0 or (scorer.model.task == "ranking" and name != scorer.model.ranked):
        raise InputError(f"history cannot personalise a ranking of {name}")
    if len(history) > MAX_HISTORY:
        raise InputError(f"history has {len(history):,} ids; the limit is {MAX_HISTORY:,}")
    columns = [
        table.column(history) if k == chosen else table.column([context.get(table.entity.name)])
        for k, table in enumerate(scorer.tables)
    ]
    best = (scorer.model.weights.link.bounds or (0, 1))[1]
    beliefs, events = Beliefs.of(scorer.model), gather(scorer, columns, [best] * len(history))
    known = (columns[chosen].indices != UNKNOWN) | (columns[chosen].texts is not None)
    events.targets[~known], events.homes[:, 0], events.movable[:, 0] = float("nan"), 0, True
    learn(events, beliefs)
    if rules.get("exclude_seen"):
        rules["exclude"] = [*(rules.get("exclude") or ()), *history]
    ranking = Ranking(scorer, context, candidates, visitor=events.vectors[0, 0], **rules)
    if strangers := [history[row] for row in (columns[chosen].indices == UNKNOWN).nonzero()[0]]:
        unknown = ranking.batch.unknown
        unknown[name] = list(dict.fromkeys([*unknown.get(name, ()), *spell(strangers, name)]))
    return ranking
