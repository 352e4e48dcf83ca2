"""The search for the list of most value.

Among few candidates it tries every list. Otherwise it grows a list one slot at a time. At each length it
takes each member out in turn and puts the best candidate into the best place, until nothing gains. At the
two greatest lengths it then bars each member in turn and settles again, which gets past a strong ad that
keeps out two others.
"""

from math import exp, perm
from typing import Any, NamedTuple

import numpy as np

from hir.arrays import Doubles, Floats, Longs, Mask
from hir.jit import inner, kernel
from hir.lists import DEPTHS, REACH, RELATIONS, SLOTS, Traits, likeness, relation

_WINDOW = 6  # only the lowest slots are revisited, so the cost is nearly linear in the length
_GAIN = 1 + 1e-5  # a smaller gain is rounding, and must not upset the caller's order
_EXHAUSTIVE = 2000  # lists without their last member: enough for four of 13


class Offer(NamedTuple):
    """One request's candidates, and the list terms as they apply to it."""

    alone: Floats
    """`[slots, candidates]`: the logits without the cells and the neighbours."""
    rates: Floats
    """`[slots, candidates]`: the chain's click rates."""
    bids: Floats
    cells: Floats
    weights: Floats
    """`[RELATIONS × 3, likenesses]`: for a constant, and for a neighbour's rates on top and in its slot."""


def arrange(offer: Offer, traits: Traits) -> tuple[Longs, Doubles]:
    """The chosen candidates from the top down, and their click probabilities."""
    slots, count = offer.alone.shape
    # `weights` times the likeness of two candidates. Only members need theirs, so it is filled lazily.
    effects, ready = np.empty((count, RELATIONS * 3, count), np.float32), np.zeros(count, np.bool_)
    orders, values = np.zeros((slots, slots), np.int64), np.full(slots, -1.0)
    if perm(count, slots - 1) <= _EXHAUSTIVE:
        for member in range(count):
            _meet(offer.weights, traits, effects, ready, member)
        _try_every_list(offer, effects, orders, values)
    else:
        _grow(offer, traits, effects, ready, orders, values)
    reached = values.tolist()
    floor = max(reached) / _GAIN
    depth = max(depth for depth, value in enumerate(reached, 1) if value >= floor)
    return orders[depth - 1, :depth], _probabilities(offer, effects, orders[depth - 1, :depth])


@kernel
def _try_every_list(offer: Offer, effects: Floats, orders: Longs, values: Doubles) -> None:
    """Fill in the best list of each length, and its value. `order` counts through the lists, depth first."""
    count, order, hole = len(offer.bids), np.full(len(values), -1), int(np.int64(0))
    trials = np.empty((2, count), np.float32)
    while hole >= 0:
        if order[hole] < 0:
            _try_all(offer, effects, order[: hole + 1], hole, trials)
            for candidate in range(count):
                if trials[0, candidate] > values[hole] * _GAIN:
                    _copy(order, orders[hole])
                    values[hole], orders[hole, hole] = trials[0, candidate], candidate
        order[hole] += 1
        if order[hole] == count or hole == len(order) - 1:
            order[hole] = -1
            hole -= 1
        elif order[hole] not in order[:hole]:
            hole += 1


@kernel
def _grow(offer: Offer, traits: Traits, effects: Floats, ready: Mask, orders: Longs, values: Doubles) -> None:
    """Fill in a good list of each length, and its value."""
    slots, nobody = len(values), int(np.int64(-1))
    for last in range(slots):
        order, trial = orders[last, : last + 1], np.empty(last + 1, np.int64)
        _copy(orders[max(last - 1, 0)], order)
        values[last] = _settle(offer, traits, effects, ready, order, last, nobody)
        if slots - 2 <= last < len(ready) - 1:
            for slot in range(max(last + 1 - _WINDOW, 0), last + 1):
                _copy(order, trial)
                if _settle(offer, traits, effects, ready, trial, slot, order[slot]) > values[last] * _GAIN:
                    _copy(trial, order)
                    values[last] = _settle(offer, traits, effects, ready, order, slot, nobody)


