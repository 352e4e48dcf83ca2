"""The Python interface. The `train` extra is imported on use, so a serving install can load and rank."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hir.errors import InputError
from hir.live.history import personalised
from hir.model import Model
from hir.options import FileFormat, Options
from hir.score import search
from hir.score.batch import Batch, Entities
from hir.score.explain import explain
from hir.score.filters import Filter
from hir.score.ranking import Result
from hir.score.scorer import Scorer
from hir.score.slate import Slate
from hir.score.yields import Yields
from hir.store import Store

if TYPE_CHECKING:
    import pyarrow as pa

    from hir.tables.read import Source


def train(log: "Source" = (), config: str | Path | None = None, **options: Any) -> "Predictor":
    """Train on files or on a pandas, polars or Arrow table.

    The options are those of `hir train`, with underscores; `--from` is `start_from`. With `out`, the model is
    also stored there.
    """
    from hir.training.fit import fit

    outcome = fit(log, Options.gather(options, config))
    return Predictor(outcome.model, outcome.version.name if outcome.version else None)


def load(models: str | PathLike[str], version: str | None = None) -> "Predictor":
    """Open a version in a folder of models; by default the current one."""
    found = Store(models).version(version)
    return Predictor(found.load(), found.name)


class Predictor:
    """A trained model. Its methods mirror the routes and the commands.

    Methods that read files take the options that say how they are written, such as `separator`.
    """

    def __init__(self, model: Model, version: str | None = None) -> None:
        self.model, self.version = model, version
        self.scorer = Scorer(model)

    def __repr__(self) -> str:
        entities = ", ".join(self.model.names)
        return f"<Predictor {self.version or '(not stored)'}: {self.model.task} on {entities}>"

    @property
    def metrics(self) -> dict[str, float]:
        """On the validation rows."""
        return dict(self.model.metrics.get("validation", {}))

    def score(self, instances: Sequence[dict[str, Any]], context: Entities | None = None) -> list[float]:
        rows = _listed(instances, "instances")
        if not all(issubclass(kind, dict) for kind in set(map(type, rows))):
            raise InputError("instances must be dicts of entities; to score a frame, use predict")
        scores: list[float] = Batch.of_instances(self.scorer, context or {}, rows).scores().tolist()
        return scores

    def rank(
        self,
        context: Entities,
        candidates: Sequence[Any] | None = None,
        k: int = 10,
        *,
        entity: str | None = None,
        exclude: Sequence[Any] | None = None,
        exclude_seen: bool = False,
        filter: Filter | None = None,  # noqa: A002
        bids: Sequence[float] | None = None,
        history: Sequence[Any] | None = None,
        explore: float | None = None,
    ) -> list[Result]:
        """The k best candidates, or of the whole catalogue. The keywords are the fields of `/rank`."""
        if explore is not None and not 0 <= explore <= 1:
            raise InputError(f"explore is a probability, so it cannot be {explore}")
        ranking = personalised(
            self.scorer,
            context,
            None if candidates is None else _listed(candidates, "candidates"),
            _listed(history, "history"),
            entity=entity,
            exclude=_listed(exclude, "exclude"),
            exclude_seen=exclude_seen,
            filter=filter,
            bids=bids,
        )
        return ranking.results(_positive(k), explore)

    def slate(
        self,
        context: Entities,
        candidates: Sequence[Any],
        bids: Sequence[float] | None = None,
        max_slots: int | None = None,
    ) -> dict[str, Any]:
        """The list with the most expected clicks or, with `bids`, revenue."""
        return Slate(self.scorer, context, _listed(candidates, "candidates"), bids, max_slots).choose()

    def yields(self, context: Entities, lists: Sequence[Sequence[Any]]) -> list[dict[str, Any]]:
        """Each list's click probabilities and expected clicks."""
        return Yields(self.scorer, context, [_listed(each, "each list") for each in lists]).results()

    def similar(self, entity: str, id: Any, k: int = 10, filter: Filter | None = None) -> list[Result]:  # noqa: A002
        return search.similar(self.scorer.tables[self.model.column(entity)], id, _positive(k), filter)

    def explain(self, entities: Entities) -> dict[str, Any]:
        return asdict(explain(self.scorer, entities))

    def relation(self, name: str) -> "Predictor":
        """The model of a side relation."""
        if name not in self.model.relations:
            raise InputError(
                f"the model has no relation {name!r}; it has {', '.join(self.model.relations) or 'none'}"
            )
        return Predictor(self.model.relations[name], self.version)

    def predict(self, rows: "Source", **file_format: Any) -> "pa.Table":
        """The rows, in order, with a `score` column."""
        from hir.offline import scoring

        return scoring.predict(self.scorer, rows, FileFormat(**file_format))

    def recommend(
        self,
        contexts: "Source",
        k: int = 10,
        *,
        entity: str | None = None,
        exclude_seen: bool = False,
        filter: Filter | None = None,  # noqa: A002
        **file_format: Any,
    ) -> "pa.Table":
        """For each row, the k best of the catalogue: the row, `rank`, the ranked entity and `score`."""
        from hir.offline import scoring

        how = FileFormat(**file_format)
        return scoring.recommend(self.scorer, contexts, how, _positive(k), entity, exclude_seen, filter)

    def evaluate(self, rows: "Source", **file_format: Any) -> dict[str, float]:
        from hir.offline import scoring

        return scoring.evaluate(self.scorer, rows, FileFormat(**file_format))

    def export(self, folder: str | PathLike[str]) -> list[str]:
        """Write model.pt, vocabulary.parquet and inputs.json. Returns the module's inputs in order."""
        from hir.offline.export import export

        return export(self.model, Path(folder))

    def report(self, path: str | PathLike[str], test: "Source | None" = None, **file_format: Any) -> None:
        """Write one HTML page about the model. Its calibration and slices are on `test`, if given."""
        from hir.evaluation.measure import hold_out
        from hir.offline import scoring
        from hir.report import write_report

        sample = None if test is None else scoring.labelled(self.scorer, test, FileFormat(**file_format))
        holdout = hold_out(self.scorer, sample) if sample else None
        write_report(self.scorer, self.version or "", Path(path), holdout)


def _listed(values: Iterable[Any] | None, name: str) -> list[Any]:
    """Takes arrays, series and sets too. A string would be taken for its characters."""
    if isinstance(values, str | bytes):
        raise InputError(f"{name} must be a list, not a string: write [{values!r:.60}]")
    return [] if values is None else list(values)


def _positive(k: int) -> int:
    if not isinstance(k, Integral) or k < 1:
        raise InputError(f"k must be an integer of at least 1, not {k!r}")
    return int(k)
