"""Compiled loops that multiply and select: one dot product per candidate, and the k best of them.

A table is passed as three arrays: its trained `vectors`, the `changed` ones, and `slots`, which gives an
index's row in `changed`, or 0 while it is as trained.

What may be returned is passed as three more: sorted `banned` indices, a mask of `hidden` ones, and a mask
of `allowed` ones, which is empty when there is no filter.
"""

import numpy as np
from numpy.typing import NDArray

from hir.arrays import Doubles, Floats, Indices, Mask
from hir.catalogue import BLOCK
from hir.jit import inner, kernel, prefetch
from hir.lanes import broadcast, repeat, store, widen

_AHEAD = 24  # rows being fetched while one is multiplied
_SLACK = 1e-4  # widens a bound by more than float32 rounding can move a score


@inner
def _affine(table: Floats, row: int, factor: Floats) -> float:
    """`c + b + q·e`. Only the product is in single precision, so large biases lose nothing."""
    dim, product = len(factor) - 1, np.float32(0)
    for j in range(dim):
        product += table[row, j] * factor[j]
    return float(np.float64(product) + np.float64(table[row, dim]) + np.float64(factor[dim]))


@kernel
def raw_scores(vectors: Floats, changed: Floats, slots: Indices, indices: Indices, factor: Floats) -> Doubles:
    count, width = len(indices), len(factor)
    raw, places = np.empty(count, np.float64), np.empty(count, np.int32)
    for i in range(count):
        places[i] = slots[indices[i]]
    for i in range(-_AHEAD, count):
        ahead = i + _AHEAD
        if ahead < count:
            for j in range(0, width, 16):  # a cache line holds 16 numbers
                if places[ahead]:
                    prefetch(changed, places[ahead] * width + j)
                else:
                    prefetch(vectors, indices[ahead] * width + j)
        if i >= 0:
            slot = places[i]
            raw[i] = _affine(changed, slot, factor) if slot else _affine(vectors, indices[i], factor)
    return raw


@kernel
def paired_scores(vectors: Floats, factors: Floats, common: Floats) -> Doubles:
    """Each vector's score under a factor of its own, which is its row of `factors` plus `common`."""
    raw, factor = np.empty(len(vectors), np.float64), np.empty_like(common)
    for i in range(len(raw)):
        for j in range(len(common)):
            factor[j] = factors[i, j] + common[j]
        raw[i] = _affine(vectors, i, factor)
    return raw


@kernel
def cosines(vectors: Floats, changed: Floats, slots: Indices, indices: Indices, unit: Floats) -> Doubles:
    """The cosine between each index's `e` and the unit vector; 0 where `e` is zero."""
    result = np.empty(len(indices), np.float64)
    for i in range(len(indices)):
        slot = slots[indices[i]]
        e = changed[slot] if slot else vectors[indices[i]]
        product = square = np.float32(0)
        for j in range(len(unit)):
            product += e[j] * unit[j]
            square += e[j] * e[j]
        result[i] = min(max(product / np.sqrt(square), -1.0), 1.0) if square else 0.0
    return result


@inner
def _admits(index: int, banned: Indices, hidden: Mask, allowed: Mask) -> bool:
    if hidden[index] or (len(allowed) and not allowed[index]):
        return False
    low, high = 0, len(banned)
    while low < high:
        middle = (low + high) // 2
        if banned[middle] == index:
            return False
        low, high = (middle + 1, high) if banned[middle] < index else (low, middle)
    return True


@inner
def _sink(keys: Doubles, items: Indices, size: int, key: float, item: int) -> None:
    """Replace the root of a heap that has the worst on top. Of equal keys, the later item is worse."""
    at = 0
    while 2 * at + 1 < size:
        child, other = 2 * at + 1, min(2 * at + 2, size - 1)
        if keys[other] < keys[child] or (keys[other] == keys[child] and items[other] > items[child]):
            child = other
        if key < keys[child] or (key == keys[child] and item > items[child]):
            break
        keys[at], items[at], at = keys[child], items[child], child
    keys[at], items[at] = key, item


