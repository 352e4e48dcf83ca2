"""Which events a model can use, and the plain form in which they are stored."""

import time
from collections.abc import Mapping
from math import inf, isnan
from typing import Any

import orjson

from hir.entity import Entity
from hir.errors import InputError
from hir.limits import MAX_ID_BYTES, check_id_bytes
from hir.live.events import Change, Feedback
from hir.model import Model
from hir.values import spell, spell_values

MAX_ATTRIBUTE_BYTES = 16 << 10
_CLOCK_ERROR = 86_400


class Checks:
    """Each method returns the event as it is to be stored, or raises `InputError`."""

    def __init__(self, model: Model) -> None:
        self._model, self._entities = model, {entity.name: entity for entity in model.entities}
        low, high = model.weights.link.bounds or (-inf, inf)
        margin = (high - low) / 2 or inf  # a log need not hold the ends of its scale
        self._ratings = max(low - margin, -1e18), min(high + margin, 1e18)

    def feedback(self, entities: Mapping[str, Any], target: float | None, key: str | None = None) -> Feedback:
        known = self._entities
        named = {
            name: plain
            for name, value in entities.items()
            if (plain := self._value(known.get(name) or self._entity(name), value)) is not None
        }
        if self._model.task == "ranking" and self._model.ranked not in named:
            raise InputError(f"an event must name the {self._model.ranked} that was chosen")
        if not named:
            raise InputError(f"an event must name at least one of {', '.join(known)}")
        event: Feedback = {"entities": named} if key is None else {"id": _short(key), "entities": named}
        if target is not None or self._model.task != "ranking":
            event["target"] = self._target(target)
        return event

    def change(
        self, name: str, value: Any, attributes: Mapping[str, Any] | None, hidden: bool | None
    ) -> Change:
        entity = self._entity(name)
        if entity.edges is not None:
            raise InputError(f"{name} is a {entity.kind}, so it has no ids")
        if (spelt := self._value(entity, value)) is None:
            raise InputError(f"{value!r:.60} stands for a missing {name}, not for an id")
        change: Change = {"entity": name, "id": spelt}
        if attributes:
            if entity.attributes is None:
                raise InputError(f"{name} has no attributes; train with --side to give it some")
            column = entity.attributes.column
            change["attributes"] = {
                column(key).name: spell_values(cell, key) for key, cell in attributes.items()
            }
            if len(orjson.dumps(change["attributes"])) > MAX_ATTRIBUTE_BYTES:
                raise InputError(f"the attributes are over the limit of {MAX_ATTRIBUTE_BYTES:,} bytes")
        if hidden is not None:
            change["hidden"] = hidden
        return change

    def stored_feedback(self, event: Feedback) -> Feedback:
        """An event may have been stored under a version with other entities. Those are left out."""
        entities = event["entities"]
        if not entities.keys() <= self._entities.keys():
            entities = {name: value for name, value in entities.items() if name in self._entities}
        return self.feedback(entities, event.get("target"))

    def stored_change(self, change: Change) -> Change:
        """Likewise for attributes, so that a hidden id stays hidden."""
        attributes = self._entity(change["entity"]).attributes
        names = {name.casefold() for name in attributes.columns} if attributes else set()
        kept = {name: cell for name, cell in change.get("attributes", {}).items() if name.casefold() in names}
        return self.change(change["entity"], change["id"], kept, change.get("hidden"))

    def _entity(self, name: str) -> Entity:
        return self._model.entities[self._model.column(name)]

    def _value(self, entity: Entity, value: Any) -> Any:
        """None for a missing value."""
        if entity.edges is None:
            spelt = _short(value if type(value) is str else spell([value], entity.name)[0])
            return spelt if spelt and spelt not in entity.missing else None
        if isnan(number := entity.number(value)):
            return None
        if entity.kind == "position" and number % 1:
            raise InputError(f"{entity.name} must be an integer, not {number}")
        # Training refuses an ancient time, and would make a future one the step of requests that give none.
        earliest, latest = min(0, entity.edges[0]), max(time.time(), entity.edges[-1]) + _CLOCK_ERROR
        if entity.kind == "time" and not earliest <= number <= latest:
            raise InputError(f"{entity.name} {value!s:.60} is before 1970 or in the future")
        return value if entity.kind == "time" else number

    def _target(self, target: float | None) -> float:
        task = self._model.task
        if target is None:
            raise InputError(f"an event for a {task} model needs a target")
        if task == "click":
            if target not in (-1, 0, 1):
                raise InputError(f"the target of a click model is 0 or 1, not {target:g}")
            return float(target > 0)
        if not self._ratings[0] <= target <= self._ratings[1]:
            raise InputError(f"the target {target:g} is far outside the range that the model was trained on")
        return float(target)


def _short(text: str) -> str:
    if len(text) > MAX_ID_BYTES // 4:
        check_id_bytes(len(text.encode()))
    return text
