"""PyTorch's DataLoader, vectorised by hand: its dataset makes a batch at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from delivery import Array, Step
from torch_indexing import describe_gather, gather
from torch_peer import TorchPeer

PREFETCH_FACTOR = 2


@dataclass(frozen=True)
class Batches:
    make: Callable[[Array], Step]

    def __getitem__(self, indexes: Array) -> Step:
        return self.make(torch.from_numpy(indexes))


class Loader(TorchPeer):
    def open_loader(
        self, make: Callable[[Array], Step], workers: int
    ) -> Iterator[Step]:
        self.steps_ahead = workers * PREFETCH_FACTOR
        self.steps_per_wave = max(workers, 1)
        self.settings = (
            f"{self.version}; DataLoader with {workers} workers that last through all "
            f"epochs{', pinned memory' if self.on_gpu else ''}, a batch at a time"
        )
        loader = torch.utils.data.DataLoader(
            Batches(make),
            batch_size=None,
            # A tensor would reach its worker through shared memory, which is slower.
            sampler=(indexes.numpy() for indexes in self.shuffled_batches()),
            num_workers=workers,
            prefetch_factor=PREFETCH_FACTOR if workers else None,
            multiprocessing_context="fork" if workers else None,
            pin_memory=self.on_gpu,
        )
        steps: Iterator[Step] = iter(loader)
        return steps


class ArrayLoader(Loader):
    def choices(self) -> Sequence[tuple[Any, ...]]:
        return [(0, False), (0, True), (self.threads, True)]

    def open(self, *choice: Any) -> Iterator[Step]:
        workers, selects = choice
        steps = self.open_loader(lambda at: gather(self.source, at, selects), workers)
        self.settings += f": {describe_gather(self.source, selects)}"
        return steps
