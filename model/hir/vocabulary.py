"""The map between a user's ids and our indices, as flat arrays that can be memory-mapped.

Index 0 stands for every id that is not in the vocabulary.

The hash table holds (key, index) pairs. An id of up to eight bytes is its own key, so one load settles
it. A longer id has a hash for a key, and a match is confirmed against its bytes.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hir.arrays import Bytes, Indices, Longs
from hir.errors import InputError
from hir.jit import inner, kernel, load_word, prefetch, zero_bytes
from hir.limits import MAX_ID_BYTES, check_id_bytes
from hir.packed import PackedIds

UNKNOWN = 0

# UTF-8 never uses these two bytes, so a padded short id and a marked hash cannot be confused.
_PADDING = np.uint64(0xFFFF_FFFF_FFFF_FFFF)
_HASH_MARK = np.uint64(0xFE)
_MIXER = np.uint64(0x9E37_79B9_7F4A_7C15)
_END = bytes(8)  # closes the last id and makes a whole-word load safe there


@dataclass(frozen=True)
class Vocabulary:
    """Distinct ids, numbered from 1 in the order given."""

    text: Bytes
    starts: Longs
    table: Longs

    @classmethod
    def from_ids(cls, ids: Sequence[str]) -> Self:
        text, starts = np.frombuffer(bytearray(_join(ids)), np.uint8), _measure(ids)
        table = np.zeros((len(ids) * 7 // 4 + 1, 2), np.int64)
        _insert(table, _keys(text, starts, table), 1)
        return cls(text, starts, table)

    def __len__(self) -> int:
        """The number of indices, the unknown one included."""
        return len(self.starts)

    def lookup(self, ids: Sequence[str]) -> Indices:
        if type(ids) is PackedIds:
            return _find(self.text, self.starts, self.table, ids.text, ids.starts)
        joined = _join(ids)
        found = _split_and_find(self.text, self.starts, self.table, joined, len(ids))
        if len(found) == len(ids):
            return found
        return _find(self.text, self.starts, self.table, np.frombuffer(joined, np.uint8), _measure(ids))

    def find(self, one: str) -> int:
        """`lookup` for one id."""
        index = _find_one(self.text, self.starts, self.table, _join((one,)))
        return index if index >= 0 else self.lookup([one]).item()

    def ids(self, indices: Iterable[int] | None = None) -> list[str]:
        """The ids at `indices`, none of which may be 0. By default, all of them."""
        text, starts = self.text.data, self.starts.data
        wanted = range(1, len(self)) if indices is None else indices
        return [str(text[starts[i - 1] : starts[i] - 1], "utf-8") for i in wanted]


class GrowingVocabulary:
    """Ids numbered from 1 as they are added. One thread may add while others look up."""

    def __init__(self) -> None:
        self.count = 0
        self.vocabulary = Vocabulary.from_ids([])
        """Its arrays have room to spare, so its length means nothing."""

    def extend(self, ids: Sequence[str]) -> None:
        """Add ids that are distinct and new."""
        joined, known, count = np.frombuffer(_join(ids), np.uint8), self.count, self.count + len(ids)
        text, starts, table = self.vocabulary.text, self.vocabulary.starts, self.vocabulary.table
        start, first = starts[known], known
        if start + len(joined) > len(text):
            text = np.pad(text, (0, len(text) + len(joined)))
        if count >= len(starts):
            starts = np.pad(starts, (0, 2 * count - len(starts)))
            table, first = np.zeros((len(starts) * 7 // 4, 2), np.int64), 0
        if text is not self.vocabulary.text and first:  # a reader of the old text must not find the new ids
            table = table.copy()
        text[start : start + len(joined)], starts[known : count + 1] = joined, start + _measure(ids)
        _insert(table, _keys(text, starts[first : count + 1], table), first + 1)
        self.vocabulary, self.count = Vocabulary(text, starts, table), count


def _join(ids: Sequence[str]) -> bytes:
    try:
        return "\0".join(ids).encode() + _END
    except UnicodeEncodeError:
        raise InputError("an id is not valid Unicode") from None


def _measure(ids: Sequence[str]) -> Longs:
    """Where the joined ids start: id `i` is `text[starts[i]:starts[i + 1] - 1]`."""
    sizes = np.fromiter(map(len, map(str.encode, ids)), np.int64, len(ids))
    check_id_bytes(sizes.max(initial=0))
    return np.concatenate(([0], np.cumsum(sizes + 1)))


@kernel
def _split_and_find(text: Bytes, starts: Longs, table: Longs, joined: bytes, count: int) -> Indices:
    """Measures ids by their separators. Finds nothing if one is too long or holds the separator itself."""
    asked, asked_starts = np.frombuffer(joined, np.uint8), np.zeros(count + 1, np.int64)
    high, end, closed = np.uint64(0x7F7F_7F7F_7F7F_7F7F), len(asked) - 7, 0
    for at in range(0, end, 8):
        word = load_word(asked, at)
        zeros = ~((word & high) + high | word | high)  # the top bit of each zero byte
        while zeros and closed < count:
            closed += 1
            asked_starts[closed] = at + zero_bytes(zeros) + 1
            if asked_starts[closed] - asked_starts[closed - 1] > MAX_ID_BYTES + 1:
                return np.empty(0, np.int32)
            zeros &= zeros - np.uint64(1)
    if asked_starts[count] != end:
        return np.empty(0, np.int32)
    return _find(text, starts, table, asked, asked_starts)


@kernel
def _find_one(text: Bytes, starts: Longs, table: Longs, joined: bytes) -> int:
    found = _split_and_find(text, starts, table, joined, 1)
    return int(found[0]) if len(found) else -1


@inner
def _home(key: int, slots: int) -> int:
    mixed = np.uint64(key) * _MIXER
    mixed = (mixed ^ mixed >> np.uint64(29)) * _MIXER
    return int(np.int64((mixed >> np.uint64(32)) * np.uint64(slots) >> np.uint64(32)))


@kernel
def _keys(text: Bytes, starts: Longs, table: Longs) -> Longs:
    """Each id's key. Their slots start to load now, all at once, and not one by one when probed."""
    keys = np.empty(len(starts) - 1, np.int64)
    for i in range(len(keys)):
        start, size = starts[i], starts[i + 1] - starts[i] - 1
        key = load_word(text, start)
        if size < 8:
            key |= _PADDING << np.uint64(8 * size)
        elif size > 8:
            for at in range(start + 8, start + size, 8):
                key *= _MIXER
                key = (key ^ key >> np.uint64(32)) + load_word(text, min(at, start + size - 8))
            key = (key ^ key >> np.uint64(32)) * _MIXER & ~np.uint64(0xFF) | _HASH_MARK
        keys[i] = key
        prefetch(table, 2 * _home(keys[i], len(table)))
    return keys


