"""Who may call which route."""

from hmac import compare_digest
from typing import NamedTuple, Self

from starlette.exceptions import HTTPException

from hir_service.settings import Settings

WRITE = "write"
"""The tag of the routes that change what the service holds."""


class Access(NamedTuple):
    keys: tuple[bytes, ...] = ()
    """Any of these opens the route. With none, it is open."""
    closed: bool = False

    @classmethod
    def to_read(cls, settings: Settings) -> Self:
        keys = (settings.api_key, settings.write_key) if settings.api_key else ()
        return cls(tuple(key.get_secret_value().encode() for key in keys if key))

    @classmethod
    def to_write(cls, settings: Settings) -> Self:
        key = settings.write_key or settings.api_key
        return cls((key.get_secret_value().encode(),) if key else (), settings.read_only)

    def check(self, authorization: bytes) -> None:
        if self.keys:
            scheme, _, token = authorization.partition(b" ")
            matches = [compare_digest(token.strip(), key) for key in self.keys]
            if scheme.lower() != b"bearer" or not any(matches):
                raise HTTPException(401, "send this route's key in the header 'Authorization: Bearer KEY'")
        if self.closed:
            raise HTTPException(403, "this service is read-only")
