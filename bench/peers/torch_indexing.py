"""PyTorch, indexing by hand, with the permutation made and split once."""

import time
from collections.abc import Iterator

import torch

from peer import PIXEL_DEVIATION, PIXEL_MEAN, SEED, WAIT_STRIDE, Array, Peer


class PyTorch(Peer):
    def load(self, source: tuple[Array, ...]) -> None:
        torch.set_grad_enabled(False)
        torch.manual_seed(SEED)
        torch.set_num_threads(self.threads)
        device = "cpu" if self.device == "host" else self.device
        self.source = tuple(torch.from_numpy(array).to(device) for array in source)
        gather = "x[indexes]"
        if len(source) > 1:
            gather = "(x[indexes] - mean).div_(deviation), y[indexes]"
        self.settings = (
            f"PyTorch {torch.__version__}; {gather} in a Python loop, "
            f"with every batch's indexes ready on {device}"
        )

    def synchronize(self) -> None:
        if self.device != "host":
            torch.cuda.synchronize()

    def iterate(self, epochs: int) -> Iterator[tuple[Array, ...]]:
        values, *labels = self.source
        batches = self.indexes * epochs
        if not labels:
            return ((values[indexes],) for indexes in batches)
        return (
            ((values[indexes] - PIXEL_MEAN).div_(PIXEL_DEVIATION), labels[0][indexes])
            for indexes in batches
        )

    def first_step(self) -> float:
        start = time.perf_counter()
        order = torch.randperm(self.rows, device=self.source[0].device)
        self.indexes = order.split(self.batch)
        next(self.iterate(1))
        self.synchronize()
        return time.perf_counter() - start

    def run_epochs(self, count: int) -> tuple[float, list[float]]:
        steps = self.iterate(count)
        waits = []
        start = time.perf_counter()
        for step in range(count * self.steps):
            if step % WAIT_STRIDE:
                next(steps)
            else:
                asked = time.perf_counter()
                next(steps)
                waits.append(time.perf_counter() - asked)
        self.synchronize()
        return time.perf_counter() - start, waits

    def read_epoch(self) -> Iterator[tuple[Array, ...]]:
        for step in self.iterate(1):
            yield tuple(field.cpu().numpy() for field in step)
