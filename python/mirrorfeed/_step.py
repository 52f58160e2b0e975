"""One global batch, lying on the replicas' devices."""

from collections.abc import Iterator, Mapping
from typing import Any

from numpy.typing import NDArray

from mirrorfeed import _core, _values
from mirrorfeed._tokens import TokenCounts

# DLPack's numbers of devices and streams.
_CPU, _CUDA = 1, 2
_NO_STREAM, _DEFAULT_STREAM, _PER_THREAD_STREAM = -1, 1, 2


# For each field's name, whether its strings are `str` and not `bytes`.
Fields = Mapping[str, bool]


def global_rows(known: int | None) -> int:
    if known is None:
        raise RuntimeError(
            "global_rows is not known, since the workers have rows of their own and "
            "are no cluster; initialise torch.distributed first, give them a mailbox, "
            'use auto_shard="DATA", or sum their rows yourself'
        )
    return known


class Tensor:
    """A field of a replica. Give it to any framework's `from_dlpack`.

    What comes of that may be written, and kept for any time.

    Attributes:
        dtype: NumPy's name for it, or "string" for bytes, or "str".
        shape: Its first dimension is the replica's rows.
        device: "host", or such as "cuda:0".
    """

    def __init__(
        self,
        step: _core.Step,
        replica: int,
        core: int,
        field: str,
        is_text: bool = False,
    ) -> None:
        self._step = step
        self._place = replica, core, field
        self.dtype, shape, self._gpu = step.describe(replica, core, field)
        if is_text and self.dtype == _values.STRING:
            self.dtype = _values.TEXT
        self.shape = tuple(shape)
        self.device = _device_name(self._gpu)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if self.dtype in _values.STRINGS:
            raise BufferError("DLPack has no strings; call numpy() to get them")
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            if dl_device[0] != _CPU or copy is False:
                raise BufferError(f"the tensor is on {self.device}")
            version: Any = {"max_version": max_version} if max_version else {}
            return self.numpy().__dlpack__(**version)
        if stream == _PER_THREAD_STREAM and self._gpu >= 0:
            raise BufferError(
                "a tensor may be freed on any thread, so it cannot go to the "
                "per-thread default stream"
            )
        if stream == _NO_STREAM:
            stream = None
        elif stream in (None, _DEFAULT_STREAM):
            stream = 0
        is_versioned = max_version is not None and max_version[0] >= 1
        return self._step.export(*self._place, stream, is_versioned, copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (_CUDA, self._gpu) if self._gpu >= 0 else (_CPU, 0)

    def numpy(self) -> NDArray[Any]:
        """A copy on the host. On a GPU it waits."""
        values: NDArray[Any] = self._step.read(*self._place)
        if self.dtype == _values.TEXT:
            values = _values.decoded(values)
        return values

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("use numpy.from_dlpack to get it with no copy")
        return self.numpy() if dtype is None else self.numpy().astype(dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<mirrorfeed.Tensor {self.dtype}{list(self.shape)} on {self.device}>"


class Replica(Mapping[str, Tensor], TokenCounts):
    """A replica's share of a step: its tensors, by field.

    Attributes:
        index: Which of this worker's replicas it is.
    """

    def __init__(self, step: _core.Step, fields: Fields, index: int, core: int):
        self._step = step
        self._fields = {n: t for n, t in fields.items() if step.holds(index, core, n)}
        self._core = core
        self.index = index
        self._count_tokens(step, index)

    @property
    def rows(self) -> int:
        """The real ones. With remainder="pad", its tensors may have more."""
        return self._step.rows(self.index)

    @property
    def global_rows(self) -> int:
        """Those of all replicas of all workers: what to divide a sum by."""
        return global_rows(self._step.global_rows)

    @property
    def device(self) -> str:
        """Such as "cuda:0", or "host"."""
        return _device_name(self._step.device(self.index, self._core))

    def __getitem__(self, field: str) -> Tensor:
        if field not in self._fields:
            raise KeyError(f"there is no field {field!r}, but {list(self)}")
        return Tensor(self._step, self.index, self._core, field, self._fields[field])

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __repr__(self) -> str:
        fields = ", ".join(f"{n}: {t.dtype}{list(t.shape)}" for n, t in self.items())
        return f"<mirrorfeed.Replica {self.index} on {self.device}: {fields}>"


class Step:
    """One global batch. It keeps its buffers for as long as it is held."""

    def __init__(self, core: _core.Step, fields: Fields) -> None:
        self._core = core
        self._fields = fields

    @property
    def epoch(self) -> int:
        """From 0."""
        return self._core.epoch

    @property
    def index(self) -> int:
        """From 0 in each epoch."""
        return self._core.index

    @property
    def global_rows(self) -> int:
        """The rows of all replicas of all workers: what to divide a sum by."""
        return global_rows(self._core.global_rows)

    @property
    def global_loss_tokens(self) -> int:
        """With the setting `loss_tokens`: those of all replicas of all workers."""
        return self.replica(0).global_loss_tokens

    @property
    def replicas(self) -> list[Replica]:
        """Those of this worker."""
        return [self.replica(index) for index in range(self._core.replicas)]

    def replica(self, index: int, core: int = 0) -> Replica:
        """One replica's share, as one of its `cores_per_replica` has it."""
        return Replica(self._core, self._fields, index, core)

    def __repr__(self) -> str:
        return f"<mirrorfeed.Step {self.index} of epoch {self.epoch}>"


def _device_name(gpu: int) -> str:
    return f"cuda:{gpu}" if gpu >= 0 else "host"
