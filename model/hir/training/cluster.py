"""The processes that train together under `torchrun`, or the one that trains alone.

Each process takes its share of a block and steps on its own copy of the model. Then they add up their
changes. They make every decision from the first process's figures, so their copies never drift apart.
"""

import atexit
import os
from dataclasses import dataclass
from typing import Self, TypeVar

import torch
import torch.distributed as distributed
from torch import Tensor

from hir.errors import InputError

Value = TypeVar("Value")

_SETTLING = 8  # uses that take a row about half way to where the others leave it


@dataclass(frozen=True)
class Cluster:
    device: torch.device
    rank: int = 0
    size: int = 1

    @classmethod
    def join(cls, device_name: str) -> Self:
        device = _device(device_name)
        if not launched():
            return cls(device)
        if not distributed.is_initialized():
            if device.type == "cuda":
                torch.cuda.set_device(device)
            distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
            atexit.register(distributed.destroy_process_group)
        return cls(device, distributed.get_rank(), distributed.get_world_size())

    def agree(self, value: Value) -> Value:
        """The first process's value."""
        values = [value]
        if self.size > 1:
            distributed.broadcast_object_list(values)
        return values[0]

    def share(self, tensor: Tensor) -> None:
        """Overwrite with the first process's."""
        if self.size > 1 and tensor.numel():
            distributed.broadcast(tensor, 0)

    def total(self, value: float) -> float:
        tensor = torch.tensor(value, dtype=torch.float64, device=self.device)
        if self.size > 1:
            distributed.all_reduce(tensor)
        return float(tensor)

    def merge(self, tensor: Tensor, before: Tensor, uses: Tensor | float) -> None:
        """Combine what the processes made of `before`, in which each used a row about `uses` times.

        A rare row takes the sum of the changes, as it would in one process. A busy row was taken to much
        the same place by all of them, so it takes their mean.
        """
        if tensor.numel():
            change = tensor.sub_(before).masked_fill_(before.isinf(), 0)
            distributed.all_reduce(change)
            change.div_(self.size - (self.size - 1) * _SETTLING / (_SETTLING + uses)).add_(before)


def launched() -> bool:
    return int(os.environ.get("WORLD_SIZE", "1")) > 1 and "MASTER_ADDR" in os.environ


def is_first() -> bool:
    """Whether this is the process that reports progress and stores the model."""
    return not launched() or int(os.environ["RANK"]) == 0


def _device(name: str) -> torch.device:
    kind, _, number = name.partition(":")
    if name == "cpu":
        return torch.device(name)
    if kind != "cuda" or not (name == kind or number.isdecimal()):
        raise InputError(f"--device must be cpu, cuda or cuda:N, not {name!r:.60}")
    index, count = int(number or os.environ.get("LOCAL_RANK", "0")), torch.cuda.device_count()
    if index >= count:
        raise InputError(f"--device {name} needs GPU {index}, and PyTorch finds {count or 'no'} GPUs here")
    return torch.device(kind, index)
