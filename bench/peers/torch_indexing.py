"""PyTorch, indexing by hand, with the permutation made and split once."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from delivery import PIXEL_DEVIATION, PIXEL_MEAN, Array, Step
from torch_peer import TorchPeer


def gather(source: Step, indexes: Array, selects: bool) -> Step:
    values, *labels = source
    rows = values.index_select(0, indexes) if selects else values[indexes]
    if not labels:
        return (rows,)
    return (rows - PIXEL_MEAN).div_(PIXEL_DEVIATION), labels[0][indexes]


def describe_gather(source: Step, selects: bool) -> str:
    rows = "x.index_select(0, indexes)" if selects else "x[indexes]"
    return f"({rows} - mean).div_(deviation), y[indexes]" if source[1:] else rows


class PyTorch(TorchPeer):
    def choices(self) -> Sequence[tuple[Any, ...]]:
        # The targets on a GPU are set against x[indexes] itself.
        return [(False,)] if self.on_gpu else [(False,), (True,)]

    def open(self, *choice: Any) -> Iterator[Step]:
        (selects,) = choice
        self.settings = (
            f"{self.version}; {describe_gather(self.source, selects)} in a Python "
            f"loop, with every batch's indexes ready on {self.torch_device}"
        )
        order = torch.randperm(self.rows, device=self.torch_device)
        batches = itertools.cycle(order.split(self.batch))
        if len(self.source) == 1 and not selects:
            values = self.source[0]  # A call of ours would add to so short a step.
            return ((values[indexes],) for indexes in batches)
        return (gather(self.source, indexes, selects) for indexes in batches)