@kernel
def _drain(keys: Doubles, items: Indices) -> Indices:
    """The heap's items, best first."""
    filled = len(keys)
    for size in range(len(keys) - 1, -1, -1):
        worst = items[0]
        filled -= worst < 0
        _sink(keys, items, size, keys[size], items[size])
        items[size] = worst
    return items[:filled]


@kernel
def best(values: Doubles, indices: Indices, k: int, banned: Indices, hidden: Mask, allowed: Mask) -> Indices:
    """The positions of the k highest admitted values, best first. Ties keep their order."""
    k = min(k, len(values))
    keys, items = np.full(k, -np.inf), np.full(k, -1, np.int32)
    for i in range(len(values) if k else 0):
        if values[i] > keys[0] and _admits(indices[i], banned, hidden, allowed):
            _sink(keys, items, k, values[i], i)
    return _drain(keys, items)


@inner
def _estimate(codes: NDArray[np.int8], block: int, factor: Floats, sums: Floats) -> None:
    """`q·codes` for one block, with all 64 sums in registers."""
    dim = len(factor) - 1
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = repeat(np.float32(0))
    for j in range(dim):
        q, at = broadcast(factor, 0, j), (block * dim + j) * BLOCK
        prefetch(codes, at + _AHEAD * 2 * BLOCK)
        s0, s1 = s0 + q * widen(codes, 0, at), s1 + q * widen(codes, 0, at + 8)
        s2, s3 = s2 + q * widen(codes, 0, at + 16), s3 + q * widen(codes, 0, at + 24)
        s4, s5 = s4 + q * widen(codes, 0, at + 32), s5 + q * widen(codes, 0, at + 40)
        s6, s7 = s6 + q * widen(codes, 0, at + 48), s7 + q * widen(codes, 0, at + 56)
    for part, lanes in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
        store(sums, 0, 8 * part, lanes)


@kernel
def search(
    catalogue: tuple[Indices, NDArray[np.int8], Floats, Floats],
    drift: tuple[Floats, Floats],
    vectors: Floats,
    changed: Floats,
    slots: Indices,
    factor: Floats,
    k: int,
    banned: Indices,
    hidden: Mask,
    allowed: Mask,
) -> Indices:
    """The exact k best of the admitted indices that were trained. See `hir.catalogue` and `Drift`."""
    indices, codes, biases, bounds = catalogue
    keys, items = np.full(k, -np.inf), np.full(k, -1, np.int32)
    sums, q, c = np.empty(BLOCK, np.float32), factor[:-1], factor[-1]
    length, rounding = np.sqrt((q * q).sum()) * (1 + _SLACK), np.abs(q).sum() * (0.5 + 127 * _SLACK)
    (moved, most_moved), reach = drift, np.float32(np.sqrt(length * length + 1) * (1 + _SLACK))
    for block in range(len(indices)):
        norm, bias, step = bounds[block, 0], bounds[block, 1], bounds[block, 2]
        needed = keys[0] - c - _SLACK * (abs(c) + abs(keys[0]))
        if norm * length + bias + most_moved[block] * reach < needed:
            continue
        _estimate(codes, block, factor, sums)
        for n in range(BLOCK if most_moved[block] else 0):
            sums[n] += moved[block, n] * reach / step
        floor, close = np.float32(needed - step * rounding), 0
        for n in range(BLOCK):
            close += sums[n] * step + biases[block, n] >= floor
        for n in range(BLOCK if close else 0):
            index = indices[block, n]
            if sums[n] * step + biases[block, n] < floor or index == 0:
                continue
            if _admits(index, banned, hidden, allowed):
                slot = slots[index]
                key = _affine(changed, slot, factor) if slot else _affine(vectors, index, factor)
                if key > keys[0] or (key == keys[0] and index < items[0]):
                    _sink(keys, items, k, key, index)
    return _drain(keys, items)