@kernel
def _settle(
    offer: Offer, traits: Traits, effects: Floats, ready: Mask, order: Longs, slot: int, barred: int
) -> float:
    """Replace members, starting with the one in `slot`, until no replacement gains. Returns the value."""
    first, value, idle = max(len(order) - _WINDOW, 0), -1.0, 0
    rest, trials = np.empty_like(order), np.empty((2, len(ready)), np.float32)
    while idle < len(order) - first:
        for at in range(len(order) - 1):
            rest[at] = order[at + (at >= slot)]
        newcomer = -1
        for hole in range(len(order) - 1, first - 1, -1):
            _try_all(offer, effects, rest, hole, trials)
            for candidate in range(len(ready)):
                if trials[0, candidate] > value * _GAIN and candidate != barred:
                    value, newcomer, rest[hole] = trials[0, candidate], candidate, candidate
                    _copy(rest, order)
            rest[hole] = rest[hole - 1]
        idle += 1
        if newcomer >= 0:
            _meet(offer.weights, traits, effects, ready, newcomer)
            idle = 0
        slot = slot - 1 if slot > first else len(order) - 1
    return value


@inner
def _try_all(offer: Offer, effects: Floats, order: Longs, hole: int, out: Floats) -> None:
    """The list's value with each candidate in slot `hole`, into `out[0]`."""
    alone, rates, bids, cells, _ = offer
    cell, distant = cells[min(len(order), DEPTHS) - 1, min(hole, SLOTS - 1)], np.float32(0)
    for c in range(len(bids)):
        out[0, c], out[1, c] = 0, alone[hole, c] + cell
    for slot in range(len(order)):
        if slot == hole:
            continue
        member = order[slot]
        logit, bid = np.float32(_logit(alone, rates, cells, effects, order, slot, hole)), bids[member]
        if abs(slot - hole) > REACH:
            distant += bid * _sigmoid(logit)
            continue
        on, by = 3 * relation(slot, hole), 3 * relation(hole, slot)
        for c in range(len(bids)):
            out[0, c] += bid * _sigmoid(logit + _effect(effects, member, on, c, rates[0, c], rates[hole, c]))
        top, own = rates[0, member], rates[slot, member]
        for c in range(len(bids)):
            out[1, c] += _effect(effects, member, by, c, top, own)
    for c in range(len(bids)):
        out[0, c] += distant + bids[c] * _sigmoid(out[1, c])
    for slot in range(len(order)):
        if slot != hole:
            out[0, order[slot]] = -2


@kernel
def _probabilities(offer: Offer, effects: Floats, order: Longs) -> Doubles:
    scores = np.empty(len(order))
    for slot in range(len(order)):
        scores[slot] = 1 / (
            1 + exp(-_logit(offer.alone, offer.rates, offer.cells, effects, order, slot, slot))
        )
    return scores


@inner
def _logit(
    alone: Floats, rates: Floats, cells: Floats, effects: Floats, order: Longs, slot: int, hole: int
) -> float:
    """A member's logit, without the effect of whatever fills `hole`."""
    member = order[slot]
    logit: float = alone[slot, member] + cells[min(len(order), DEPTHS) - 1, min(slot, SLOTS - 1)]
    for at in range(max(slot - REACH, 0), min(slot + REACH + 1, len(order))):
        if at != slot and at != hole:
            other = order[at]
            logit += _effect(
                effects, member, 3 * relation(slot, at), other, rates[0, other], rates[at, other]
            )
    return logit


@inner
def _effect(effects: Floats, one: int, row: int, other: int, top: float, own: float) -> Any:
    return effects[one, row, other] + top * effects[one, row + 1, other] + own * effects[one, row + 2, other]


@kernel
def _meet(weights: Floats, traits: Traits, effects: Floats, ready: Mask, member: int) -> None:
    """Fill in a candidate's effects with all the others."""
    if ready[member]:
        return
    ready[member], alike = True, np.empty((weights.shape[1], len(ready)), np.float32)
    likeness(traits, member, int(np.int64(0)), len(ready), alike)
    for row in range(len(weights)):
        for c in range(len(ready)):
            effects[member, row, c] = 0
        for kind in range(len(alike)):
            weight = weights[row, kind]
            for c in range(len(ready) if weight else 0):
                effects[member, row, c] += weight * alike[kind, c]


@inner
def _copy(source: Longs, target: Longs) -> None:
    """Assigning to a slice does the same, and takes seconds to compile."""
    for at in range(len(target)):
        target[at] = source[at]


@inner
def _sigmoid(logit: Any) -> Any:
    """Close enough to compare lists by. Unlike a call to `exp`, it vectorises."""
    one = np.float32(1)
    x = min(max(logit, np.float32(-30)), np.float32(30)) * np.float32(-1 / 32)
    power = one + x * (one + x * (np.float32(1 / 2) + x * (np.float32(1 / 6) + x * np.float32(1 / 24))))
    for _ in range(5):
        power *= power
    return one / (one + power)