@kernel
def _insert(table: Longs, keys: Longs, first: int) -> None:
    for i in range(len(keys)):
        slot = _home(keys[i], len(table))
        while table[slot, 1] != UNKNOWN:
            slot = slot + 1 if slot + 1 < len(table) else 0
        table[slot, 0], table[slot, 1] = keys[i], first + i


@kernel
def _find(text: Bytes, starts: Longs, table: Longs, asked: Bytes, asked_starts: Longs) -> Indices:
    keys = _keys(asked, asked_starts, table)
    found = np.empty(len(keys), np.int32)
    for i in range(len(keys)):
        start, size = asked_starts[i], asked_starts[i + 1] - asked_starts[i] - 1
        slot = _home(keys[i], len(table))
        while table[slot, 1] != UNKNOWN:
            if table[slot, 0] == keys[i]:
                if size <= 8:
                    break
                stored = starts[table[slot, 1] - 1]
                if starts[table[slot, 1]] - stored - 1 == size:
                    difference = load_word(text, stored + size - 8) ^ load_word(asked, start + size - 8)
                    for at in range(0, size - 8, 8):
                        difference |= load_word(text, stored + at) ^ load_word(asked, start + at)
                    if not difference:
                        break
            slot = slot + 1 if slot + 1 < len(table) else 0
        found[i] = table[slot, 1]
    return found
