"""Reads a block's column as ids."""

from collections.abc import Callable, Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hir.arrays import Indices, Mask
from hir.errors import InputError
from hir.limits import MAX_ID_BYTES
from hir.tables.block import Block

_SAMPLE = 1 << 14
_TEXTS = 256  # at a time. Python lists that outlive a collection make the later ones slow


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def flags(tests: pa.Array) -> Mask:
    return np.asarray(tests.fill_null(False), np.bool_)


def distinct(column: pa.Array) -> tuple[pa.Array, Indices]:
    """The values, a blank among them, and which of them each row has."""
    plain = column.cast(pa.string()) if column.type in (pa.null(), pa.string_view()) else column
    encoded = plain.dictionary_encode("encode")
    return encoded.dictionary, np.asarray(encoded.indices)


def split_each(texts: pa.Array, split: Callable[[str], list[str]]) -> pa.Array:
    """The list that `split` makes of each text."""
    kind, starts = pa.large_list(pa.large_string()), range(0, len(texts), _TEXTS)
    parts = [pa.array(list(map(split, texts[at : at + _TEXTS].to_pylist())), kind) for at in starts]
    return pa.chunked_array(parts, kind).combine_chunks()


def read_ids(block: Block, name: str, missing: Collection[str] = ()) -> tuple[list[str], Indices]:
    """Some ids, and which of them each row has. A blank or `missing` id is the empty string."""
    column = block[name]
    try:
        # Among mostly different ids, finding the repeats costs more than it saves.
        varied = len(distinct(column[:_SAMPLE])[0]) > 0.7 * _SAMPLE
        values, codes = (column, np.arange(len(column), dtype=np.int32)) if varied else distinct(column)
        if pa.types.is_floating(values.type):  # as pandas holds integers that have a blank among them
            amounts = np.asarray(values)
            rounded = np.abs(amounts) >= 2.0 ** (np.finfo(amounts.dtype).nmant + 1)
            block.refuse(name, rounded[codes], "has lost digits as a float; store ids as strings")
        ids = spell(values).fill_null("")
    except pa.ArrowException:
        raise InputError(f"{block.origin}, column {name}: a {column.type} cannot be an id") from None
    too_long = flags(pc.greater(pc.binary_length(ids), MAX_ID_BYTES))
    block.refuse(name, too_long[codes], f"is longer than the limit for an id, {MAX_ID_BYTES:,} bytes")
    spelt: list[str] = ids.to_pylist()
    return ["" if each in missing else each for each in spelt] if missing else spelt, codes


def spell(values: pa.Array) -> pa.Array:
    """Values as the strings that a text file would hold."""
    if pa.types.is_floating(values.type):
        texts = map(str, np.asarray(values))
        return pa.array([None if text == "nan" else text.removesuffix(".0") for text in texts], pa.string())
    return values.cast(pa.string())
