"""A loader that gives each step as global `jax.Array`s, sharded along their rows."""

from __future__ import annotations

import collections
import weakref
from collections.abc import Iterable, Sequence
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from mirrorfeed import _core, _errors, _loader, _values
from mirrorfeed._callbacks import Mailbox
from mirrorfeed._dataset import Dataset
from mirrorfeed._pipeline_file import PipelineFile
from mirrorfeed._step import Tensor
from mirrorfeed._strategy import MirroredStrategy

__all__ = ["Batch", "DataLoader", "TupleBatch"]

# With remainder="pad", the field that tells real rows from padding.
IS_REAL = "is_real"


@jax.tree_util.register_pytree_node_class
class Batch(dict[str, Any], _loader.StepInfo):
    """A step's arrays by field. Strings are NumPy arrays of this process's rows.

    As a pytree it has just the fields, so pass `global_rows` to a jitted function
    apart.
    """

    def tree_flatten(self) -> tuple[Iterable[Any], tuple[str, ...]]:
        return list(self.values()), tuple(self)

    @classmethod
    def tree_unflatten(cls, names: tuple[str, ...], values: Iterable[Any]) -> Batch:
        return cls(zip(names, values, strict=True))


@jax.tree_util.register_pytree_node_class
class TupleBatch(list[Any], _loader.StepInfo):
    """The same for a source of tuples, so that `for x, y in loader` works."""

    def tree_flatten(self) -> tuple[Iterable[Any], None]:
        return list(self), None

    @classmethod
    def tree_unflatten(cls, _: None, values: Iterable[Any]) -> TupleBatch:
        return cls(values)


class DataLoader(_loader.Loader[Any]):
    """Gives each batch as one `jax.Array` for each field, with a shard on each device.

    JAX needs shards of one size. By default, a batch that the devices do not divide is
    replicated on them instead, so that no row is lost or added. With remainder="pad"
    all batches have one shape, and the bool field "is_real" marks their real rows. With
    "drop" a short batch is left out. Several processes need one of these two.

    Args:
        data: A dataset whose elements are the batches of all devices together, or the
            result of `mirrorfeed.load`.
        mesh: The rows are divided over all its axes. By default it has the one axis
            "batch", over all devices.
        mailbox: Makes several processes a cluster. Without one, give each shuffle and
            random function a seed.
        timeout: The longest wait for a batch, in seconds.
        **settings: As in a pipeline file, such as `remainder`, `steps_per_epoch`,
            `threads` and `memory_budget`.

    Attributes:
        sharding: That of the arrays.
    """

    def __init__(
        self,
        data: Dataset | PipelineFile,
        *,
        mesh: jax.sharding.Mesh | None = None,
        mailbox: Mailbox | None = None,
        timeout: float | None = None,
        **settings: Any,
    ) -> None:
        data, own = _loader.split_settings(data, settings)
        if mesh is None:
            mesh = jax.sharding.Mesh(np.array(jax.devices()), ("batch",))
        rows = jax.sharding.PartitionSpec(mesh.axis_names)
        self.sharding = jax.sharding.NamedSharding(mesh, rows)
        self._replicated = jax.sharding.NamedSharding(
            mesh, jax.sharding.PartitionSpec()
        )
        self._devices, self._workers, index = _own_part(list(mesh.devices.flat))
        self._pads = own.pads
        if self._pads and IS_REAL in data.element_spec:
            raise ValueError(f'remainder="pad" adds the field {IS_REAL}; rename yours')

        own = _loader.on_devices(own, _device_names(self._devices))
        own = own.with_host_fields(_narrowed_fields(data))
        strategy = MirroredStrategy._with_settings(own, self._workers, index, mailbox)
        super().__init__(strategy, strategy.distribute(data), timeout)
        self._check_plan(data)
        self._imports = _Imports()
        weakref.finalize(self, self._imports.release_all)

    def _check_plan(self, data: Dataset) -> None:
        if self._strategy.ranks.data.size != self._workers:
            raise ValueError(
                "this loader divides the rows over all devices, so it takes no tensor, "
                "context or pipeline ranks"
            )
        if "cu_seqlens" in self.plan.fields and "cu_seqlens" not in data.element_spec:
            raise ValueError("cu_seqlens has no one shape; in JAX, use the segments")
        if len(self.plan.fields) > len(data.element_spec):
            raise ValueError("JAX has no ragged arrays; use padded_batch")
        if self.plan.policy != "DATA" and self._workers > 1 and not self._pads:
            raise ValueError(
                'processes with rows of their own need remainder="pad", or use '
                'auto_shard="DATA"'
            )

    def _to_batch(self, step: _core.Step, copy: bool | None) -> Batch | TupleBatch:
        replicas = range(len(self._devices))
        rows = [step.rows(replica) for replica in replicas]
        is_even = self._pads or self._is_even(step, rows)
        batch, imported = Batch(), {}
        for name, is_text in self._feed._fields.items():
            parts = [Tensor(step, replica, 0, name, is_text) for replica in replicas]
            if parts[0].dtype in _values.STRINGS:
                batch[name] = np.concatenate([part.numpy() for part in parts])
            elif is_even:
                batch[name] = self._sharded(
                    [_to_shard(name, part, copy) for part in parts]
                )
                if _is_imported(parts[0]):
                    imported[name] = batch[name]
            else:
                whole = np.concatenate([_on_host(name, part) for part in parts])
                batch[name] = jax.device_put(whole, self._replicated)
        if imported:
            batch.update(self._imports.copy(imported))
        if self._pads:
            positions = np.arange(len(parts[0]))
            batch[IS_REAL] = self._sharded([positions < count for count in rows])
        result = TupleBatch(batch.values()) if self._is_tuple else batch
        result._describe(step, sum(rows))
        return result

    def _is_even(self, step: _core.Step, rows: list[int]) -> bool:
        total, devices = step.global_rows or 0, len(rows) * self._workers
        if total % devices == 0:
            return True
        problem = f"{devices} devices do not divide a batch of {total} rows"
        if self._workers > 1:
            raise ValueError(f'{problem}; set remainder="pad" or "drop"')
        if step.index == 0 and self._feed._length != 1:
            _errors.warn(
                f'{problem}, so each has all; change it, or use remainder="pad"'
            )
        return False

    def _sharded(self, parts: Sequence[Any]) -> jax.Array:
        rows, *rest = parts[0].shape
        return jax.make_array_from_single_device_arrays(
            (rows * len(parts) * self._workers, *rest),
            self.sharding,
            jax.device_put(list(parts), self._devices),
        )


