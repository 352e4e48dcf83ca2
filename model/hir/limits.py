"""Sizes past which input is refused. Each is well above real use."""

from hir.errors import InputError

MAX_ENTITIES = 128
MAX_ID_BYTES = 1024
MAX_DIM = 512


def check_id_bytes(size: int) -> None:
    if size > MAX_ID_BYTES:
        raise InputError(f"an id has {size:,} bytes; the limit is {MAX_ID_BYTES:,}")
