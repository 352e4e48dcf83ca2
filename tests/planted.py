"""Models with random weights, for tests that need no training."""

import numpy as np
import torch

from hir.arrays import Ragged
from hir.chain import Chain
from hir.entity import Entity
from hir.model import Link, Model, Weights
from hir.posterior import Posterior
from hir.vocabulary import Vocabulary


def planted_model(sizes=None, dim=8, core="dense", task="click", seed=0, exact=False):
    """Ids are an initial and a number: u0, u1, ... User `ui` has seen the ids numbered i to i + 2."""
    sizes = sizes or {"user": 30, "query": 20, "doc": 200}
    random = np.random.default_rng(seed)
    first = next(iter(sizes.values()))
    owners = np.arange(first, dtype=np.int32).repeat(3)
    entities = [
        Entity(
            name,
            "id",
            Vocabulary.from_ids([f"{name[0]}{i}" for i in range(size)]),
            counts=np.ones(size + 1, np.int64),
            seen=Ragged.from_pairs(owners + 1, (owners + np.arange(3 * first) % 3) % size + 1, first + 1)
            if column
            else None,
        )
        for column, (name, size) in enumerate(sizes.items())
    ]
    chain = Chain(len(sizes), dim, core, exact)
    chain.cores.data = torch.from_numpy(
        random.normal(0, 1 / max(dim, 1), chain.cores.shape).astype(np.float32)
    )
    vectors = [0.3 * random.standard_normal((len(entity), dim + 1), np.float32) for entity in entities]
    links = {"click": Link(-1.0, logistic=True), "rating": Link(3.0, bounds=(1.0, 5.0)), "ranking": Link()}
    weights = Weights(chain, links[task], vectors, [None] * len(sizes))
    return Model(task, entities, entities[-1].name, weights, posterior=flat_posterior(entities, dim))


def flat_posterior(entities, dim):
    """Enough for a model to be served. `tests.live.world` has one that learns well."""
    bases = np.tile(np.eye(dim + 1, dtype=np.float32), (len(entities), 1, 1))
    return Posterior(bases, bases.sum(1), [entity.counts.astype(np.int32) for entity in entities], 0.0)
