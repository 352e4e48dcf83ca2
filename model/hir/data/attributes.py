"""Chooses an entity's features from its side columns and its words."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hir.arrays import Indices, Ragged, paired, without_repeats
from hir.attributes import MEASURED, Attribute, Attributes
from hir.data.side import SideColumn, explode
from hir.data.steps import bucket_edges
from hir.entity import Entity
from hir.errors import InputError
from hir.features import weigh
from hir.tables.block import fold
from hir.tables.cells import distinct, split_each
from hir.vocabulary import Vocabulary

_BUCKETS = 16


@dataclass(frozen=True)
class _Pairs:
    """Which entity indices have which keys, without repeats."""

    keys: list[str]
    owners: Indices
    codes: Indices

    @classmethod
    def of(cls, owners: Indices, codes: Indices, keys: pa.Array) -> "_Pairs":
        """Owner `i` has all of the list `keys[codes[i]]`."""
        names, flat = distinct(keys.flatten())
        held = pa.LargeListArray.from_arrays(keys.offsets, flat).take(codes)
        pairs = paired(owners.repeat(pc.list_value_length(held)), np.asarray(held.flatten()))
        pairs = without_repeats(np.sort(pairs))
        return cls(names.to_pylist(), (pairs >> 32).astype(np.int32), pairs.astype(np.int32))


def learn_attributes(
    entity: Entity, side: list[SideColumn], indices: Indices, stored: Attributes | None, notes: list[str]
) -> Attributes | None:
    """`indices` turns the side columns' draft numbers into the entity's."""
    columns = {fold(name): column for name, column in stored.columns.items()} if stored else {}
    given = {fold(each.name): replace(each, owners=indices[each.owners].tolist()) for each in side}
    if stored:
        _carry_over(stored, given)
    elif side:
        notes.append(_coverage(entity, given.values()))
    if entity.kind == "text":
        rows, texts = explode(pa.array(entity.vocabulary.ids(), pa.large_string()), entity.name)
        given[fold(entity.name)] = SideColumn(entity.name, "text", (rows + 1).tolist(), texts)
    if not given:
        return None
    names = dict.fromkeys(stored.names.ids() if stored else [])
    exact, features = [], []
    for key, column in given.items():
        attribute = columns[key] = columns.get(key) or _attribute(column, len(columns))
        owners = np.array(column.owners, np.int32)
        values, codes = distinct(pa.array(column.values, pa.large_string()))
        keys = split_each(values, attribute.keys)
        owners, codes = owners[owners > 0], codes[owners > 0]
        exact.append(_Pairs.of(owners, codes, pc.list_slice(keys, 0, 1)))
        features.append((attribute.number, _Pairs.of(owners, codes, keys)))
        useful = _useful(features[-1][1], entity, own_words=key == fold(entity.name))
        names |= dict.fromkeys(useful)
        several = ", several values each" if (np.diff(exact[-1].owners) == 0).any() else ""
        outcome = f"{len(useful):,} features" if useful else "no value is shared by enough ids to learn from"
        notes.append(f"{entity.name}.{attribute.name}: {attribute.kind}{several}; {outcome}")
    vocabulary = Vocabulary.from_ids(list(names))
    cells = [
        (pairs.owners, np.full(len(pairs.owners), number), vocabulary.lookup(pairs.keys)[pairs.codes])
        for number, pairs in features
    ]
    rows, numbers, found = map(np.concatenate, zip(*cells, strict=True))
    matrix = weigh(rows.astype(np.int64), numbers, found, len(entity), len(vocabulary))
    return Attributes(matrix, {each.name: each for each in columns.values()}, vocabulary, *_inverted(exact))


def _coverage(entity: Entity, side: Iterable[SideColumn]) -> str:
    described, logged = np.zeros(len(entity), bool), entity.counts[1:] > 0
    for column in side:
        described[column.owners] = True
    if not (count := (described[1:] & logged).sum()):
        examples = "".join(
            f", such as {each!r:.60}" for each in entity.vocabulary.ids(np.flatnonzero(logged)[:1] + 1)
        )
        raise InputError(f"the side table of {entity.name} describes none of the log's ids{examples}")
    return f"{entity.name}: attributes for {count:,} of the log's {logged.sum():,} ids"


def _attribute(column: SideColumn, number: int) -> Attribute:
    attribute = Attribute(column.name, column.kind or column.infer_kind(), number, [], whole_words=True)
    if attribute.kind not in MEASURED:
        return attribute
    sample = sorted(column.values)[:: len(column.values) // 100_000 + 1]
    amounts = np.array(list(map(attribute.amount, sample)), np.float64)
    return replace(attribute, edges=bucket_edges(amounts, _BUCKETS).tolist())


def _useful(pairs: _Pairs, entity: Entity, own_words: bool) -> list[str]:
    """A feature of one id adds nothing to that id's own vector, but its word may come in a new text."""
    holders = np.bincount(pairs.codes, minlength=len(pairs.keys))
    useful = holders > 1
    if own_words:
        rows = np.bincount(pairs.codes, entity.counts[pairs.owners], len(pairs.keys))
        useful |= (rows > 1) & np.array([key.lstrip("0123456789")[0] == "~" for key in pairs.keys], bool)
    return sorted(pairs.keys[code] for code in np.flatnonzero(useful))


def _inverted(exact: list[_Pairs]) -> tuple[Vocabulary, Ragged]:
    values = Vocabulary.from_ids(sorted(key for pairs in exact for key in pairs.keys))
    held = np.concatenate([values.lookup(pairs.keys)[pairs.codes] for pairs in exact])
    return values, Ragged.from_pairs(held, np.concatenate([pairs.owners for pairs in exact]), len(values))


def _carry_over(stored: Attributes, given: dict[str, SideColumn]) -> None:
    """An id keeps its stored values in each column where no table gives it new ones."""
    by_number = {column.number: name for name, column in stored.columns.items()}
    renewed = {key: set(column.owners) for key, column in given.items()}
    for number, value, owners in _stored_values(stored):
        name = by_number[number]
        column = given.setdefault(fold(name), SideColumn(name))
        kept = [owner for owner in owners if owner not in renewed.get(fold(name), ())]
        column.owners += kept
        column.values += [value] * len(kept)


def _stored_values(stored: Attributes) -> Iterator[tuple[int, str, list[int]]]:
    for index, key in enumerate(stored.values.ids(), 1):
        number, _, value = key.partition("=")
        yield int(number), value, stored.owners[index].tolist()
