"""Scoring and choosing whole lists."""

from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import BaseModel, Field, field_validator

from hir.score.slate import MAX_SLOTS, SHORTLIST, Slate
from hir.score.yields import Yields
from hir_service.limits import MAX_ROWS
from hir_service.service import Injected
from hir_service.web.schemas import Bids, Body, Candidate, Candidates, Entities, Rows, ScoredReply, example

router = APIRouter(tags=["lists"])

_CONTEXT = "The entities that all slots share, and any columns that were named in `--list-features`."
_YIELD = "Expected clicks: the sum of the scores."


class YieldRequest(Body):
    model_config = example({"context": {"user": "u1", "query": "tv"}, "lists": [["d7", "d9"], ["d9"]]})

    context: Entities = Field(default_factory=dict, description=_CONTEXT)
    lists: Rows[Rows[Candidate]] = Field(description="Each from the top down, and no longer than the log's.")

    @field_validator("lists")
    @classmethod
    def _bounded(cls, lists: list[list[Any]]) -> list[list[Any]]:
        if sum(map(len, lists)) > MAX_ROWS:
            raise ValueError(f"may hold at most {MAX_ROWS:,} slots in all")
        return lists


class ScoredList(BaseModel):
    scores: list[float] = Field(description="Each slot's click probability.", examples=[[0.2, 0.05]])
    clicks: float = Field(alias="yield", description=_YIELD, examples=[0.25])


class YieldReply(ScoredReply):
    lists: list[ScoredList] = Field(description="One for each list, in order.")


@router.post("/yield", response_model=YieldReply)
async def yields(request: YieldRequest, service: Injected) -> dict[str, Any]:
    """The click probabilities and the expected clicks of given lists."""
    served, run = service.served, service.workload.run
    rows = len(request.lists) + sum(map(len, request.lists))
    asked = await run(rows / 2, Yields, served.scorer, request.context, request.lists)
    lists = await run(rows * (2 + 2 * served.scorer.row_microseconds), asked.results)
    first = next((each["scores"][0] for each in lists if each["scores"]), None)
    service.metrics.scored("/yield", asked.batch.count, first, asked.batch.unknown)
    return {"lists": lists, "unknown": asked.batch.unknown, "model": served.name}


class SlateRequest(Body):
    model_config = example(
        {"context": {"user": "u1", "query": "tv"}, "candidates": ["d3", "d7", "d9"], "max_slots": 2}
    )

    bulk = "candidates"

    context: Entities = Field(default_factory=dict, description=_CONTEXT)
    candidates: Candidates = Field(description="Ids, or objects with entities of their own.")
    bids: Bids | None = Field(None, description="One per candidate: choose for revenue, not for clicks.")
    max_slots: Annotated[int, Field(ge=1, le=MAX_SLOTS)] | None = Field(
        None, description="The most to show. The log's longest list is a limit too."
    )


class Slot(BaseModel):
    id: str = Field(examples=["d7"])
    position: int = Field(description="As the log numbered it.", examples=[1])
    score: float = Field(description="The click probability in this list.", examples=[0.2])
    value: float | None = Field(None, description="With `bids`: bid × score.")


class SlateReply(ScoredReply):
    slate: list[Slot] = Field(description="From the top down.")
    clicks: float = Field(alias="yield", description=_YIELD, examples=[0.25])
    value: float | None = Field(None, description="With `bids`: the expected revenue.")


@router.post("/slate", response_model=SlateReply)
async def slate(request: SlateRequest, service: Injected) -> dict[str, Any]:
    """Which candidates to show, in what order and how many, for the most expected clicks or revenue."""
    served, run, rows = service.served, service.workload.run, len(request.candidates)
    arguments = served.scorer, request.context, request.candidates, request.bids, request.max_slots
    choice = await run(rows / 4, Slate, *arguments)
    await served.cache.fill(choice.batch)
    search = min(rows, SHORTLIST) * choice.slots * (choice.slots**2 / 50 + served.scorer.row_microseconds)
    result = await run(served.microseconds(choice.batch) + search, choice.choose)
    first = result["slate"][0]["score"] if result["slate"] else None
    service.metrics.scored("/slate", rows, first, choice.batch.unknown)
    return result | {"unknown": choice.batch.unknown, "model": served.name}
