"""Short runs that measure settings on the validation rows, within a budget."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from math import inf, log2

from hir.training.sgd.blocks import Block
from hir.training.sgd.cost import epoch_seconds, epochs_within
from hir.training.sgd.network import Network
from hir.training.sgd.problem import Problem
from hir.training.sgd.run import TOLERANCE, DivergedError, Run, is_fused
from hir.training.sgd.settings import LARGEST_TABLE, Settings

_SECONDS, _FEWEST_EPOCHS, _MOST_EPOCHS = 0.35, 4, 20
_BUDGET = 12  # in trials of the first guess
_CHEAP = 1.0  # seconds
_WORTH_WIDTH = 2e-3  # the relative gain that pays for twice the dimension
_WORTH_RISK = 5e-3  # and for a core, or for halving a penalty that is already weak


class Trials:
    """Remembers every trial's loss, and the run of the best one."""

    def __init__(
        self,
        problem: Problem,
        validation: Block,
        guess: Settings,
        free: set[str],
        report: Callable[[Run], None],
    ) -> None:
        self.problem, self.guess, self.free = problem, guess, free
        self.best: Run | None = None
        self.best_with_vectors: Run | None = None
        self.validation, self._report = validation, report
        epochs = epochs_within(_SECONDS, problem, guess, _FEWEST_EPOCHS, _MOST_EPOCHS)
        self._epochs = min(epochs, problem.options.epochs or epochs)
        self._spent, self._budget = 0.0, _BUDGET * self._epochs * epoch_seconds(problem, guess)
        self._losses: dict[Settings, float] = {}

    @property
    def cheap(self) -> bool:
        return self._spent < _CHEAP

    @property
    def exhausted(self) -> bool:
        return self._spent > self._budget and not self.cheap

    def losses(self, candidates: Sequence[Settings]) -> list[float]:
        """Infinite where training diverges."""
        fresh = [each for each in dict.fromkeys(candidates) if each not in self._losses]
        self._losses |= dict.fromkeys(fresh, inf)
        with ThreadPoolExecutor(workers := self._workers(fresh)) as pool:
            for run in filter(None, (pool.map if workers > 1 else map)(self._run, fresh)):
                self._record(run)
        return [self._losses[each] for each in candidates]

    def _run(self, settings: Settings) -> Run | None:
        run = Run(self.problem, Network(self.problem, settings), self.validation)
        with suppress(DivergedError):
            list(run.advance(self._epochs, patience=max(self._epochs // 3, 2)))
            return run
        return None

    def _record(self, run: Run) -> None:
        settings = run.settings
        self._losses[settings] = self._charged(_outlook(run.history.validation), settings)
        self._spent += len(run.history.training) * epoch_seconds(self.problem, settings)
        self._report(run)
        may_be_linear = not self.guess.dim or ("dim" in self.free and self.problem.options.core is None)
        if settings.dim or may_be_linear:
            self.best = self._better(self.best, run)
        if settings.dim:
            self.best_with_vectors = self._better(self.best_with_vectors, run)

    def _better(self, earlier: Run | None, run: Run) -> Run:
        return min(earlier or run, run, key=lambda each: self._losses[each.settings])

    def _charged(self, loss: float, settings: Settings) -> float:
        """What a short trial on a few rows cannot see: the cost of serving, slow overfitting, and luck."""
        core = settings.core != "none"
        parts = (settings.dim > 0) + core + settings.position_vectors
        risks = core + _halvings(self.guess.regularization, settings.regularization)
        share = (
            _WORTH_WIDTH * _halvings(settings.dim, self.guess.dim) + _WORTH_RISK * risks + TOLERANCE * parts
        )
        nats = 2 * parts + _halvings(self.guess.bias_regularization, settings.bias_regularization) * 2 / 3
        nat = min(2 * loss, 1) / len(self.validation)  # half a squared error is in units of twice its mean
        return loss * (1 + share) + nats * nat

    def _workers(self, candidates: list[Settings]) -> int:
        """The fused kernel uses one thread, so its trials run side by side. Torch spreads each step."""
        problem = self.problem
        if problem.cluster.size > 1 or not all(is_fused(problem, each) for each in candidates):
            return 1
        room = LARGEST_TABLE // (4 * len(problem.layout) * (self.guess.dim + 1))
        return max(min(problem.options.threads or 1, len(candidates), room), 1)


def _outlook(losses: list[float]) -> float:
    """Where a learning curve is heading.

    Its lowest point would flatter a weak penalty twice: such a run falls sooner, and it may dip by luck
    before it overfits. A curve that falls as 1/t has t times its last step to come: credit half.
    """
    *earlier, last = losses
    if not earlier or last >= min(earlier):
        return last
    return max(last - (min(earlier) - last) * len(earlier) / 2, last / 2)


def _halvings(larger: float, smaller: float) -> float:
    return log2(larger / smaller) if larger > smaller > 0 else 0.0
