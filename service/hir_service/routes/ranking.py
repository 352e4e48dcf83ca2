"""Scoring and ranking."""

from functools import partial
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

from hir.live.history import personalised
from hir.score import search
from hir.score.batch import Batch
from hir.score.explain import explain as explanation
from hir_service.service import Injected
from hir_service.web.schemas import (
    Bids,
    Body,
    Candidates,
    Count,
    Entities,
    Filter,
    Id,
    Instances,
    Reply,
    Rows,
    ScoredReply,
    example,
)

router = APIRouter(tags=["ranking"])

_CONTEXT = "The entities that all rows share. One that is left out or null is scored as unknown."
_FILTER = "For every attribute named, keep the ids that have any of its values."


class ScoreRequest(Body):
    model_config = example(
        {"context": {"user": "u1"}, "instances": [{"query": "tv", "doc": "d7"}, {"query": "tv", "doc": "x"}]}
    )

    bulk = "instances"

    context: Entities = Field(default_factory=dict, description=_CONTEXT)
    instances: Instances = Field(description="Each row's own entities, which override the context's.")


class ScoreReply(ScoredReply):
    scores: list[float] = Field(description="One for each instance, in order.", examples=[[0.31, 0.04]])


@router.post("/score", response_model=ScoreReply)
async def score(request: ScoreRequest, service: Injected) -> dict[str, Any]:
    """Score rows: a probability for clicks, a rating, or a raw score for ranking."""
    served, run, rows = service.served, service.workload.run, len(request.instances)
    batch = await run(rows / 2, Batch.of_instances, served.scorer, request.context, request.instances)
    await served.cache.fill(batch)
    scores = await run(served.microseconds(batch), batch.scores)
    service.metrics.scored("/score", rows, scores.item(0) if rows else None, batch.unknown)
    return {"scores": scores, "unknown": batch.unknown, "model": served.name}


class RankRequest(Body):
    model_config = example({"context": {"user": "u1", "query": "tv"}, "candidates": ["d7", "d9"], "k": 10})

    bulk = "candidates"

    context: Entities = Field(default_factory=dict, description=_CONTEXT)
    candidates: Candidates | None = Field(
        None, description="Ids, or objects with entities of their own. Without them, the whole catalogue."
    )
    k: Count = Field(10, description="The most results to return.")
    entity: str | None = Field(None, description="The entity to rank, if not the last.")
    exclude: Rows[Id] | None = Field(None, description="Ids never to return.")
    exclude_seen: bool = Field(False, description="Drop what the first entity has chosen, clicked or rated.")
    filter: Filter | None = Field(None, description=_FILTER)
    bids: Bids | None = Field(None, description="One per candidate: order by bid × score. Click models only.")
    history: Rows[Id] | None = Field(
        None, description="What this visitor has just chosen. Nothing is stored."
    )
    explore: float | None = Field(None, ge=0, le=1, description="The probability of a random order.")


class Scored(BaseModel):
    id: str = Field(examples=["d7"])
    score: float = Field(examples=[0.31])


class Ranked(Scored):
    value: float | None = Field(None, description="With `bids`: bid × score.")
    propensity: float | None = Field(
        None, description="With `explore`: the chance of this result at this rank."
    )


class RankReply(ScoredReply):
    results: list[Ranked] = Field(description="Best first. Ties keep the caller's order.")


@router.post("/rank", response_model=RankReply)
async def rank(request: RankRequest, service: Injected) -> dict[str, Any]:
    """The k best of the candidates, or of the whole catalogue."""
    served, run = service.served, service.workload.run
    build = partial(
        personalised,
        served.scorer,
        request.context,
        request.candidates,
        request.history,
        entity=request.entity,
        exclude=request.exclude or (),
        exclude_seen=request.exclude_seen,
        filter=request.filter,
        bids=request.bids,
    )
    listed = len(request.candidates or ()) + len(request.exclude or ()) + 50 * len(request.history or ())
    if request.filter:
        listed += sum(map(len, request.filter.values()))
    ranking = await run(listed / 4, build)
    batch = ranking.batch
    await served.cache.fill(batch)
    if request.candidates is None:
        rows = len(ranking.table) - 1
        cost = rows / (400 if request.explore is None and request.k <= 100 else 30)
    else:
        rows, cost = batch.count, served.microseconds(batch)
    results = await run(cost + min(request.k, rows), ranking.results, request.k, request.explore)
    service.metrics.scored("/rank", rows, results[0]["score"] if results else None, batch.unknown)
    return {"results": results, "unknown": batch.unknown, "model": served.name}


class SimilarRequest(Body):
    model_config = example({"entity": "doc", "id": "d7", "k": 10})

    entity: str | None = Field(None, description="The id's entity, if not the last.")
    id: Id
    k: Count = Field(10, description="The most results to return.")
    filter: Filter | None = Field(None, description=_FILTER)


class SimilarReply(Reply):
    results: list[Scored] = Field(description="Nearest first. The score is the cosine.")


@router.post("/similar", response_model=SimilarReply)
async def similar(request: SimilarRequest, service: Injected) -> dict[str, Any]:
    """The other ids of an entity whose vectors are nearest to this one's."""
    served = service.served
    model = served.scorer.model
    table = served.scorer.tables[model.column(request.entity or model.ranked)]
    cost = len(table) / 50 + min(request.k, len(table))
    results = await service.workload.run(cost, search.similar, table, request.id, request.k, request.filter)
    return {"results": results, "model": served.name}


class ExplainRequest(Body):
    model_config = example({"entities": {"user": "u1", "query": "tv", "doc": "d7"}})

    entities: Entities


class ExplainReply(ScoredReply):
    score: float = Field(examples=[0.31])
    baseline: float = Field(description="The score with every entity left out.", examples=[0.1])
    contributions: dict[str, float] = Field(
        description="How the score moves as each entity is given. With `baseline` they sum to `score`.",
        examples=[{"user": 0.02, "query": 0.04, "doc": 0.15}],
    )


@router.post("/explain", response_model=ExplainReply)
async def explain(request: ExplainRequest, service: Injected) -> dict[str, Any]:
    """What each entity adds to one score."""
    served = service.served
    cost = served.scorer.row_microseconds * len(served.scorer.names)
    explained = await service.workload.run(cost, explanation, served.scorer, request.entities)
    service.metrics.scored("/explain", 1, explained.score, explained.unknown)
    return vars(explained) | {"model": served.name}
