"""A search over dimension, interaction order, core and hidden layers, within a time budget."""

import time
from typing import Any

import optuna

from hir.errors import InputError, TrainingError
from hir.metrics import DECIDING_METRIC
from hir.options import Options
from hir.training.experiment import Attempt, Experiment
from hir.training.trainer import Epoch, Progress

_DIMS = [2, 4, 8, 16, 32, 64, 128]
_LARGEST_DENSE = 32  # a dense core's cost is cubic in the dimension


def tune(experiment: Experiment, options: Options, budget: float) -> Attempt:
    """The best attempt on the validation rows. The first has the defaults, and always runs to its end."""
    if not len(experiment.validation):
        raise InputError("there are too few rows to tune on")
    if options.start_from:
        raise InputError("--from fixes the model's shape, which leaves nothing to tune")
    deadline, trials = time.monotonic() + budget, []

    def attempt(proposed: dict[str, Any], watch: Progress = lambda _: None) -> Attempt:
        result = experiment.attempt(options.model_copy(update=proposed), watch)
        metric, metrics = DECIDING_METRIC[experiment.log.task][0], result.record["validation"]
        flags = (f"--{name} {','.join(v) if name == 'order' else v}" for name, v in proposed.items())
        experiment.listen(f"{metric} {metrics[metric]:.4f} with {' '.join(flags) or 'the defaults'}")
        trials.append({"options": proposed, "validation": metrics})
        return result

    def stop_when_late(_: Epoch) -> None:
        if time.monotonic() > deadline:
            raise optuna.TrialPruned

    best, names = attempt({}), experiment.log.names
    trainers = sorted({best.trainer.chosen.get("trainer", "sgd"), "sgd"})

    def objective(trial: optuna.Trial) -> float:
        nonlocal best
        try:
            result = attempt(_propose(trial, options, names, trainers), stop_when_late)
        except TrainingError:
            raise optuna.TrialPruned from None
        best = max(best, result, key=lambda each: each.merit)
        return result.merit

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=options.seed, n_startup_trials=6)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.optimize(objective, timeout=max(deadline - time.monotonic(), 0))
    best.record["trials"] = trials
    return best


def _propose(trial: optuna.Trial, options: Options, names: list[str], trainers: list[str]) -> dict[str, Any]:
    """Options that the user set stay fixed."""
    fixed = options.model_fields_set
    proposed: dict[str, Any] = {}

    def pick(name: str, choices: list[Any]) -> Any:
        if name not in fixed:
            proposed[name] = trial.suggest_categorical(name, choices)
        return proposed.get(name, getattr(options, name))

    is_dense = False
    if pick("trainer", trainers) == "sgd":
        if pick("form", ["chain"] if options.core or options.bias_only else ["chain", "paper"]) == "paper":
            pick("hidden", [0, 1, 2])
            is_dense = True
        elif len(names) > 2:
            is_dense = pick("core", ["none", "diagonal", "dense"]) == "dense"
    if "dim" not in fixed:
        dim = _DIMS[trial.suggest_int("size", 0, len(_DIMS) - 1)]
        proposed["dim"] = min(dim, _LARGEST_DENSE) if is_dense else dim
    if "order" not in fixed and is_dense and len(names) > 2:  # the other cores are all but symmetric
        places = {name: trial.suggest_float(f"place of {name}", 0, 1) for name in names[1:]}
        proposed["order"] = [names[0], *sorted(places, key=places.__getitem__)]
    return proposed
