"""The FastAPI application."""

from collections.abc import Iterator
from importlib.metadata import version
from typing import get_type_hints

from fastapi import APIRouter, FastAPI, Security
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer

from hir_service.routes import lists, live, ranking, status
from hir_service.service import Service
from hir_service.settings import Settings
from hir_service.web.access import WRITE, Access
from hir_service.web.errors import BODY_REPLIES, KEY_REPLIES
from hir_service.web.gateway import Gateway, Route

_POSTED = [ranking.router, lists.router, live.router]
_OPEN = ["/healthz", "/readyz", "/docs", "/openapi.json"]  # none of them tells anything of the data


def create_app(service: Service) -> Gateway:
    app = FastAPI(
        title="hir",
        version=version("hir"),
        summary="Ranking and click-through rates.",
        description="Ids are opaque strings; a JSON integer means its decimal spelling. "
        "The examples fit the model of `hir demo`. `GET /model` names the entities of this one.",
        lifespan=lambda _: service.running(),
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    # The gateway checks keys. This only declares them.
    bearer = Security(HTTPBearer(auto_error=False, description="Needed if the service was given a key."))
    for router in _POSTED:
        app.include_router(router, dependencies=[bearer], responses=BODY_REPLIES)
    app.include_router(status.router, dependencies=[bearer], responses=KEY_REPLIES)
    app.include_router(status.probes)
    routes = {path: Route(path, Access()) for path in _OPEN}
    routes |= {route.label: route for route in _guarded([*_POSTED, status.router], service.settings)}
    for path, operations in app.openapi()["paths"].items():
        for operation in operations.values():
            if "security" in operation and not routes[path].access.keys:
                operation["security"].append({})  # OpenAPI's way to say that no key will do
    return Gateway(app, service, routes)  # outermost, so that posts skip FastAPI's own middleware


def _guarded(routers: list[APIRouter], settings: Settings) -> Iterator[Route]:
    for route in (route for router in routers for route in router.routes if isinstance(route, APIRoute)):
        access = Access.to_write(settings) if WRITE in route.tags else Access.to_read(settings)
        if schema := get_type_hints(route.endpoint).get("request"):
            yield Route(route.path, access, (schema, route.endpoint))
        else:
            yield Route(route.path, access)
