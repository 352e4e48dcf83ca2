"""The gradient trainer: choose settings, train until validation stops improving, then take in every row."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from hir.data.log import Log
from hir.model import Model, Weights
from hir.options import Options
from hir.training.cluster import Cluster
from hir.training.sgd.blocks import Block
from hir.training.sgd.calibrate import Calibration
from hir.training.sgd.checkpoint import Checkpoint, fingerprint
from hir.training.sgd.cost import epoch_seconds, epochs_within
from hir.training.sgd.network import Network
from hir.training.sgd.problem import Problem
from hir.training.sgd.run import DivergedError, Run
from hir.training.sgd.search import Search
from hir.training.sgd.settings import first_guess
from hir.training.sgd.trials import Trials
from hir.training.trainer import Epoch, Progress

_SEARCHED_SECONDS = 1.5  # a log whose epoch takes longer has its settings chosen on a sample
_SECONDS, _FEWEST_EPOCHS, _MOST_EPOCHS = 2.0, 20, 100  # how far a run may go, unless the user says
_SETTLED = 1.005  # a run whose last loss is within this of its best is held by its penalty


class SgdTrainer:
    def __init__(
        self,
        options: Options,
        progress: Progress,
        start: Model | None = None,
        checkpoints: Path | None = None,
    ) -> None:
        self._options, self._progress, self._start, self._folder = options, progress, start, checkpoints
        self._cluster = Cluster.join(options.device)

    @property
    def chosen(self) -> dict[str, Any]:
        settings = asdict(self._settings) | {"bias_only": list(self._settings.bias_only)}
        return {"trainer": "sgd", **settings, "epochs": self._epochs}

    def learn(self, training: Log, validation: Log) -> Weights:
        problem = Problem.of(training, self._options, self._start, self._cluster)
        held = problem.sample(validation)
        self._checkpoint = Checkpoint(
            self._folder, "learn", problem, fingerprint(problem, training, validation)
        )
        run = self._choose(problem, held)
        most = epochs_within(_SECONDS, problem, run.settings, _FEWEST_EPOCHS, _MOST_EPOCHS)
        self._train(
            "training", run, self._options.epochs or (most if held else _FEWEST_EPOCHS), self._checkpoint
        )
        self._settings, self._epochs = run.settings, run.best_epoch
        settled = held and run.best_epoch > 2 and run.history.validation[-1] < _SETTLED * run.loss
        self._settled = run if settled else None
        return self._weights(run, held)

    def finish(self, log: Log) -> Weights:
        """A run that had settled goes on. One that had to be stopped early is made again."""
        problem = Problem.of(log, self._options, self._start, self._cluster)
        if self._settled:
            run, epochs = self._settled.continued(problem), (self._epochs + 1) // 2
        else:
            run, epochs = Run(problem, Network(problem, self._settings)), self._epochs
        self._settled = None
        key = fingerprint(problem, log, after=self._checkpoint.key)
        self._train("all rows", run, epochs, last := Checkpoint(self._folder, "finish", problem, key))
        weights = self._weights(run)
        self._checkpoint.discard()
        last.discard()
        return weights

    def _choose(self, problem: Problem, held: Block) -> Run:
        guess, free = first_guess(problem.log, self._options, self._start)
        settings = self._checkpoint.settings
        if settings is None and free and held:
            part = problem.thinned(_SEARCHED_SECONDS / epoch_seconds(problem, guess))
            trials = Trials(part, held, guess, free, lambda run: self._report(str(run.settings), run))
            run = Search(trials).best()
            if part is problem:
                return run
            settings = run.settings
        return Run(problem, Network(problem, settings or guess), held)

    def _train(self, name: str, run: Run, epochs: int, checkpoint: Checkpoint) -> None:
        checkpoint.restore(run)
        self._report(name, run)
        try:
            for epoch in run.advance(epochs, max(epochs // 15, 3), lambda: checkpoint.offer(run)):
                self._report(name, run, epoch - 1)
        except DivergedError:
            checkpoint.discard()
            raise

    def _report(self, name: str, run: Run, first: int = 0) -> None:
        history = run.history
        for epoch in range(first, len(history.training)):
            validation = history.validation[epoch] if history.validation else None
            self._progress(Epoch(name, epoch + 1, history.training[epoch], validation))

    def _weights(self, run: Run, held: Block | None = None) -> Weights:
        """Given validation rows, it also fits the calibration that later calls use."""
        problem, network = run.problem, run.best
        if not problem.calibrates:
            return network.weights(problem, problem.link(network.intercept.item()))
        training = run.scored(network, problem.typical_rows())
        if held is not None:
            drifts = problem.log.time is not None
            self._calibration = (
                Calibration.fit(training, run.scored(network, held), drifts) if held else Calibration()
            )
        return network.weights(
            problem, problem.link(self._calibration.shift(training), self._calibration.scale)
        )
