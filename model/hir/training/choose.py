"""Which trainer a log gets."""

from hir.data.log import Log
from hir.errors import InputError
from hir.model import Model
from hir.options import Options
from hir.training import gibbs
from hir.training.cluster import launched
from hir.training.lists import ListTrainer
from hir.training.sgd import SgdTrainer
from hir.training.trainer import Progress, Trainer


def choose_trainer(log: Log, options: Options, progress: Progress, start: Model | None) -> Trainer:
    """A row solver where one suits the log. Only gradient descent spreads over processes."""
    name = options.trainer or (None if launched() else gibbs.suits(log, options, start))
    if name == "gibbs":
        return gibbs.GibbsTrainer(options, progress, start)
    if name == "als":
        return gibbs.AlsTrainer(options, progress, start)
    if options.relations or options.point_estimate:
        raise InputError("side relations and --point-estimate need --trainer gibbs")
    gradient = ListTrainer if options.list_column else SgdTrainer
    return gradient(options, progress, start, options.out and options.out / ".checkpoints")
