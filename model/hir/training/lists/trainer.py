"""The trainer for logs of lists: the gradient trainer and the list terms take turns."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hir.data.disk import Spool, slices
from hir.data.log import Log
from hir.errors import InputError
from hir.lists import RELATIONS, STRENGTHS
from hir.model import Model, Weights
from hir.options import Options
from hir.score.scorer import Scorer
from hir.training.lists.survey import blank_terms, likenesses
from hir.training.lists.terms import Plan, TermFitter, lean, shown_in
from hir.training.sgd import SgdTrainer
from hir.training.trainer import Epoch, Progress

_MOST_NUMBERS = 1 << 26  # in the design matrix; the terms of a longer log are fitted on a sample of its lists


class ListTrainer:
    """First the chain learns alone, and terms are chosen to fit what it leaves.

    If they help on the validation lists, the chain learns again beside them, so that it stops taking their
    effects for the ads' own. The same terms are then fitted to the new chain.
    """

    def __init__(
        self,
        options: Options,
        progress: Progress,
        start: Model | None = None,
        checkpoints: Path | None = None,
    ) -> None:
        self._options, self._progress, self._start, self._folder = options, progress, start, checkpoints

    @property
    def chosen(self) -> dict[str, Any]:
        return self._chain.chosen

    def learn(self, training: Log, validation: Log) -> Weights:
        _check(training, self._options)
        self._chain = SgdTrainer(self._options, self._progress, self._start, self._folder)
        self._weights, self._plan = self._choose(
            self._chain.learn(training, validation), training, validation
        )
        if self._plan:
            options = self._options.model_copy(update=self.chosen | {"epochs": self._options.epochs})
            self._chain = SgdTrainer(
                options, self._report, self._start, self._folder and self._folder / "lists"
            )
            training, validation = _beside(self._weights, training), _beside(self._weights, validation)
            self._weights = self._refit(self._chain.learn(training, validation), training)
        return self._weights

    def finish(self, log: Log) -> Weights:
        log = _beside(self._weights, log) if self._plan else log
        weights = self._refit(self._chain.finish(log), log)
        if self._folder:  # the chain that learned alone never finished, so its checkpoint is still there
            shutil.rmtree(self._folder, ignore_errors=True)
        return weights

    def _report(self, epoch: Epoch) -> None:
        self._progress(replace(epoch, run=f"{epoch.run}, with list terms"))

    def _choose(self, weights: Weights, training: Log, validation: Log) -> tuple[Weights, Plan]:
        sample = _sample(training)
        blank = blank_terms(training, sample, self._options.list_features, weights.vectors[training.ranked])
        rows = _joined(sample, _sample(validation)) if validation else sample
        fitter = TermFitter(Scorer(training.model(weights)), blank, rows, len(sample), self._options.seed)
        fit = fitter.best() if validation else fitter.linear
        return replace(weights, lists=fitter.terms(fit)), fit.plan

    def _refit(self, weights: Weights, log: Log) -> Weights:
        sample = _sample(log)
        blank = blank_terms(log, sample, self._options.list_features, weights.vectors[log.ranked])
        if not self._plan:
            return replace(weights, lists=lean(blank))
        fitter = TermFitter(Scorer(log.model(weights)), blank, sample, len(sample), self._options.seed)
        return replace(weights, lists=fitter.terms(fitter.fit(self._plan)))


def _check(log: Log, options: Options) -> None:
    if options.position is None:
        raise InputError("--list needs --position, to say where in its list each row stood")
    if log.task != "click":
        raise InputError(
            f"--list needs clicks as its --target, and this is a {log.task} task; "
            "if the target is each list's total clicks, add --list-totals"
        )
    if options.negative_rate < 1:
        raise InputError("--list needs whole lists, so it cannot be used with --negative-rate")


def _beside(weights: Weights, log: Log) -> Log:
    """The log with what the terms add to each row as its offset."""
    assert weights.lists is not None
    assert log.lists is not None
    scorer, spool, done = Scorer(log.model(weights)), Spool(Path(tempfile.gettempdir()), np.float32), 0
    for part in slices(log.indices, log.lists, log.list_features):
        end = int(log.lists.searchsorted(log.lists[part][-1], "right"))
        spool.add(shown_in(log.take(slice(done, end))).logits(scorer, weights.lists)[1])
        done = end
    return replace(log, offset=spool.finish())


def _sample(log: Log) -> Log:
    """Whole lists, picked by a hash of their numbers."""
    assert log.lists is not None
    share = _MOST_NUMBERS / (RELATIONS * STRENGTHS * (likenesses(log) + 2)) / len(log)
    if share >= 1:
        return log
    golden, lists = (5**0.5 - 1) / 2, log.lists
    return _joined(
        *(log.take(part).take(lists[part] * golden % 1 < share) for part in slices(*log.arrays.values()))
    )


def _joined(*logs: Log) -> Log:
    arrays: dict[str, Any] = {
        name: np.concatenate([log.arrays[name] for log in logs]) for name in logs[0].arrays
    }
    return replace(logs[0], **arrays)
