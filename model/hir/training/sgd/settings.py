"""What one run of gradient descent is told, and the first guess at it."""

from dataclasses import dataclass, fields, replace
from typing import Any

from hir.chain import Core
from hir.data.log import Log
from hir.entity import Entity
from hir.errors import InputError
from hir.model import Model
from hir.options import Options

LARGEST_TABLE = 1 << 28  # floats; only a dimension that the user gives may pass it
_LARGEST_DENSE = 128


@dataclass(frozen=True)
class Settings:
    """The fields have the names of their options."""

    dim: int
    core: Core
    regularization: float
    bias_regularization: float
    dropout: float
    learning_rate: float
    position_vectors: bool
    bias_only: tuple[str, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "bias_only", tuple(self.bias_only))  # options and JSON give lists

    def gives_vectors(self, entity: Entity) -> bool:
        return entity.name not in self.bias_only and (self.position_vectors or entity.kind != "position")

    def __str__(self) -> str:
        if not self.dim:
            return f"biases only, penalty {self.bias_regularization:.3g}"
        parts = {
            f"dim {self.dim}": True,
            self.core: self.core != "none",
            f"penalty {self.regularization:.3g}": True,
            f"dropout {self.dropout:.2g}": self.dropout,
            f"rate {self.learning_rate:.2g}": True,
            "slot vectors": self.position_vectors,
            f"{len(self.bias_only)} without vectors": self.bias_only,
        }
        return ", ".join(part for part, shown in parts.items() if shown)


NAMES = [field.name for field in fields(Settings)]


def first_guess(log: Log, options: Options, start: Model | None) -> tuple[Settings, set[str]]:
    """Settings from the log's shape, and the names of those that a search may change."""
    given = {name: value for name in NAMES if (value := getattr(options, name)) is not None}
    dictated = _dictated(log, options, start)
    for name, value in dictated.items():
        if given.get(name, value) != value:
            source = "the model given by --from" if start else "the paper's form"
            raise InputError(f"{source} has {name} {value}, not {given[name]}")
    settled = _chosen_before(log, start) | given | dictated
    guess = replace(_from_shape(log, options, settled), **settled)
    _check(guess, log, options)
    if given.keys() >= {"dim", "core", "regularization", "learning_rate"}:
        return guess, set()
    matters = {
        "core": len(log.entities) > 2,
        "dropout": guess.dropout > 0,
        "bias_only": log.task != "ranking" and not log.totals and options.form != "paper" and start is None,
        "position_vectors": any(entity.kind == "position" for entity in log.entities),
    }
    return guess, {name for name in NAMES if name not in settled and matters.get(name, True)}


def _from_shape(log: Log, options: Options, settled: dict[str, Any]) -> Settings:
    entities, dense = len(log.entities), settled.get("core") == "dense"
    dim = 0 if entities == 1 else 16 if dense else 32
    while dim > 8 and dim * sum(map(len, log.entities)) > LARGEST_TABLE:
        dim //= 2
    rate = 0.1 if options.form == "paper" and log.task != "ranking" else 0.3
    return Settings(
        dim=dim,
        core="none",
        regularization=2.0,
        bias_regularization=settled.get("regularization", 6.0),
        dropout=0.0 if dense or log.task == "ranking" else 0.25,
        learning_rate=round(min(rate, 3 / entities), 3),  # every entity moves the score at once
        position_vectors=False,  # a slot has so many rows that no penalty keeps its vector from noise
        bias_only=(),
    )


def _dictated(log: Log, options: Options, start: Model | None) -> dict[str, Any]:
    """The settings that the paper's form, or a stored model, leaves no choice in."""
    slots = [k for k, entity in enumerate(log.entities) if entity.kind == "position"]
    paper = start.weights.chain.exact if start else options.form == "paper"
    dictated: dict[str, Any] = {"core": "dense"} if paper else {}
    if slots and (
        paper or (start and any(each[:, :-1].any() for each in start.weights.vectors[slots[0] :][:1]))
    ):
        dictated["position_vectors"] = True
    if start is None:
        return dictated
    if options.form == "paper" and not paper:
        raise InputError("the model given by --from does not have the paper's form")
    dim, core = start.weights.dim, start.weights.chain.core
    if len(start.entities) < len(log.entities) and core == "none":
        return dictated | {"dim": dim}  # its layers are those of any core at zero
    return dictated | ({"dim": dim, "core": core} if dim else {})


def _chosen_before(log: Log, start: Model | None) -> dict[str, Any]:
    """A retraining of the same model keeps its settings, and so needs no search."""
    chosen = start.metrics.get("chosen", {}) if start and len(start.entities) == len(log.entities) else {}
    return (
        {name: chosen[name] for name in NAMES if name in chosen}
        if chosen.get("trainer") == "sgd" and chosen["dim"]
        else {}
    )


def _check(settings: Settings, log: Log, options: Options) -> None:
    if options.form == "paper" and (len(log.entities) < 2 or not settings.dim):
        raise InputError("the paper's form needs at least two entities and a --dim above 0")
    if settings.bias_only and (options.form == "paper" or not set(settings.bias_only) <= set(log.names)):
        raise InputError(f"--bias-only takes some of {', '.join(log.names)}, and cannot go with --form paper")
    if options.hidden and options.form != "paper":
        raise InputError("--hidden needs --form paper")
    if options.loss and log.task != "ranking":
        raise InputError(f"--loss is for ranking, and this is a {log.task} log")
    if settings.core == "dense" and settings.dim > _LARGEST_DENSE:
        raise InputError(f"a dense core has dim³ weights; its --dim can be at most {_LARGEST_DENSE}")
    if settings.core == "dense" and settings.dropout:
        raise InputError("--dropout does not go with a dense core, which mixes the coordinates")
