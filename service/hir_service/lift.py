"""Lifts a long, regular array of ids out of a JSON body, without making a Python object for each.

Making and freeing those objects costs more than scoring them. An array is regular if it holds ids, or
objects of ids that all have the same keys in the same order, and if each column is all unescaped ASCII
strings or all unsigned integers. Anything else is left to the JSON parser.

The kernels read a body that ends in eight zero bytes. Each returns the position after what it read or, if
that was not there, the first zero's, which nothing matches. So they need no other check of bounds or failure.
"""

from typing import Any

import numpy as np

from hir.arrays import Bytes, Longs
from hir.jit import inner, kernel, load_word, store_word, zero_bytes
from hir.limits import MAX_ENTITIES, MAX_ID_BYTES
from hir.packed import PackedIds, PackedRows

# Numba compiles a kernel again for each plain constant that it is passed, but not for numpy's.
_QUOTE, _BACKSLASH, _COMMA, _COLON, _ZERO, _NINE, _SPACE = np.frombuffer(b'"\\,:09 ', np.uint8)
_OPEN_ARRAY, _CLOSE_ARRAY, _OPEN_OBJECT, _CLOSE_OBJECT = np.frombuffer(b"[]{}", np.uint8)
_EACH_BYTE = np.uint64(0x0101_0101_0101_0101)
_START: Any = np.int64(0)
_STRING: Any = np.True_


def lift(body: bytes, start: int) -> tuple[PackedIds | PackedRows, int] | None:
    """The regular array that follows the colon at `start`, and the position after it."""
    text, starts, columns, stop = _array(body + bytes(8), start)
    if not stop:
        return None
    described = [
        (body[first:last].decode(), str if quoted else int) for first, last, quoted in columns.tolist()
    ]
    if not columns.item(0):  # no key
        return PackedIds(text, starts, described[0][1]), stop
    packed = {
        name: PackedIds(*_column(text, starts, column, len(described)), kind)
        for column, (name, kind) in enumerate(described)
    }
    return PackedRows(packed), stop


@inner
def _blanks(body: bytes, at: int) -> int:
    while body[at] == 32 or body[at] == 10 or body[at] == 13 or body[at] == 9:
        at += 1
    return at


@inner
def _mark(body: bytes, at: int, mark: int) -> int:
    """One punctuation mark, and the blanks round it."""
    at = _blanks(body, at)
    return _blanks(body, at + 1) if body[at] == mark else len(body) - 8


@inner
def _scalar(body: bytes, at: int, quoted: bool, text: Bytes, size: int) -> tuple[int, int]:
    """Copies a string or an integer to `text[size:]`. Also returns the size after it and a zero byte."""
    first = size
    if quoted:
        valid, plain = body[at] == _QUOTE, 8
        at += valid
        while plain == 8:
            word = load_word(body, at)
            store_word(text, size, word)
            plain = _plain_bytes(word)
            at, size = at + plain, size + plain
        valid &= body[at] == _QUOTE
    else:
        while _ZERO <= body[at] <= _NINE:
            text[size] = body[at]
            at, size = at + 1, size + 1
        valid = size - first == 1 or (size > first and text[first] != _ZERO)
    text[size] = 0
    return at + quoted if valid and size - first <= MAX_ID_BYTES else len(body) - 8, size + 1


@inner
def _plain_bytes(word: np.uint64) -> int:
    """How many bytes come before the first quote, backslash, control character or non-ASCII one.

    Subtracting sets the top bit of a byte that was smaller. Its borrow spoils only the bytes after it.
    """
    quotes, backslashes = word ^ _EACH_BYTE * _QUOTE, word ^ _EACH_BYTE * _BACKSLASH
    tops = word | word - _EACH_BYTE * _SPACE | quotes - _EACH_BYTE | backslashes - _EACH_BYTE
    return zero_bytes(tops & _EACH_BYTE << np.uint64(7))


@inner
def _key(body: bytes, at: int, first: int, last: int) -> int:
    """The key `body[first:last]`, with its quotes and its colon."""
    for expected in range(first - 1, last + 1):
        if body[at] != body[expected]:
            return len(body) - 8
        at += 1
    return _mark(body, at, _COLON)


@kernel
def _shape(body: bytes, at: int, scratch: Bytes) -> Longs:
    """For each column of the first item: where its key starts and stops, and whether it holds strings."""
    columns, count = np.zeros((MAX_ENTITIES, 3), np.int64), 0
    if body[at] != _OPEN_OBJECT:
        columns[0, 2] = body[at] == _QUOTE
        return columns[:1]
    while count < MAX_ENTITIES and body[at] == (_COMMA if count else _OPEN_OBJECT):
        key = _blanks(body, at + 1)
        stop, _ = _scalar(body, key, _STRING, scratch, _START)
        at = _mark(body, stop, _COLON)
        quoted = body[at] == _QUOTE
        columns[count, 0], columns[count, 1], columns[count, 2] = key + 1, stop - 1, quoted
        at, count = _blanks(body, _scalar(body, at, quoted, scratch, _START)[0]), count + 1
    return columns[: count if body[at] == _CLOSE_OBJECT else 0]


@kernel
def _array(body: bytes, at: int) -> tuple[Bytes, Longs, Longs, int]:
    """All values in order as `PackedIds` holds them, the `_shape`, and the position after the array or 0."""
    room = len(body) + 2 * MAX_ENTITIES + 8  # a row that fails still ends each of its values
    text, starts = np.empty(room, np.uint8), np.empty(room // 2, np.int64)
    at = _mark(body, _mark(body, at, _COLON), _OPEN_ARRAY)
    columns, objects = _shape(body, at, text), body[at] == _OPEN_OBJECT
    count = size = starts[0] = _START
    while len(columns):
        for column in range(len(columns)):
            if objects:
                at = _mark(body, at, _COMMA if column else _OPEN_OBJECT)
                at = _key(body, at, columns[column, 0], columns[column, 1])
            at, size = _scalar(body, at, columns[column, 2] > 0, text, size)
            count += 1
            starts[count] = size
        at = _mark(body, at, _CLOSE_OBJECT) if objects else _blanks(body, at)
        if body[at] != _COMMA:
            break
        at = _blanks(body, at + 1)
    return text, starts[: count + 1], columns, at + 1 if count and body[at] == _CLOSE_ARRAY else 0


@kernel
def _column(text: Bytes, starts: Longs, column: int, width: int) -> tuple[Bytes, Longs]:
    """Every `width`th value."""
    own = np.zeros(len(starts[1:]) // width + 1, np.int64)
    for row in range(len(own) - 1):
        own[row + 1] = own[row] + starts[row * width + column + 1] - starts[row * width + column]
    copied = np.empty(own[-1] + 8, np.uint8)
    for row in range(len(own) - 1):
        shift = starts[row * width + column] - own[row]
        for at in range(own[row], own[row + 1], 8):
            store_word(copied, at, load_word(text, at + shift))
    return copied, own
