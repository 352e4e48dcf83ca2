"""What an operator asks: which model, how it is doing, and whether to send traffic."""

from collections.abc import Iterator
from datetime import UTC, datetime
from time import monotonic
from types import SimpleNamespace
from typing import Any, Literal

from fastapi import APIRouter, HTTPException
from fastapi.responses import Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily, InfoMetricFamily, Metric
from pydantic import BaseModel, Field

from hir.entity import Kind
from hir.options import Task
from hir_service.follower import Follower
from hir_service.service import Injected, Service
from hir_service.web.errors import documented
from hir_service.web.schemas import Reply

router = APIRouter(tags=["status"])
probes = APIRouter(tags=["status"])

_TEXT = {"description": "Prometheus's format.", "content": {"text/plain": {"schema": {"type": "string"}}}}


class EntitySummary(BaseModel):
    kind: Kind
    size: int = Field(description="Its ids, or its steps.")


class ModelReply(Reply):
    created: datetime
    task: Task
    entities: list[str] = Field(description="In chain order.", examples=[["user", "query", "doc"]])
    ranked: str = Field(description="The entity that `/rank` ranks by default.", examples=["doc"])
    vocabularies: dict[str, EntitySummary]
    dim: int
    core: str
    metrics: dict[str, Any] = Field(description="What training measured.")


@router.get("/model")
async def model(service: Injected) -> ModelReply:
    """The version that is being served."""
    served = service.served
    scorer = served.scorer
    return ModelReply(
        model=served.name,
        created=served.version.created,
        task=scorer.model.task,
        entities=scorer.names,
        ranked=scorer.model.ranked,
        vocabularies={
            table.entity.name: EntitySummary(kind=table.entity.kind, size=len(table) - 1)
            for table in scorer.tables
        },
        dim=scorer.width - 1,
        core=scorer.model.weights.chain.core,
        metrics=scorer.model.metrics,
    )


@router.get("/metrics", response_class=Response, responses={200: _TEXT})
async def metrics(service: Injected) -> Response:
    """Prometheus metrics, totalled over the workers."""
    for entity in service.served.scorer.names:
        service.metrics.unknown.add(entity, amount=0)
    gauges = SimpleNamespace(collect=lambda: _gauges(service))
    text = generate_latest(service.metrics) + generate_latest(gauges)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _gauges(service: Service) -> Iterator[Metric]:
    served = service.served
    labels = {"version": served.name, "task": served.scorer.model.task}
    age = (datetime.now(UTC) - served.version.created).total_seconds()
    yield InfoMetricFamily("hir_model", "The version being served.", labels)
    yield GaugeMetricFamily("hir_model_age_seconds", "Time since that version was trained.", age)
    yield GaugeMetricFamily(
        "hir_model_refused", "1 while the current version fails to load.", bool(service.refused)
    )
    yield from _live_gauges(served.follower)
    if service.redis:
        yield GaugeMetricFamily("hir_redis_up", "1 while the cache can reach Redis.", service.redis.up)


def _live_gauges(follower: Follower) -> Iterator[Metric]:
    learner, lag = follower.learner, monotonic() - follower.read_at
    yield GaugeMetricFamily("hir_events_lag_seconds", "Time since every stored event was applied.", lag)
    yield GaugeMetricFamily(
        "hir_events_applied", "Stored events that this version has applied.", learner.applied
    )
    yield GaugeMetricFamily("hir_events_skipped", "Stored events that it cannot use.", learner.skipped)
    used = GaugeMetricFamily(
        "hir_live_vectors", "Vectors changed or added since training.", labels=["entity"]
    )
    room = GaugeMetricFamily("hir_live_room", "How many more there is room for.", labels=["entity"])
    for table in learner.scorer.tables:
        used.add_metric([table.entity.name], table.used)
        room.add_metric([table.entity.name], table.room)
    yield from (used, room)


class Health(BaseModel):
    status: Literal["ok"] = "ok"


@probes.get("/healthz")
async def healthz() -> Health:
    """Whether the worker answers."""
    return Health()


class Readiness(Reply, Health):
    pass


@probes.get("/readyz", responses=documented({503: "The service is shutting down."}))
async def readyz(service: Injected) -> Readiness:
    """Whether to send traffic here: a model is warm, and the service is not shutting down."""
    if service.draining:
        raise HTTPException(503, "the service is shutting down")
    return Readiness(model=service.served.name)
