"""A loader that drops into a PyTorch training loop, with or without DDP."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import torch
import torch.distributed
import torch.utils.dlpack

from mirrorfeed import _core, _loader, _torch_pytree
from mirrorfeed._callbacks import Mailbox
from mirrorfeed._dataset import Dataset
from mirrorfeed._pipeline_file import PipelineFile
from mirrorfeed._step import Tensor
from mirrorfeed._strategy import MirroredStrategy
from mirrorfeed._tokens import CU_SEQLENS, TokenCounts
from mirrorfeed._torch_mesh import MESH_SETTINGS, PARALLEL_SIZES, layout_of
from mirrorfeed._torch_store import StoreMailbox

if TYPE_CHECKING:
    from torch.distributed.device_mesh import DeviceMesh

__all__ = ["Batch", "DataLoader", "TupleBatch"]

# What PyTorch's DataLoader takes, and where that goes here.
_TORCH_ARGUMENTS = {
    "batch_size": "end the dataset with batch(size), for all ranks together",
    "shuffle": "give the dataset a global_shuffle()",
    "sampler": "each rank gets its share by itself; for weights, use weighted_sample",
    "drop_last": "give batch() drop_remainder=True",
    "num_workers": "it has `threads`, by default one for each CPU",
    "collate_fn": "use padded_batch, or a map after the batch",
    "pin_memory": "batches arrive on the device",
}


class Batch(dict[str, Any], _loader.StepInfo, TokenCounts):
    """This rank's share of a step: tensors by field. Strings are in lists."""

    def micro_batches(self, size: int) -> Iterator[Batch]:
        """Views of so many rows each, for accumulating gradients.

        Each has its own `cu_seqlens`, `max_seqlen`, `rows` and `loss_tokens`, and the
        step's global counts. Nothing waits for the device.
        """
        if size < 1:
            raise ValueError(f"size must be at least 1, got {size}")
        sequences = self._row_counts.sequences
        lengths = {
            name: len(values)
            for name, values in self.items()
            if sequences is None or name != CU_SEQLENS
        }
        if len(set(lengths.values())) != 1 or any(
            f"{name}.offsets" in self for name in self
        ):
            raise ValueError(
                f"each field must have the rows as its first axis, got {lengths}"
            )
        firsts = range(0, max(lengths.values()), size)
        return (self._rows(slice(first, first + size)) for first in firsts)

    def _rows(self, rows: slice) -> Batch:
        part = Batch((name, values[rows]) for name, values in self.items())
        vars(part).update(vars(self))
        part.rows = len(range(self.rows)[rows])
        part._row_counts = self._row_counts.part(rows)
        if (sequences := self._row_counts.sequences) is not None:
            first, end = sum(sequences[: rows.start]), sum(sequences[: rows.stop])
            bounds = self[CU_SEQLENS][first : end + 1]
            part[CU_SEQLENS] = bounds - bounds[0]
        return part


class TupleBatch(list[Any], _loader.StepInfo, TokenCounts):
    """The same for a source of tuples, so that `for x, y in loader` works."""


_torch_pytree.register(Batch)
_torch_pytree.register(TupleBatch)


