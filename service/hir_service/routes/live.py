"""Learning between retrains."""

from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import Field

from hir.errors import InputError, StoreError
from hir.limits import MAX_ENTITIES
from hir.live.changes import fits
from hir.live.checks import Checks
from hir.live.events import Draft
from hir_service.limits import MAX_EVENTS
from hir_service.service import Injected
from hir_service.web.access import WRITE
from hir_service.web.errors import documented
from hir_service.web.schemas import Body, Entities, Id, Reply, Rows, Value, example, one_of

router = APIRouter(tags=[WRITE], responses=documented({403: "The service is read-only."}))

Cell = Annotated[
    str | bool | int | float | Rows[Value | bool], one_of("a string, a number or a list of them")
]


class Event(Body):
    id: Id | None = Field(None, description="An event whose id has been stored before is not stored again.")
    entities: Entities
    target: Annotated[float | bool, one_of("a finite number")] | None = Field(
        None, description="The rating, or 0 or 1 for a click. A ranking model needs none."
    )


class FeedbackRequest(Body):
    model_config = example(
        {"events": [{"id": "e1", "entities": {"user": "new", "query": "q1", "doc": "d7"}, "target": 1}]}
    )

    events: list[Event] = Field(max_length=MAX_EVENTS, fail_fast=True)


class FeedbackReply(Reply):
    accepted: int = Field(description="Events that were stored.", examples=[1])
    duplicates: int = Field(description="Events whose id had been stored before.", examples=[0])


@router.post("/feedback", response_model=FeedbackReply)
async def feedback(request: FeedbackRequest, service: Injected) -> dict[str, Any]:
    """Store interactions and learn from them. A batch is stored whole or not at all."""
    served, events = service.served, request.events
    cost = len(events) * len(served.scorer.names)
    drafts = await service.workload.run(cost, _drafts, served.follower.learner.checks, events)
    # Not `served`: a version that has been replaced meanwhile takes no more writes.
    accepted = sum(await service.served.follower.write(drafts)) if drafts else 0
    service.metrics.events.add("stored", amount=accepted)
    service.metrics.events.add("duplicate", amount=len(events) - accepted)
    return {"accepted": accepted, "duplicates": len(events) - accepted, "model": service.served.name}


class EntityRequest(Body):
    model_config = example({"entity": "doc", "id": "new", "hidden": False})

    entity: str | None = Field(None, description="The id's entity, if not the last.")
    id: Id
    attributes: dict[str, Cell | None] | None = Field(
        None,
        max_length=MAX_ENTITIES,
        description="Each replaces the id's values of that attribute. Null clears it; the others stay.",
    )
    hidden: bool | None = Field(None, description="A hidden id is never ranked. Left out, it stays as it is.")


@router.post("/entities", response_model=Reply)
async def entities(request: EntityRequest, service: Injected) -> dict[str, Any]:
    """Add an id, change its attributes, or hide or restore it."""
    follower, scorer = service.served.follower, service.served.scorer
    name = request.entity or scorer.model.ranked
    change = follower.learner.checks.change(name, request.id, request.attributes, request.hidden)
    if not fits(scorer.tables[scorer.columns[name]], change):
        raise StoreError(f"{name} has no room for more live vectors: retrain, or raise HIR_LIVE_CAPACITY")
    await follower.write([Draft.of_change(change)])
    service.metrics.events.add("stored")
    return {"model": service.served.name}


def _drafts(checks: Checks, events: list[Event]) -> list[Draft]:
    drafts: list[Draft] = []
    try:
        for event in events:
            key = None if event.id is None else str(event.id)
            drafts.append(Draft.of_feedback(checks.feedback(event.entities, event.target, key)))
    except InputError as error:
        raise InputError(f"events[{len(drafts)}]: {error}") from None
    return drafts
