"""The one place that turns an error into a reply."""

from typing import Any

from pydantic import ValidationError
from starlette.exceptions import HTTPException

from hir.errors import InputError, StoreError
from hir_service.limits import MAX_BODY_BYTES
from hir_service.web.schemas import Problem

_WORDING = {"extra_forbidden": "no such field"} | dict.fromkeys(
    ("model_type", "dict_type", "is_instance_of"), "must be an object"
)

HEADERS = {
    401: [(b"www-authenticate", b"Bearer")],
    408: [(b"connection", b"close")],
    503: [(b"retry-after", b"1")],
}


def documented(meanings: dict[int, str]) -> dict[int | str, dict[str, Any]]:
    """Error replies, for the `responses` of a route or router."""
    return {status: {"model": Problem, "description": meaning} for status, meaning in meanings.items()}


KEY_REPLIES = documented({401: "The key is missing or wrong."})
BODY_REPLIES = KEY_REPLIES | documented(
    {
        408: "The body did not arrive in time.",
        413: f"The body has more than {MAX_BODY_BYTES:,} bytes.",
        415: "The content type is not `application/json`.",
        422: "The body is not valid JSON, breaks the schema, or does not fit the model.",
        503: "The service cannot take the request now. Try again after `Retry-After` seconds.",
    }
)


def problem(error: Exception) -> tuple[int, str]:
    """The status and the `detail`."""
    match error:
        case HTTPException():
            return error.status_code, error.detail
        case ValidationError():
            return 422, _first_fault(error)
        case InputError():
            return 422, str(error)
        case StoreError():
            return 503, str(error)
    return 500, "the service failed; its log has the cause under this reply's X-Request-ID"


def _first_fault(error: ValidationError) -> str:
    """Never echoes a value: it may be huge, private, or impossible to write as JSON."""
    faults = error.errors(include_url=False, include_context=False, include_input=False)
    fault = next((each for each in faults if each["type"] == "extra_forbidden"), faults[0])
    steps = (f"[{step}]" if isinstance(step, int) else f".{step:.60}" for step in fault["loc"])
    place = "".join(steps).removeprefix(".") or "body"
    message = _WORDING.get(fault["type"], fault["msg"])
    return f"{place}: {message[0].lower()}{message[1:]}"