class DataLoader(_loader.Loader[Any]):
    """Gives this rank its share of each batch, as tensors on its device.

    They are ready for the current stream, and may be written and kept. The loading is
    done by threads, so nothing is forked or pickled.

    If `torch.distributed` has been initialised, the ranks agree on seeds and steps
    through its store, and all must make their loaders in the same order. Otherwise the
    variables of torchrun, srun or mpirun tell the rank.

    Args:
        data: A dataset whose elements are the batches of all ranks together, or the
            result of `mirrorfeed.load`.
        device: By default this rank's GPU, or the CPU if there is none.
        process_group: The ranks that share the data; by default all.
        mesh: A DeviceMesh, in place of that. Ranks that differ only in its dimensions
            "tp", "cp" and "pp" get the same rows, and context ranks their own part of
            each. With no mesh, the settings `tensor_parallel`, `context_parallel`,
            `pipeline_parallel` and `rank_order` say the same.
        distributed: With False this process gets all the data, whatever its rank.
        timeout: The longest wait for a batch, in seconds.
        **settings: As in a pipeline file, such as `remainder`, `steps_per_epoch`,
            `auto_shard`, `threads` and `memory_budget`.

    Attributes:
        device: Where the tensors are.
        rank: This process, among those that share the data.
        world_size: How many those are.
        ranks: Its place among the data, tensor, context and pipeline ranks.
    """

    def __init__(
        self,
        data: Dataset | PipelineFile,
        *,
        device: torch.device | str | int | None = None,
        process_group: torch.distributed.ProcessGroup | None = None,
        mesh: DeviceMesh | None = None,
        distributed: bool = True,
        timeout: float | None = None,
        **settings: Any,
    ) -> None:
        for name in _TORCH_ARGUMENTS.keys() & settings.keys():
            raise TypeError(f"this loader has no `{name}`: {_TORCH_ARGUMENTS[name]}")
        members = None
        if mesh is not None:
            if process_group or not distributed or MESH_SETTINGS & settings.keys():
                raise TypeError(
                    "a mesh tells the ranks and their sizes, so give no process_group, "
                    f"`distributed`, or any of {sorted(MESH_SETTINGS)}"
                )
            members, sizes = layout_of(mesh)
            settings |= sizes
        elif not distributed:
            settings = dict.fromkeys(PARALLEL_SIZES, 1) | settings
        data, own = _loader.split_settings(data, settings)
        self.device = _choose_device(device, own.devices)
        self._gpu = self.device.index if self.device.type == "cuda" else None
        place = "host" if self._gpu is None else str(self.device)
        own = _loader.on_devices(own, [place])
        if members is not None:
            workers = _workers_among(members)
        else:
            workers = _find_workers(process_group) if distributed else (1, 0, None)
        strategy = MirroredStrategy._with_settings(own, *workers)
        self.rank, self.world_size = strategy.worker_index, strategy.workers
        self.ranks = strategy.ranks
        super().__init__(strategy, strategy.distribute(data), timeout)

        # Which fields are strings on the host, once a step has shown that.
        self._strings: set[str] | None = None

    def _to_batch(self, step: _core.Step, copy: bool | None) -> Batch | TupleBatch:
        fields = self._feed._fields
        if self._strings is None:
            self._strings = {n for n in fields if step.describe(0, 0, n)[0] == "string"}
        stream = None
        if self._gpu is not None:
            stream = torch.cuda.current_stream(self._gpu).cuda_stream
        values = [
            Tensor(step, 0, 0, name, fields[name]).numpy().tolist()
            if name in self._strings
            else _from_dlpack(step.export(0, 0, name, stream, _IS_VERSIONED, copy))
            for name in fields
        ]
        batch: Batch | TupleBatch
        if self._is_tuple:
            batch = TupleBatch(values)
        else:
            batch = Batch(zip(fields, values, strict=True))
        batch._describe(step, step.rows(0))
        batch._count_tokens(step, 0)
        return batch


_from_dlpack = torch.utils.dlpack.from_dlpack
_IS_VERSIONED = torch.__version__ >= "2.9"


def _choose_device(
    given: torch.device | str | int | None, in_settings: list[str]
) -> torch.device:
    if given is None:
        (name, *others) = in_settings
        if name == "host" or (name == "auto" and not torch.cuda.is_available()):
            return torch.device("cpu")
        given = name if name.startswith("cuda:") and not others else "cuda"
    device = torch.device(given)
    if device.type == "cpu":
        return torch.device("cpu")
    if device.type != "cuda":
        raise ValueError(f"mirrorfeed feeds the CPU or CUDA GPUs, but not {device}")
    return device if device.index is not None else torch.device("cuda", _own_gpu())


def _own_gpu() -> int:
    # GPU 0 is also the current one of a trainer that has not chosen yet.
    if torch.cuda.is_initialized() and torch.cuda.current_device() > 0:
        return int(torch.cuda.current_device())
    rank = _core.local_rank()
    if rank is None:
        rank = torch.distributed.get_rank() if _is_distributed() else 0
    return rank % max(int(torch.cuda.device_count()), 1)


def _is_distributed() -> bool:
    return bool(torch.distributed.is_available() and torch.distributed.is_initialized())


def _find_workers(
    group: torch.distributed.ProcessGroup | None,
) -> tuple[int | None, int, Mailbox | None]:
    if not _is_distributed():
        return None, 0, None
    group = group or torch.distributed.group.WORLD
    rank = torch.distributed.get_rank(group)
    if group is None or rank < 0:
        raise ValueError("this rank is not in the process_group")
    size = torch.distributed.get_world_size(group)
    return (
        size,
        rank,
        StoreMailbox(group.get_group_store(), rank, size) if size > 1 else None,
    )


def _workers_among(members: list[int]) -> tuple[int | None, int, Mailbox | None]:
    """For ranks that may have no group of their own."""
    if torch.distributed.get_rank() not in members:
        raise ValueError("this rank is not in the mesh")
    index = members.index(torch.distributed.get_rank())
    if len(members) == 1:
        return 1, 0, None
    world: Any = torch.distributed.group.WORLD
    name = hashlib.sha256(repr(members).encode()).hexdigest()[:16]
    mailbox = StoreMailbox(world.get_group_store(), index, len(members), name)
    return len(members), index, mailbox
