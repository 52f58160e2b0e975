"""What PyTorch's contestants share."""

from collections.abc import Iterator

import torch

from delivery import SEED, Array
from python_loop import PythonLoop


class TorchPeer(PythonLoop):
    def load(self, source: tuple[Array, ...]) -> None:
        torch.set_grad_enabled(False)
        torch.manual_seed(SEED)
        torch.set_num_threads(self.threads)
        self.on_gpu = self.device != "host"
        self.torch_device = self.device if self.on_gpu else "cpu"
        self.source = tuple(torch.from_numpy(a).to(self.torch_device) for a in source)
        self.version = f"PyTorch {torch.__version__}"
        # Creates the context, which a trainer has long before its first step.
        self.synchronize()

    def synchronize(self) -> None:
        if self.on_gpu:
            torch.cuda.synchronize()

    def to_numpy(self, field: Array) -> Array:
        return field.cpu().numpy()

    def shuffled_batches(self) -> Iterator[Array]:
        """Each step's indexes, with a new order for each epoch."""
        while True:
            yield from torch.randperm(self.rows).split(self.batch)
