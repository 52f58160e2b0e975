"""Replicas of one model, and the threads that feed them."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from mirrorfeed import _arguments, _core
from mirrorfeed._callbacks import Mailbox, MailboxCallback
from mirrorfeed._feed import Feed
from mirrorfeed._settings import FeedSettings, StrategySettings

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from mirrorfeed._dataset import Dataset


class ParallelRank(NamedTuple):
    """A worker's place on one axis of parallelism."""

    rank: int
    size: int


class ParallelRanks(NamedTuple):
    """Workers with one data rank get the same rows."""

    data: ParallelRank
    tensor: ParallelRank
    context: ParallelRank
    pipeline: ParallelRank


def with_settings(
    base: _core.PipelineFile, settings: Mapping[str, Any], *kinds: type
) -> _core.PipelineFile:
    """Each setting must be a key of one of the `kinds`."""
    valid = [name for kind in kinds for name in kind.__annotations__]
    for name in settings:
        if name not in valid:
            raise TypeError(f"there is no setting {name!r} here; valid: {valid}")
    time = settings.get("time_limit")
    if isinstance(time, datetime.timedelta):
        time = time.total_seconds()
    if isinstance(time, int | float):
        settings = {**settings, "time_limit": f"{time:f}s"}
    return base.with_settings(_arguments.to_node(settings))


class MirroredStrategy:
    """Replicas of one model, each on a device, in this process.

    Under a launcher it finds which of several workers this process is. All must then
    make their strategies and feeds in the same order.

    Args:
        workers: How many processes share the data. By default the launcher tells.
        worker_index: Which of them this is.
        mailbox: Makes the workers a cluster, which agrees on seeds and steps.
        **settings: As in a pipeline file: `replicas` (one for each device), `devices`
            ("auto", "host", "cuda", or such as ["cuda:0"]), `threads`,
            `cores_per_replica` and `time_limit` (such as "10m"). For a model that spans
            workers: `tensor_parallel`, `context_parallel`, `pipeline_parallel` and
            `rank_order`.
    """

    def __init__(
        self,
        *,
        workers: int | None = None,
        worker_index: int = 0,
        mailbox: Mailbox | None = None,
        **settings: Unpack[StrategySettings],
    ) -> None:
        own = with_settings(_core.PipelineFile(), settings, StrategySettings)
        self._start(own, workers, worker_index, mailbox)

    @property
    def replicas(self) -> int:
        """Those of this worker."""
        return self._core.replicas

    @property
    def devices(self) -> list[str]:
        """That of each replica: "host", or such as "cuda:0"."""
        return self._core.devices

    @property
    def workers(self) -> int:
        """How many processes share the data."""
        return self._core.workers

    @property
    def worker_index(self) -> int:
        """Which of them this is."""
        return self._core.worker_index

    @property
    def ranks(self) -> ParallelRanks:
        """Where it stands among the data, tensor, context and pipeline ranks."""
        return ParallelRanks(*(ParallelRank(*place) for place in self._core.ranks))

    @property
    def in_cluster(self) -> bool:
        """Whether there are other workers, and this one can reach them."""
        return self._core.in_cluster

    def distribute(self, data: Dataset, **settings: Unpack[FeedSettings]) -> Feed:
        """Starts a feed of the dataset, each element of which is a global batch.

        The settings are those of a pipeline file, such as `remainder` ("keep", "drop"
        or "pad"), `steps_per_epoch`, `auto_shard` and `memory_budget`.
        """
        own = with_settings(self._settings, settings, FeedSettings)
        return Feed(self._core, _checked(data), own)

    def explain(self, data: Dataset, **settings: Unpack[FeedSettings]) -> _core.Plan:
        """What `distribute` would do, and why. It reads nothing. Print the result."""
        return self._explain(data, settings, False)

    def agree_to_stop(self, wants_to_stop: bool) -> bool:
        """For stopping all workers after the same step, as on SIGTERM.

        Each calls it after every step. Once any wants to stop, it returns true on all
        at the same call. With no cluster it returns `wants_to_stop`.
        """
        return self._core.agree_to_stop(bool(wants_to_stop))

    def barrier(self) -> None:
        """Waits until every worker of the cluster has called it."""
        self._core.barrier()

    def __repr__(self) -> str:
        return (
            f"<mirrorfeed.MirroredStrategy on {', '.join(self.devices)}; "
            f"worker {self.worker_index} of {self.workers}>"
        )

    @classmethod
    def _with_settings(
        cls,
        settings: _core.PipelineFile,
        workers: int | None = None,
        worker_index: int = 0,
        mailbox: Mailbox | None = None,
    ) -> MirroredStrategy:
        """Its feeds take their defaults from `settings` too."""
        strategy = cls.__new__(cls)
        strategy._start(settings, workers, worker_index, mailbox)
        return strategy

    def _start(
        self,
        settings: _core.PipelineFile,
        workers: int | None,
        worker_index: int,
        mailbox: Mailbox | None,
    ) -> None:
        callback = None if mailbox is None else MailboxCallback(mailbox)
        self._settings = settings
        self._core = _core.Strategy(settings, workers, worker_index, callback)

    def _explain(
        self, data: Dataset, settings: Mapping[str, Any], whole_elements: bool
    ) -> _core.Plan:
        own = with_settings(self._settings, settings, FeedSettings)
        return self._core.explain(_checked(data)._core, own, whole_elements)

    def _distribute_elements(self, data: Dataset) -> Feed:
        return Feed(self._core, data, self._settings, whole_elements=True)


def _checked(data: Dataset) -> Dataset:
    if not isinstance(getattr(data, "_core", None), _core.Dataset):
        raise TypeError(
            f"a mirrorfeed.Dataset is needed, but this is a {type(data).__name__}; "
            "make one with from_tensor_slices, from_indexed or from_generator, and "
            "then call its `batch`"
        )
    return data
