"""What scoring given lists and choosing one have in common."""

import numpy as np

from hir.arrays import Floats
from hir.errors import InputError
from hir.lists import ListTerms
from hir.score.batch import Batch, Entities
from hir.score.scorer import Scorer
from hir.score.table import Column


def slot_factors(batch: Batch, position: int, slots: int) -> Floats | None:
    """The ranked entity's factor in each of the first slots. None unless the rows differ in its id alone."""
    scorer = batch.scorer
    if len(batch.columns) > 1 or batch.columns[scorer.ranked].texts is not None:
        return None
    shared, start = batch.shared()
    vectors, steps = shared[None].repeat(slots, 0), Column(np.arange(1, slots + 1, dtype=np.int32))
    vectors[:, position - start] = scorer.tables[position].gather(steps)
    return scorer.factor(vectors, scorer.ranked, start)


def terms_of(scorer: Scorer) -> ListTerms:
    """A model that knows positions but no lists gets terms that add nothing."""
    model = scorer.model
    if model.weights.lists:
        return model.weights.lists
    for column, entity in enumerate(model.entities):
        if entity.kind == "position" and model.task == "click":
            return ListTerms.blank(column, len(entity) - 1)
    raise InputError("lists need a click model that was trained with --position, and this is not one")


def split_context(scorer: Scorer, terms: ListTerms, context: Entities) -> tuple[Entities, Floats]:
    """The context's entities, and a row with the list's own columns. One that is left out is NaN."""
    features = np.full((1, len(terms.feature_names)), np.nan, np.float32)
    for column, name in enumerate(terms.feature_names):
        if (value := context.get(name)) is not None:
            if (
                isinstance(value, bool)
                or not isinstance(value, int | float | np.integer | np.floating)
                or not -1e38 < value < 1e38
            ):
                raise InputError(f"{name} must be a finite number, not {value!r:.60}")
            features[0, column] = value
    others = {*terms.feature_names} - {*scorer.names} | {scorer.names[terms.position]}
    return {name: value for name, value in context.items() if name not in others}, features
