"""Turns a log's files into entities and arrays of indices."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from hir.arrays import Indices
from hir.data.assemble import assemble
from hir.data.attributes import learn_attributes
from hir.data.disk import slices
from hir.data.draft import Draft, read_draft
from hir.data.ids import Ids
from hir.data.labels import missing_values
from hir.data.log import Log
from hir.data.relations import read_relation
from hir.data.side import read_side
from hir.data.steps import stepped_entity
from hir.entity import Entity, Kind
from hir.errors import InputError
from hir.model import Model
from hir.options import Options
from hir.tables.read import Source
from hir.tables.times import moment


def read_log(source: Source, options: Options, scratch: Path, start: Model | None = None) -> Log:
    """Read a log with its side tables and relations. Large arrays are mapped from files in `scratch`.

    With `start`, that model's entities keep their order, indices and features, and what is new follows.
    """
    notes: list[str] = []
    stored = {entity.name: entity for entity in start.entities} if start else {}
    kinds = _kinds(options, stored)
    inherited = [f"{name}={value}" for name, entity in stored.items() for value in entity.missing]
    options = options.model_copy(update={"missing": list(dict.fromkeys(inherited + options.missing))})
    ids = {name: Ids(stored.get(name)) for name, kind in kinds.items() if kind in ("id", "text")}
    side = {name: read_side(name, options, ids[name], notes) for name in ids}
    relations = {name: read_relation(name, options, ids, notes) for name in options.relations}
    draft = read_draft(source, options, kinds, ids, scratch, notes)
    if start is None or draft.task == "ranking":
        draft.check_target(options)

    entities: dict[str, Entity] = {}
    indices: dict[str, Indices] = {}  # for each entity with ids, the index of each draft number
    for name in dict.fromkeys([*kinds, *ids]):
        kind = kinds.get(name, "id")  # a type may be known from relations alone
        if name in ids:
            entities[name], indices[name] = _id_entity(name, kind, ids[name], draft, options)
        else:
            entities[name] = stepped_entity(name, kind, draft.columns[name], options.period, stored.get(name))
    log = assemble(draft, [entities[name] for name in kinds], indices, stored, options, scratch)

    def described(entity: Entity) -> Entity:
        entity = replace(entity, missing=missing_values(options, entity.name))
        if entity.name not in side:
            return entity
        before = stored[entity.name].attributes if entity.name in stored else None
        attributes = learn_attributes(entity, side[entity.name], indices[entity.name], before, notes)
        return replace(entity, attributes=attributes)

    return replace(
        log,
        entities=list(map(described, log.entities)),
        relations={name: relation.finish(entities, indices) for name, relation in relations.items()},
        inherited={name: len(entity) for name, entity in stored.items()},
        notes=[*_summary(log, len(draft.arrays["target"])), *notes],
    )


def _kinds(options: Options, stored: dict[str, Entity]) -> dict[str, Kind]:
    """Each entity's kind, in chain order."""
    *context, last = options.entities
    kinds: dict[str, Kind] = dict.fromkeys(context, "id")
    if options.time and options.period:
        kinds[options.time] = "time"
    if options.position:
        kinds[options.position] = "position"
    kinds[last] = "id"
    kinds |= dict.fromkeys(options.numeric, "number")
    kinds |= dict.fromkeys(options.text, "text")
    for name, entity in stored.items():
        if name not in kinds:
            option = {"time": "--time and --period", "position": "--position"}.get(entity.kind, "--entities")
            raise InputError(f"the stored model has the entity {name}, so name it with {option}")
        if kinds[name] != entity.kind and (kinds[name] != "id" or entity.kind in ("time", "position")):
            raise InputError(f"{name} has the kind {entity.kind} in the stored model, not {kinds[name]}")
    known = {name: entity.kind for name, entity in stored.items()}
    return known | {name: kind for name, kind in kinds.items() if name not in known}


def _id_entity(name: str, kind: Kind, ids: Ids, draft: Draft, options: Options) -> tuple[Entity, Indices]:
    counts = np.zeros(len(ids), np.int64)
    if (numbers := draft.columns.get(name)) is not None:
        for part in slices(numbers):
            np.add.at(counts, numbers[part], 1)
    # A rare text keeps its index, because its words are learned through it.
    vocabulary, indices = ids.finish(counts, 1 if kind == "text" else options.min_count)
    if len(vocabulary) == 1 and name == options.entities[-1]:
        cause = "has no id with --min-count rows" if counts[1:].any() else "is blank in every row"
        raise InputError(f"column {name} {cause}, so there is nothing to rank")
    return Entity(name, kind, vocabulary, np.zeros(len(vocabulary), np.int64)), indices


def _summary(log: Log, rows: int) -> list[str]:
    lists = "" if log.lists is None else f" in {log.lists[-1] + 1:,} lists"
    positives = f", of which {len(log):,} are positives" if len(log) < rows else ""
    notes = [f"read {rows:,} rows{lists}{positives}"]
    if log.time is not None:
        ends = np.array([(log.time[part].min(), log.time[part].max()) for part in slices(log.time)])
        first, last = (f"{moment(seconds):%Y-%m-%d %H:%M:%S}" for seconds in (ends.min(), ends.max()))
        notes.append(f"time runs from {first} to {last} UTC")
    for entity in log.entities:
        unit = {"number": "buckets", "time": "steps", "position": "slots"}.get(entity.kind, "ids")
        without = f"; {entity.counts[0]:,} rows use the fallback" if entity.counts[0] else ""
        notes.append(f"{entity.name}: {len(entity) - 1:,} {unit}{without}")
    return notes
