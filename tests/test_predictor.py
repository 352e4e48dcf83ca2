"""What Python callers pass, that JSON could not."""

import numpy as np
import pandas as pd
import pytest
from tests.planted import planted_model

from hir import InputError, Predictor

MODEL, CONTEXT = Predictor(planted_model()), {"user": "u1", "query": "q1"}
DOCS = [f"d{i}" for i in range(9)]


@pytest.mark.parametrize("kind", [np.array, tuple, iter, lambda ids: pd.Series(ids, range(9, 9 + len(ids)))])
def test_any_collection_of_ids_ranks_as_a_list_does(kind):
    lists = {"candidates": DOCS, "exclude": DOCS[:2], "history": DOCS[3:5]}
    others = {name: kind(ids) for name, ids in lists.items()}
    assert MODEL.rank(CONTEXT, k=np.int64(7), **others) == MODEL.rank(CONTEXT, **lists)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MODEL.rank(CONTEXT, "d7"), "candidates must be a list"),
        (lambda: MODEL.rank(CONTEXT, exclude="d7"), r"exclude must be a list, not a string: write \['d7'\]"),
        (lambda: MODEL.rank(CONTEXT, history="d7"), "history must be a list"),
        (lambda: MODEL.slate(CONTEXT, "d7"), "candidates must be a list"),
        (lambda: MODEL.yields(CONTEXT, ["d7", "d8"]), "each list must be a list"),
        (lambda: MODEL.rank(CONTEXT, explore=10), "probability"),
        (lambda: MODEL.rank(CONTEXT, k=2.5), "k must be an integer"),
        (lambda: MODEL.score({"doc": "d7"}), "instances must be dicts"),
        (lambda: MODEL.score(pd.DataFrame({"doc": DOCS})), "use predict"),
    ],
)
def test_a_mistake_is_named_and_not_ranked(call, message):
    with pytest.raises(InputError, match=message):
        call()
