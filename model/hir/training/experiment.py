"""A log split for validation, and attempts to learn from it."""

from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from hir.data.log import Log
from hir.data.split import split
from hir.entity import Entity
from hir.errors import InputError
from hir.evaluation.measure import baseline, hold_out
from hir.evaluation.sample import Sample
from hir.metrics import DECIDING_METRIC, Metrics
from hir.model import Model, Weights
from hir.options import FileFormat, Options
from hir.score.scorer import Scorer
from hir.training.choose import choose_trainer
from hir.training.gibbs import GibbsTrainer
from hir.training.posterior import posterior
from hir.training.trainer import Epoch, Progress

Listener = Callable[[str | Epoch], None]
"""Hears notes on what was read, and each finished epoch."""

_RANKED_SCORES = 200_000_000  # validation ranks the catalogue for as many contexts as this allows
_STORED_CELLS = 200_000  # of the validation rows, for reports


class Experiment:
    def __init__(self, log: Log, seed: int, scratch: Path, start: Model | None, listen: Listener) -> None:
        self.log, self.start, self.listen = log, start, listen
        self.training, self.validation = split(log, seed, scratch)

    def attempt(self, options: Options, watch: Progress = lambda _: None) -> "Attempt":
        return Attempt(self, options, watch)


class Attempt:
    """A model learned from the training rows, measured on the validation rows beside the trivial baseline."""

    def __init__(self, experiment: Experiment, options: Options, watch: Progress) -> None:
        self.experiment, self.options, self._watch = experiment, options, watch
        self.record: dict[str, Any] = {"validation": {}, "baseline": {}, "curve": []}
        training, validation = self._ordered(experiment.training), self._ordered(experiment.validation)
        self.trainer = choose_trainer(training, options, self._progress, experiment.start)
        model = replace(
            self._model(training, self.trainer.learn(training, validation)), positives=training.indices
        )
        self._watch, self._holdout = lambda _: None, None
        if len(validation):
            sample, rate = Sample.of_log(validation), options.negative_rate
            most_contexts = max(_RANKED_SCORES // len(training.entities[training.ranked]), 1000)
            ours, trivial = (
                hold_out(Scorer(each), sample, rate, most_contexts)
                for each in (model, baseline(model, training, rate))
            )
            self.record |= {"validation": ours.metrics(model.task), "baseline": trivial.metrics(model.task)}
            self._holdout = ours.thinned(_STORED_CELLS // len(model.entities))

    @property
    def merit(self) -> float:
        """Higher is better."""
        return self._merit(self.record["validation"])

    @property
    def beats_baseline(self) -> bool:
        """True too where there were no rows to tell by."""
        return not self.record["baseline"] or self.merit > self._merit(self.record["baseline"])

    def finish(self) -> Model:
        """Go on to learn from every row."""
        log = self._ordered(self.experiment.log)
        model = self._model(log, self.trainer.finish(log))
        sizes = {"rows": len(log), "validation_rows": len(self.experiment.validation)}
        has_wide_contexts = log.task == "ranking" and len(log.entities) > 2  # else the seen lists say it all
        model = replace(
            model,
            metrics=sizes | {"chosen": self.trainer.chosen} | self.record,
            positives=np.asarray(log.indices) if has_wide_contexts else None,
            holdout=self._holdout,
            relations=self._relations(),
        )
        start = self.experiment.start
        entities = [_with_earlier_counts(entity, start) for entity in model.entities]
        return replace(model, entities=entities, posterior=posterior(model, log, start))

    def _relations(self) -> dict[str, Model]:
        """Each has the options that say how to read its rows."""
        models = {}
        learned = self.trainer.relations() if isinstance(self.trainer, GibbsTrainer) else {}
        for name, (task, entities, weights) in learned.items():
            names, file = [entity.name for entity in entities], self.options.relations[name]
            options = file.model_dump(mode="json", include={"target", *FileFormat.model_fields})
            models[name] = Model(task, entities, names[-1], weights, options | {"entities": names})
        return models

    def _progress(self, epoch: Epoch) -> None:
        self.record["curve"].append(asdict(epoch))
        self.experiment.listen(epoch)
        self._watch(epoch)

    def _merit(self, metrics: Metrics) -> float:
        name, sign = DECIDING_METRIC[self.experiment.log.task]
        return sign * metrics[name]

    def _model(self, log: Log, weights: Weights) -> Model:
        return replace(log.model(weights), options=self.options.model_dump(mode="json"))

    def _ordered(self, log: Log) -> Log:
        names, order = log.names, self.options.order
        if order is None or order == names:
            return log
        if sorted(order) != sorted(names) or order[0] != names[0] or self.experiment.start:
            raise InputError(
                f"--order must list {', '.join(names)}, with {names[0]} first, and cannot go with --from"
            )
        return reordered(log, [names.index(name) for name in order])


def _with_earlier_counts(entity: Entity, start: Model | None) -> Entity:
    """So that the next warm start too knows how well an id was learned. The two logs may share their rows."""
    if start is None or entity.name not in start.names:
        return entity
    earlier = start.entities[start.column(entity.name)].counts
    return replace(entity, counts=np.maximum(entity.counts, np.pad(earlier, (0, len(entity) - len(earlier)))))


def reordered(log: Log, columns: list[int]) -> Log:
    entities, ranked = [log.entities[column] for column in columns], columns.index(log.ranked)
    return replace(log, entities=entities, ranked=ranked, indices=log.indices.take(columns, 1))
