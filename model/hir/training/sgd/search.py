"""Chooses settings by walking from a first guess to wherever short trials do better."""

from dataclasses import replace
from math import inf
from typing import Any

from hir.training.sgd.idle import idle_entities
from hir.training.sgd.run import TOLERANCE, DivergedError, Run
from hir.training.sgd.settings import LARGEST_TABLE, Settings
from hir.training.sgd.trials import Trials

_WEAKEST, _STRONGEST = 0.25, 1000.0
_SLOWEST = 1e-3
_IDLE_SHARE = 0.2  # of the entities. Fewer idle ones add too little noise to be worth a trial
_RETUNE = 0.02  # after a gain of this share, the best penalty is likely to have moved
_WIDEST, _WIDEST_DENSE = 128, 32


class Search:
    def __init__(self, trials: Trials) -> None:
        self._trials, self._problem, self._free = trials, trials.problem, trials.free

    def best(self) -> Run:
        """The best trial, from which training can go on."""
        here = self._after_biases(self._trials.guess)
        while self._loss(here) == inf and "learning_rate" in self._free and here.learning_rate > _SLOWEST:
            here = replace(here, learning_rate=here.learning_rate / 3)
        if self._loss(here) == inf:
            raise DivergedError(here)
        if here.dim:
            self._improve(here)
            self._drop_idle()
        assert self._trials.best
        return self._trials.best

    def _after_biases(self, guess: Settings) -> Settings:
        """Biases alone are cheap to try, and the penalty that suits them says how noisy the log is."""
        log, start = self._problem.log, self._problem.start
        inherits_vectors = start and start.weights.dim
        if guess.dim and (log.task == "ranking" or self._problem.options.form == "paper" or inherits_vectors):
            return guess
        linear = (
            replace(guess, dim=0, core="none", dropout=0.0, position_vectors=False) if guess.dim else guess
        )
        penalty = self._climb(linear, "bias_regularization", 3).bias_regularization
        if not guess.dim:
            return replace(guess, bias_regularization=penalty)
        noise = min(max(round(2 * penalty, 2), 1.0), _strongest_guess(len(log.entities)))
        return self._changed(guess, regularization=noise, bias_regularization=max(penalty, 1.0))

    def _improve(self, here: Settings) -> None:
        """Try single changes side by side, and then all those that helped together."""
        here = self._better(here, self._changed(here, core="diagonal"))
        while True:
            here = self._climb(here, "regularization", 2)
            if self._trials.exhausted:
                return
            self._trials.losses(moves := self._moves(here))
            gains = [move for move in moves if self._gains(move, here)]
            if not gains:
                break
            changes = dict(change for move in gains for change in vars(move).items() - vars(here).items())
            here = self._better(*gains, replace(here, **changes))
            if not self._trials.cheap:
                return
        if self._trials.cheap:
            self._climb(here, "regularization", 2**0.5)

    def _drop_idle(self) -> None:
        """This comes last: an entity that acts only in threes looks idle until the core has been found."""
        run, entities = self._trials.best_with_vectors, len(self._problem.log.entities)
        if run is None or "bias_only" not in self._free:
            return
        idle = self._problem.cluster.agree(idle_entities(run, self._trials.validation))
        if len(idle) >= _IDLE_SHARE * entities:
            penalty = min(run.settings.regularization, _strongest_guess(entities - len(idle)))
            lean = self._changed(run.settings, bias_only=idle, regularization=penalty)
            if self._loss(lean) < self._loss(run.settings) * (1 - _RETUNE):
                self._climb(lean, "regularization", 2)

    def _moves(self, here: Settings) -> list[Settings]:
        widest = min(
            _WIDEST_DENSE if here.core == "dense" else _WIDEST, LARGEST_TABLE // len(self._problem.layout)
        )
        return [
            self._changed(here, dim=2 * here.dim if 2 * here.dim <= widest else here.dim),
            self._changed(here, core="none" if here.core == "diagonal" else "diagonal"),
            self._changed(here, dropout=0.1 if here.dropout > 0.1 else 0.25),
            self._changed(here, learning_rate=round(here.learning_rate / 3, 4)),
            self._changed(here, position_vectors=not here.position_vectors),
        ]

    def _climb(self, here: Settings, name: str, factor: float) -> Settings:
        """Walk a penalty up or down while that helps."""

        def step(settings: Settings, by: float) -> Settings:
            penalty = float(f"{min(max(getattr(settings, name) * by, _WEAKEST), _STRONGEST):.3g}")
            return self._changed(settings, **{name: penalty})

        weaker, stronger = step(here, 1 / factor), step(here, factor)
        self._trials.losses([here, weaker, stronger])
        if name == "regularization" and not any(
            self._gains(a, b) for a, b in [(here, weaker), (weaker, here), (stronger, here)]
        ):
            weaker = step(weaker, factor**-2)  # a flat loss: the penalty may have taken every vector to zero
        ahead = self._better(weaker, stronger)
        by = factor if ahead == stronger else 1 / factor
        while self._gains(ahead, here) and not self._trials.exhausted:
            here, ahead = ahead, step(ahead, by)
        return self._better(here, ahead)

    def _changed(self, settings: Settings, **changes: Any) -> Settings:
        return replace(settings, **{name: value for name, value in changes.items() if name in self._free})

    def _loss(self, settings: Settings) -> float:
        return self._trials.losses([settings])[0]

    def _gains(self, settings: Settings, over: Settings) -> bool:
        return self._loss(settings) < self._loss(over) * (1 - TOLERANCE)

    def _better(self, *candidates: Settings) -> Settings:
        losses = self._trials.losses(candidates)
        return candidates[losses.index(min(losses))]


def _strongest_guess(entities: int) -> float:
    """At the penalty on vectors. Each entity adds to the others' noise."""
    return max(6.0, entities)
