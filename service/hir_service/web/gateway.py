"""The layer round the FastAPI app that every request passes: keys, limits, errors, metrics and the log.

It also calls the POST routes itself. FastAPI's handling of a body and a reply costs more than ranking a
hundred candidates, so the gateway validates the body with the route's own schema and writes the reply.
"""

import logging
import re
import secrets
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from itertools import count
from time import perf_counter
from typing import Any

import orjson
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hir_service.logs import log
from hir_service.service import Service
from hir_service.web.access import Access
from hir_service.web.body import check_headers, check_size, later_parts, parse
from hir_service.web.errors import HEADERS, problem
from hir_service.web.schemas import Body

Endpoint = Callable[[Any, Service], Awaitable[Any]]
Headers = list[tuple[bytes, bytes]]

_JSON = (b"content-type", b"application/json")
_REQUEST_ID = re.compile(rb"[\w.:=/+-]{1,128}")
_BYTES_A_PLACE = 64 << 10  # a large body counts as several pending requests
_BYTES_A_MICROSECOND = 100


@dataclass(frozen=True, slots=True)
class Route:
    label: str
    access: Access
    posted: tuple[type[Body], Endpoint] | None = None


class Gateway:
    def __init__(self, app: ASGIApp, service: Service, routes: Mapping[str, Route]) -> None:
        self._app, self._service, self._routes = app, service, routes
        self._other = Route("other", Access.to_read(service.settings))
        self._access_log = service.settings.access_log
        self._id_format, self._serials = f"{secrets.token_hex(6)}-%x".encode(), count(1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, failure = perf_counter(), None
        route, given = self._routes.get(scope["path"], self._other), dict(scope["headers"])
        request_id = given.get(b"x-request-id")
        if not (request_id and _REQUEST_ID.fullmatch(request_id)):
            request_id = self._id_format % next(self._serials)
        try:
            route.access.check(given.get(b"authorization", b""))
            if route.posted and scope["method"] == "POST":
                check_headers(given)
                status, body = 200, await self._post(*route.posted, receive)
                headers = [_JSON, (b"content-length", b"%d" % len(body))]
            else:
                status, headers, body = await self._delegate(scope, receive)
        except Exception as error:
            status, failure = problem(error)
            if status == 500:
                log.exception("unforeseen error", extra={"fields": {"request_id": request_id.decode()}})
            body = orjson.dumps({"detail": failure})
            headers = [_JSON, (b"content-length", b"%d" % len(body)), *HEADERS.get(status, ())]
        seconds, metrics = perf_counter() - started, self._service.metrics
        metrics.requests[route.label, str(status)][0] += 1
        metrics.seconds.observe(route.label, seconds)
        if failure or self._access_log:
            _log(request_id.decode(), route.label, status, seconds, failure)
        headers.append((b"x-request-id", request_id))
        await send({"type": "http.response.start", "status": status, "headers": headers})
        return await send({"type": "http.response.body", "body": body})

    async def _post(self, schema: type[Body], endpoint: Endpoint, receive: Receive) -> bytes:
        workload = self._service.workload
        message = await receive()  # has no deadline, so it comes before a place is taken
        workload.admit()
        places = 1
        try:
            body = message.get("body", b"")
            if message.get("more_body"):
                growing = bytearray(body)
                async for part in later_parts(receive):
                    growing += part
                    check_size(len(growing))
                    while places < len(growing) // _BYTES_A_PLACE:
                        workload.admit()
                        places += 1
                body = bytes(growing)
            request = await workload.run(len(body) / _BYTES_A_MICROSECOND, parse, schema, body)
            return orjson.dumps(await endpoint(request, self._service), option=orjson.OPT_SERIALIZE_NUMPY)
        finally:
            workload.release(places)

    async def _delegate(self, scope: Scope, receive: Receive) -> tuple[int, Headers, bytes]:
        """FastAPI's own reply."""
        messages: list[Message] = []

        async def keep(message: Message) -> None:
            messages.append(message)

        await self._app(scope, receive, keep)
        start, *parts = messages
        return start["status"], list(start["headers"]), b"".join(part["body"] for part in parts)


def _log(request_id: str, route: str, status: int, seconds: float, detail: str | None) -> None:
    fields = {"request_id": request_id, "route": route, "status": status, "seconds": round(seconds, 6)}
    if detail:
        fields["detail"] = detail
    log.log(logging.WARNING if detail else logging.INFO, "request", extra={"fields": fields})
