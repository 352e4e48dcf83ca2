"""Options that shape the model and its training. Those left unset are chosen from the data."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from hir.limits import MAX_DIM
from hir.options.files import Group


class Learning(Group):
    """Model and training"""

    trainer: Literal["sgd", "gibbs", "als"] | None = Field(None, description="By default, the task decides.")
    dim: int | None = Field(None, ge=0, le=MAX_DIM, description="The size of each entity's vector.")
    core: Literal["none", "diagonal", "dense"] | None = Field(None, description="Each layer's tensor.")
    form: Literal["chain", "paper"] = Field("chain", description="paper: the HIR paper's exact equations.")
    hidden: int = Field(0, ge=0, le=2, description="Hidden layers, in the paper's form.")
    loss: Literal["softmax", "bpr"] | None = Field(None, description="The ranking loss.")
    epochs: int | None = Field(None, ge=1, description="The most passes over the log.")
    learning_rate: float | None = Field(None, gt=0, description="The step size of gradient descent.")
    regularization: float | None = Field(None, ge=0, description="The penalty on entity vectors.")
    bias_regularization: float | None = Field(None, ge=0, description="The penalty on entity biases.")
    dropout: float | None = Field(
        None, ge=0, le=0.9, description="The share of coordinates that each training row leaves out."
    )
    position_vectors: bool | None = Field(
        None, description="Let the display slot interact with the other entities, not only shift the score."
    )
    bias_only: list[str] | None = Field(None, description="Entities with a bias and no vector.")
    seed: int = Field(0, ge=0, lt=2**32, description="The same seed and thread count give the same model.")
    threads: int | None = Field(None, ge=1, description="By default, every core that the process may use.")
    device: str = Field("cpu", description="Where gradient descent runs: cpu or cuda.")
    start_from: Path | None = Field(None, alias="from", description="Start from this stored model.")
    order: list[str] | None = Field(None, description="Another order of interaction after the first entity.")
