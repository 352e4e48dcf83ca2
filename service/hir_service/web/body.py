"""Reads a request's body, within the limits."""

import asyncio
import re
import secrets
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from pydantic_core import from_json
from starlette.exceptions import HTTPException
from starlette.types import Receive

from hir.errors import InputError
from hir_service.lift import lift
from hir_service.limits import MAX_BODY_BYTES, MAX_BODY_SECONDS, MAX_ROWS
from hir_service.web.schemas import Body

_JSON_TYPE = re.compile(rb"application/([\w.-]+\+)?json\s*(;.*)?", re.IGNORECASE)
_LIFTED_FROM = 2500  # bytes; a shorter body is quicker to parse whole
_STAND_IN = secrets.token_hex(16)


def check_headers(headers: Mapping[bytes, bytes]) -> None:
    # A web page can post other types to a loopback port without asking, so they are never read as JSON.
    kind = headers.get(b"content-type", b"")
    if kind != b"application/json" and not _JSON_TYPE.fullmatch(kind):
        raise HTTPException(415, "send JSON, and say so: with curl, add -H 'Content-Type: application/json'")
    check_size(int(headers.get(b"content-length", 0)))


def check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HTTPException(413, f"the body is over the limit of {MAX_BODY_BYTES:,} bytes")


async def later_parts(receive: Receive) -> AsyncIterator[bytes]:
    """The rest of a body that did not arrive at once."""
    deadline, more = asyncio.get_running_loop().time() + MAX_BODY_SECONDS, True
    while more:
        try:
            async with asyncio.timeout_at(deadline):
                message = await receive()
        except TimeoutError:
            raise HTTPException(408, f"the body did not arrive within {MAX_BODY_SECONDS} seconds") from None
        if message["type"] == "http.disconnect":
            raise HTTPException(408, "the caller left before the body was whole")
        more = message["more_body"]
        yield message["body"]


def parse(schema: type[Body], body: bytes) -> Any:
    validate = schema.__pydantic_validator__.validate_python
    if schema.bulk and len(body) > _LIFTED_FROM and (lifted := _lifted(body, schema.bulk)):
        fields, rows = lifted
        request = validate(fields | {schema.bulk: [rows[0]]})  # the others are like the first
        vars(request)[schema.bulk] = rows
        return request
    try:
        value = _decoded(body)
    except ValueError as error:
        raise InputError(f"the body is not valid JSON: {error}") from None
    return validate(value)


def _lifted(body: bytes, field: str) -> tuple[dict[str, Any], Sequence[Any]] | None:
    """The other fields, and this one's array. The stand-in shows that the name was really that field's."""
    name = b'"%b"' % field.encode()
    colon = body.find(name) + len(name)
    if colon >= len(name) and (found := lift(body, colon)) and len(found[0]) <= MAX_ROWS:
        with suppress(ValueError):
            fields = _decoded(b'%b:"%b"%b' % (body[:colon], _STAND_IN.encode(), body[found[1] :]))
            if isinstance(fields, dict) and fields.get(field) == _STAND_IN:
                return fields, found[0]
    return None


def _decoded(body: bytes) -> Any:
    """Decoding and then validating is twice as fast as `validate_json`, which builds each value twice."""
    return from_json(body, allow_inf_nan=False, cache_strings="keys")
