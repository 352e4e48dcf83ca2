"""A model with random list terms of every kind, and the slow way to score a list under it."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from scipy.special import expit
from tests.planted import flat_posterior

from hir.api import Predictor
from hir.chain import Chain
from hir.data.encode import read_log
from hir.lists import ATTRIBUTES, DEPTHS, REACH, SLOTS, ListTerms
from hir.model import Link, Model, Weights
from hir.options import Options

ADS, DIM, LONGEST = 300, 6, 12


def planted_lists(scratch, seed=0):
    """Users u0 to u4, queries q0 to q4, and ads d0 onwards. Positions are 0, 10, 20 and so on."""
    random, rows = np.random.default_rng(seed), np.arange(ADS)
    log = pa.table(
        {
            "list": rows // LONGEST,
            "user": [f"u{row // LONGEST % 5}" for row in rows],
            "query": [f"q{row // LONGEST // 5}" for row in rows],
            "doc": [f"d{row}" for row in rows],
            "size": [f"s{row % 2}" for row in rows],
            "position": rows % LONGEST * 10,
            "organic": rows // LONGEST % 2,
            "click": rows % 2,
        }
    )
    side = pa.table(
        {
            "doc": log["doc"],
            "category": [f"c{row % 4}" for row in rows],
            "brand": [f"b{row % 7}" for row in rows],
        }
    )
    options = Options(
        entities="user,query,size,doc",
        target="click",
        position="position",
        list="list",
        list_features="organic",
        side={"doc": {"path": side}},
    )
    entities = read_log(log, options, scratch).entities

    def draw(scale, *shape):
        return random.normal(0, scale, shape).astype(np.float32)

    position, groups = (
        [entity.kind for entity in entities].index("position"),
        entities[-1].attributes.groups(),
    )
    vectors = [draw(0.3, len(entity), DIM + 1) for entity in entities]
    vectors[position][:, -1] = -np.log1p(np.arange(LONGEST + 1))
    neighbours = draw(0.1, 4, 4, ATTRIBUTES + groups.max())
    neighbours[:, 0, ATTRIBUTES:] -= 0.7
    terms = replace(
        ListTerms.blank(position, LONGEST),
        query=1,
        diversity=draw(1, len(entities[1])),
        feature_names=["organic"],
        feature_scales=np.array([[0.5], [2]], np.float32),
        origin=draw(0.1, DIM),
        groups=np.where(groups > 0, groups + ATTRIBUTES - 1, 0).astype(np.int32),
        rivals=draw(0.5, ADS + 1, 4),
        cells=draw(0.1, DEPTHS, SLOTS),
        features=draw(0.5, 2, 1),
        neighbours=neighbours,
        centres=[draw(0.1, len(entities[column])) for column in (position, 1, -1)],
    )
    maps = [None] * (len(entities) - 1) + [draw(0.2, len(groups), DIM + 1)]
    weights = Weights(Chain(len(entities), DIM, "none"), Link(-0.5, 0.9, logistic=True), vectors, maps, terms)
    stored, posterior = options.model_dump(mode="json"), flat_posterior(entities, DIM)
    return Predictor(Model("click", entities, "doc", weights, stored, posterior=posterior))


def slow_scores(predictor, context, ads, organic):
    """The formula in `hir.lists`, a term at a time, for known ads."""
    model, terms = predictor.model, predictor.model.weights.lists
    indices, (query,) = model.entities[-1].encode(ads), model.entities[1].encode([context["query"]])
    own = predictor.score([{"doc": ad, "position": 10 * slot} for slot, ad in enumerate(ads)], context)
    on_top = predictor.score([{"doc": ad} for ad in ads], context)
    units = model.weights.vectors[-1][indices, :-1] - terms.origin
    units /= np.linalg.norm(units, axis=1, keepdims=True)
    rivals, scores = terms.rivals[indices], []
    for i, index in enumerate(indices):
        logit = np.log(own[i] / (1 - own[i])) + terms.cells[min(len(ads), DEPTHS) - 1, min(i, SLOTS - 1)]
        logit += terms.features[min(i, 1), 0] * (organic - 0.5) / 2
        logit -= terms.centres[0][i + 1] + terms.centres[1][query] + terms.centres[2][index]
        for j in (j for j in range(len(ads)) if 0 < abs(i - j) <= REACH):
            cosine, gap = units[i] @ units[j], int(ads[i][1:]) - int(ads[j][1:])
            rivalry = rivals[i, 2:] @ rivals[j, 2:] - rivals[i, :2] @ rivals[j, :2]
            likeness = [1, cosine, max(cosine, 0) ** 4, rivalry, gap % 7 == 0, gap % 4 == 0]
            relation = {-1: 0, 1: 2}.get(j - i, 1 if j < i else 3)
            logit += [1, on_top[j], own[j], terms.diversity[query]] @ terms.neighbours[relation] @ likeness
        scores.append(expit(logit))
    return scores