class _Imports:
    """Arrays that are the feed's own memory on a GPU.

    XLA lets go of such an array as soon as Python does, while its kernels may still be
    queued, and names a stream to DLPack that they do not run on. So the trainer gets a
    copy, and each original is kept until that has been made.
    """

    # So many steps may wait for the device.
    _MAX_PENDING = 2

    def __init__(self) -> None:
        self._pending: collections.deque[tuple[Any, object]] = collections.deque()

    def copy(self, arrays: dict[str, jax.Array]) -> dict[str, jax.Array]:
        while len(self._pending) >= self._MAX_PENDING or (
            self._pending and self._pending[0][0].is_ready()
        ):
            self._release_oldest()
        copies: dict[str, jax.Array]
        copies, done = _copy_with_marker(arrays)
        self._pending.append((done, arrays))
        return copies

    def release_all(self) -> None:
        while self._pending:
            self._release_oldest()

    def _release_oldest(self) -> None:
        self._pending[0][0].block_until_ready()
        self._pending.popleft()


@jax.jit
def _copy_with_marker(arrays: dict[str, jax.Array]) -> tuple[Any, jax.Array]:
    """A program's results are ready together, and the trainer may donate the others."""
    return jax.tree.map(jax.numpy.copy, arrays), jax.numpy.zeros(())


def _own_part(devices: list[Any]) -> tuple[list[Any], int, int]:
    """This process's devices, the number of processes, and its place among them."""
    own = [d for d in devices if d.process_index == jax.process_index()]
    first = devices.index(own[0]) if own else 0
    if not own or first % len(own) or devices[first : first + len(own)] != own:
        raise ValueError("each process must have one equal run of the mesh's devices")
    return own, len(devices) // len(own), first // len(own)


def _device_names(devices: list[Any]) -> list[str]:
    """Any but NVIDIA's are fed on the host, and JAX copies from there."""
    if not all("cuda" in repr(device).lower() for device in devices):
        return ["host"] * len(devices)
    return [f"cuda:{device.local_hardware_id}" for device in devices]


def _narrowed_fields(data: Dataset) -> list[str]:
    """Those of 64 bits, unless JAX has been told to keep them."""
    return [
        name
        for name, (dtype, _) in data.element_spec.items()
        if dtype not in _values.STRINGS and _jax_dtype(dtype) != dtype
    ]


def _jax_dtype(dtype: str) -> str:
    return str(jax.dtypes.canonicalize_dtype(dtype))


def _is_imported(tensor: Tensor) -> bool:
    return tensor.device != "host"


def _to_shard(name: str, tensor: Tensor, copy: bool | None) -> Any:
    if _is_imported(tensor):
        return jax.dlpack.from_dlpack(tensor)
    return _on_host(name, tensor, copy)


def _on_host(name: str, tensor: Tensor, copy: bool | None = None) -> NDArray[Any]:
    can_share = tensor.device == "host" and tensor.dtype != "bfloat16" and not copy
    values = np.from_dlpack(tensor) if can_share else tensor.numpy()
    narrow = values.astype(_jax_dtype(tensor.dtype), copy=False)
    # JAX itself would let them wrap.
    if narrow is not values and values.dtype.kind in "iu" and np.any(narrow != values):
        raise OverflowError(
            f"field {name!r} has values that {narrow.dtype} cannot hold; "
            'call jax.config.update("jax_enable_x64", True)'
        )
    return narrow
